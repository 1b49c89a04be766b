"""A Triton function as a reference. It runs in Triton's interpreter, and takes and gives PyTorch's tensors."""

import contextlib
import copy
import functools
import importlib
from collections.abc import Callable, Iterator
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest import mock

import jax
import ml_dtypes
import numpy as np

_BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


def uses_triton(module: ModuleType) -> bool:
    return any(
        isinstance(each, ModuleType) and each.__name__.partition(".")[0] == "triton" for each in vars(module).values()
    )


def on_numpy(function: Callable[..., Any]) -> Callable[..., Any]:
    torch = importlib.import_module("torch")

    def tensor(value: Any) -> Any:
        if not isinstance(value, np.ndarray | jax.Array):
            return value
        array = np.array(value)
        is_brain = array.dtype == ml_dtypes.bfloat16
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16) if is_brain else torch.from_numpy(array)

    def array(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        plain = value.detach().contiguous()
        return (
            plain.view(torch.int16).numpy().view(ml_dtypes.bfloat16) if plain.dtype == torch.bfloat16 else plain.numpy()
        )

    @functools.wraps(function)
    def called(*args: Any, **keywords: Any) -> Any:
        args, keywords = jax.tree.map(tensor, (args, keywords))
        with _computing_in_bfloat16():
            return jax.tree.map(array, function(*args, **keywords))

    return called


@contextlib.contextmanager
def _computing_in_bfloat16() -> Iterator[None]:
    """The interpreter holds a bfloat16 as the uint16 with its bits, and would compute on that integer."""
    interpreter, language = map(importlib.import_module, ("triton.runtime.interpreter", "triton.language"))
    plain_dtype, plain_cast = interpreter._get_np_dtype, interpreter.InterpreterBuilder.cast_impl
    memory = interpreter._interpreter
    plain_load, plain_store = memory.load, memory.store

    def numpy_dtype(kind: Any) -> Any:
        return _BFLOAT16 if kind.scalar == language.bfloat16 else plain_dtype(kind)

    def cast(builder: Any, source: Any, kind: Any) -> Any:
        if language.bfloat16 not in (source.dtype.scalar, kind.scalar):
            return plain_cast(builder, source, kind)
        return interpreter.TensorHandle(source.data.astype(numpy_dtype(kind)), kind.scalar)

    def load(pointers: Any, mask: Any, other: Any, dtype: Any) -> Any:
        if dtype != _BFLOAT16:
            return plain_load(pointers, mask, other, dtype)
        return plain_load(pointers, mask, _bits(other), np.dtype(np.uint16)).view(_BFLOAT16)

    def summed_wide(plain: Callable[..., Any]) -> Callable[..., Any]:
        """NumPy adds in turn, and a total in 8 bits soon stops growing. A GPU's tree of sums does not."""

        def total(operation: Any, tensor: Any) -> Any:
            if tensor.handle.data.dtype == _BFLOAT16:
                tensor = copy.copy(tensor)
                tensor.handle = SimpleNamespace(data=tensor.handle.data.astype(np.float32))
            return plain(operation, tensor)

        return total

    with (
        mock.patch.object(interpreter, "_get_np_dtype", numpy_dtype),
        mock.patch.object(interpreter.InterpreterBuilder, "cast_impl", cast),
        mock.patch.object(interpreter.ReduceOps, "sum", summed_wide(interpreter.ReduceOps.sum)),
        mock.patch.object(interpreter.ScanOps, "cumsum", summed_wide(interpreter.ScanOps.cumsum)),
        mock.patch.multiple(memory, load=load, store=lambda at, values, mask: plain_store(at, _bits(values), mask)),
    ):
        yield


def _bits(values: Any) -> Any:
    return values.view(np.uint16) if values.dtype == _BFLOAT16 else values
