"""The Pallas calls in a traced program, with their blocks and where each was written."""

import contextlib
import inspect
import math
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import jax
from jax.experimental import pallas as pl
from jax.extend.core import jaxprs_in_params

from backends.worker.tracing.origins import users_stack
from lanewise.chips.tpus import LANES, SUBLANES
from lanewise.spans import Span

_CALLS = ("pallas_call", "core_map", "mpmd_map")


@dataclass(frozen=True)
class KernelBuffer:
    name: str
    span: Span | None
    """Its `BlockSpec`."""
    block: tuple[int, ...]
    array: tuple[int, ...]
    """Empty for scratch."""
    dtype: Any
    is_in_vmem: bool

    @property
    def bytes(self) -> int:
        """Of one copy, padded to whole tiles."""
        if not self.is_in_vmem:
            return 0
        *leading, rows, columns = (1, 1, *self.block)
        rows = -(-rows // SUBLANES) * SUBLANES if rows > 4 else rows
        return math.prod(leading) * rows * -(-columns // LANES) * LANES * int(self.dtype.itemsize)

    @property
    def copies(self) -> int:
        """A block that moves is double-buffered."""
        return 2 if self.array and self.block != self.array else 1


@dataclass(frozen=True)
class KernelCall:
    span: Span | None
    buffers: tuple[KernelBuffer, ...]

    @property
    def vmem(self) -> int:
        return sum(buffer.bytes * buffer.copies for buffer in self.buffers)


class KernelWatch:
    """Watches tracing, since a jaxpr does not say where a `BlockSpec` was made."""

    def __init__(self, tree: Path) -> None:
        self.tree = tree
        self._made: dict[tuple[object, str], Span | None] = {}
        self._used: dict[tuple[Span | None, str], Span | None] = {}

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Also turns off `interpret`, which would keep a kernel from the compiler."""
        make, to_mapping, call = pl.BlockSpec.__init__, pl.BlockSpec.to_block_mapping, pl.pallas_call

        def made(spec: Any, *args: Any, **keywords: Any) -> None:
            make(spec, *args, **keywords)
            self._made.setdefault(_identity(spec), self._users_line())

        def used(spec: Any, *args: Any, **keywords: Any) -> Any:
            mapping = to_mapping(spec, *args, **keywords)
            self._used[self._users_line(), mapping.origin] = self._made.get(_identity(spec))
            return mapping

        def compiled_call(*args: Any, **keywords: Any) -> Any:
            return call(*args, **{**keywords, "interpret": False})

        with (
            mock.patch.object(pl.BlockSpec, "__init__", made),
            mock.patch.object(pl.BlockSpec, "to_block_mapping", used),
            mock.patch.object(pl, "pallas_call", compiled_call),
        ):
            yield

    def _users_line(self) -> Span | None:
        for frame, line in traceback.walk_stack(inspect.currentframe()):
            if frame.f_code.co_filename.startswith(f"{self.tree}/"):
                return Span(Path(frame.f_code.co_filename), line)
        return None

    def calls(self, jaxpr: Any) -> Iterator[KernelCall]:
        for equation in jaxpr.eqns:
            if equation.primitive.name in _CALLS:
                span = next((Span(found.path, found.line) for found in users_stack(equation, self.tree)), None)
                yield KernelCall(span, tuple(self._buffers(equation.params, span)))
            else:
                for inner in jaxprs_in_params(equation.params):
                    yield from self.calls(inner)

    def _buffers(self, params: dict[str, Any], call: Span | None) -> Iterator[KernelBuffer]:
        if "grid_mapping" not in params:
            return
        grid, kernel = params["grid_mapping"], params["jaxpr"]
        names = [*(kernel.debug_info.arg_names or ()), *[""] * len(kernel.invars)]
        for number, variable in list(enumerate(kernel.invars))[grid.num_index_operands :]:
            aval, place = variable.aval, number - grid.num_index_operands
            is_data = hasattr(aval, "dtype") and not jax.numpy.issubdtype(aval.dtype, jax.dtypes.extended)
            in_vmem = is_data and str(aval.memory_space).lower() in ("none", "vmem", "default")
            if place < len(grid.block_mappings):
                mapping = grid.block_mappings[place]
                block = tuple(getattr(size, "block_size", 1) for size in mapping.block_shape)
                span = self._used.get((call, mapping.origin))
                yield KernelBuffer(
                    names[number] or mapping.origin, span, block, mapping.array_aval.shape, aval.dtype, in_vmem
                )
            elif is_data:
                yield KernelBuffer(names[number] or "scratch", None, aval.shape, (), aval.dtype, in_vmem)


def _identity(spec: Any) -> tuple[object, str]:
    """JAX makes copies of a spec, and wraps its index map in each."""
    index_map = spec.index_map
    while hasattr(index_map, "index_map"):
        index_map = index_map.index_map
    return index_map, str(spec.block_shape)
