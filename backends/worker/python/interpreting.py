"""Runs the user's function on the CPU, with its Pallas kernels in one of JAX's two interpreters.

Under either, SparseCore kernels run in ours.
"""

import contextlib
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import jax
from jax._src.pallas import primitives
from jax._src.pallas.mosaic.interpret import interpret_pallas_call
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

from backends.worker.sparsecore.hook import sparsecore_interpreter
from lanewise.errors import Faulted
from lanewise.findings import Finding
from lanewise.programs import Module
from lanewise.spans import Span


@contextlib.contextmanager
def fast_interpreter() -> Iterator[None]:
    """Compiles kernels to plain loops. Fresh memory holds NaN, but overruns and races go unseen."""
    plain: Any = True
    with sparsecore_interpreter(), pltpu.force_tpu_interpret_mode(plain):
        yield


@contextlib.contextmanager
def strict_interpreter(seed: int | None = None) -> Iterator[None]:
    """Simulates the TPU's memories and DMAs, and visits the blocks of parallel axes in an order that `seed` picks."""
    options = pltpu.InterpretParams(detect_races=True, random_seed=seed)
    with sparsecore_interpreter(), pltpu.force_tpu_interpret_mode(options), _padding_inputs():
        yield


def _padding_inputs() -> contextlib.AbstractContextManager[Any]:
    """JAX's strict interpreter ignores the `padding` of a `pl.Element`, and takes a read of it for an overrun."""
    plain = interpret_pallas_call.interpret_pallas_call

    def padded(x: Any, block_shape: Sequence[Any]) -> Any:
        edges = [(*each.padding, 0) if isinstance(each, pl.Element) else (0, 0, 0) for each in block_shape]
        return jax.lax.pad(x, primitives.uninitialized_value((), x.dtype), edges) if any(map(any, edges)) else x

    def interpret(*args: Any, grid_mapping: Any, **params: Any) -> Any:
        first = len(args) - grid_mapping.num_inputs
        inputs = map(padded, args[first:], (each.block_shape for each in grid_mapping.block_mappings))
        return plain(*args[:first], *inputs, grid_mapping=grid_mapping, **params)

    return mock.patch.object(interpret_pallas_call, "interpret_pallas_call", interpret)


@contextlib.contextmanager
def refusing_races(module: Module) -> Iterator[None]:
    """The strict interpreter only prints a race, and goes on."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        yield
    _, raced, report = printed.getvalue().partition("RACE DETECTED")
    if raced:
        access = re.search(r"(/[^\n,]*\.py):(\d+)", report)
        span = Span(Path(access[1]), int(access[2])) if access else Span(module.path)
        message = "This access races with a DMA or another core. Wait for the copy before using its buffer."
        raise Faulted(Finding(span, "race", "error", "emulator", message))
