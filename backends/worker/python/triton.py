"""A Triton function as a reference. It runs in Triton's interpreter, and takes and gives PyTorch's tensors."""

import functools
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

import jax
import ml_dtypes
import numpy as np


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
        return jax.tree.map(array, function(*args, **keywords))

    return called
