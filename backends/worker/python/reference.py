"""The original as the reference: its results on given inputs, and how far off those are themselves."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from numpy.random import Generator

from backends.worker.python.arrays import Values, distance, epsilon, is_floating, is_narrow, pack
from backends.worker.python.examples import Example
from backends.worker.python.gradients import gradients_of, weights_of, with_weights
from backends.worker.python.interpreters import faithful_jit, fast_interpreter, strict_interpreter
from backends.worker.python.user_modules import summary
from lanewise.inputs import Distribution
from lanewise.jobs.trials import Array

_WIDER = {"float32": np.float64, "float64": np.float64, "complex64": np.complex128, "complex128": np.complex128}


class Reference:
    def __init__(self, example: Example) -> None:
        self._example = example
        self.refused_wider = ""
        """What the original raised on wider inputs, if anything."""
        self._way = 0
        self._ways: list[Callable[..., Any]] = [
            _under(fast_interpreter, faithful_jit(lambda *arrays: example.call(*arrays))),
            # It may use DMAs, or look at its values, or be written in NumPy.
            _under(strict_interpreter, lambda *arrays: example.call(*map(jax.numpy.asarray, arrays))),
            lambda *arrays: example.call(*map(np.array, arrays)),
        ]
        self._gradients = _under(
            fast_interpreter, faithful_jit(lambda arrays, weights: gradients_of(example, arrays, weights))
        )

    def first_outputs(self, inputs: Sequence[Values]) -> tuple[str, list[Values]]:
        """Settles on the quickest way that the original runs. If there is none, raises what running it plainly does."""
        errors = []
        for at in range(len(self._ways)):
            self._way = at
            try:
                return self.outputs(inputs)
            except Exception as error:
                errors.append(error)
        raise errors[1]

    def outputs(self, inputs: Sequence[Values]) -> tuple[str, list[Values]]:
        leaves, structure = jax.tree.flatten(self._ways[self._way](*inputs))
        arrays = [np.asarray(leaf) for leaf in leaves]
        return str(structure), [x.astype(jax.dtypes.canonicalize_dtype(x.dtype), copy=False) for x in arrays]

    def gradients(self, inputs: Sequence[Values], cotangents: Sequence[Values]) -> list[Values]:
        return [np.asarray(gradient) for gradient in self._gradients(list(inputs), list(cotangents))]

    def own_errors(
        self,
        inputs: Sequence[Values],
        cotangents: Sequence[Values] | None,
        results: list[Values],
        values: Distribution | None,
        random: Generator,
    ) -> tuple[Array, ...]:
        """Against a run on wider inputs, and against one on inputs that are an ulp away.

        The second shows how much rounding is amplified where the original's own casts keep it from being widened.
        """
        others = []
        try:
            others.append(self._on_wider(inputs, cotangents, values))
        except Exception as error:
            self.refused_wider = summary(error)
        if _needs_doubles(inputs) and not (values and values.is_exact):
            others.append(self._results([nudged(x, random) for x in inputs], cotangents))
        return tuple(pack(distance(result, [other[n] for other in others])) for n, result in enumerate(results))

    def with_wider_weights(
        self, inputs: Sequence[Values], cotangents: Sequence[Values] | None, values: Distribution | None
    ) -> list[Values] | None:
        """For a model whose convolutions refuse wider inputs alone. On float64 they are 10 to 20 times as slow."""
        with contextlib.suppress(Exception), _widening(inputs):
            narrow = weights_of(self._example).items()
            if weights := {name: jax.numpy.asarray(_widened(np.asarray(each), ())) for name, each in narrow}:
                return Reference(with_weights(self._example, weights))._on_wider(inputs, cotangents, values)
        return None

    def _on_wider(
        self, inputs: Sequence[Values], cotangents: Sequence[Values] | None, values: Distribution | None
    ) -> list[Values]:
        exact = values.specials if values and values.is_exact else ()
        with _widening(inputs):
            return self._results([_widened(x, exact) if is_floating(x.dtype) else x for x in inputs], cotangents)

    def _results(self, inputs: Sequence[Values], cotangents: Sequence[Values] | None) -> list[Values]:
        return self.outputs(inputs)[1] + (self.gradients(inputs, cotangents) if cotangents is not None else [])


def _needs_doubles(inputs: Sequence[Values]) -> bool:
    return not any(is_narrow(x.dtype) for x in inputs)


def _widening(inputs: Sequence[Values]) -> contextlib.AbstractContextManager[Any]:
    return jax.enable_x64(True) if _needs_doubles(inputs) else contextlib.nullcontext()


def _widened(values: Values, exact: Sequence[float]) -> Values:
    """An element that is one of the code's constants stays so, since those are widened too."""
    wide: Values = values.astype(_WIDER.get(values.dtype.name, np.float32))
    for constant in exact:
        wide = np.where(values == np.asarray(constant, values.dtype), np.asarray(constant, wide.dtype), wide)
    return wide


def _under(interpreter: Callable[[], contextlib.AbstractContextManager[None]], function: Any) -> Callable[..., Any]:
    def interpreted(*args: Any) -> Any:
        with interpreter():
            return jax.block_until_ready(function(*args))

    return interpreted


def nudged(values: Values, random: Generator, *, axis: int | None = None) -> Values:
    """By an ulp. With an axis, all that share an index on it move alike, and so a long sum moves by its own ulp."""
    if not is_floating(values.dtype):
        return values
    shape = [n if axis in (None, at - values.ndim) else 1 for at, n in enumerate(values.shape)]
    factors = 1 + epsilon(values.dtype) * random.integers(-1, 2, shape, np.int8).astype(values.dtype)
    return np.asarray(values * factors, values.dtype)
