"""Draws the inputs of every trial, and runs the original on them."""

import contextlib
from collections.abc import Iterator, Sequence

import jax
import numpy as np

from backends.toolchains.tpu import as_chip
from backends.worker.context import Context
from backends.worker.python import drawing
from backends.worker.python.arrays import Values, is_floating, pack
from backends.worker.python.examples import Example, load_example
from backends.worker.python.loading import summary, users_code
from backends.worker.python.reference import Reference
from backends.worker.python.survey import survey
from lanewise.errors import Unavailable
from lanewise.jobs.trials import Baseline, Expected, Results, RunOriginal, Trial

# Each kind of trial: its name, how floats are drawn, and what is done to them afterwards.
_Kind = tuple[str, drawing.Draw, drawing.Draw | None]
_SIGNED: _Kind = ("signed values", drawing.signed, None)
_KINDS: tuple[_Kind, ...] = (
    ("values like the example's", drawing.alike, None),
    _SIGNED,
    ("zeros, ties and large values", drawing.signed, drawing.with_edges),
    ("small values", drawing.signed, drawing.made_small),
)


def run(job: RunOriginal, context: Context) -> Baseline:
    entry = job.original.entry
    with as_chip(job.chip), users_code(entry.module, context), np.errstate(all="ignore"):
        return _Trials(load_example(entry), job).run()


class _Trials:
    def __init__(self, example: Example, job: RunOriginal) -> None:
        if any(jax.numpy.issubdtype(x.dtype, jax.dtypes.extended) for x in example.shapes):
            raise Unavailable("A typed random key cannot be an input. Pass `jax.random.key_data(key)` instead.")
        self._example = example
        self._job = job
        self._reference = Reference(example)
        self._random = np.random.default_rng(job.seed)
        self._notes: list[str] = []

    def run(self) -> Baseline:
        main, *others = self._job.variants
        base = self._fitted(main)
        try:
            self._reference.settle_on_a_way(base)
        except Exception as error:
            if not main:
                raise
            raise Unavailable(
                f"The example is too large to interpret, and the original refuses smaller sizes ({summary(error)}). "
                "Give smaller ones with --inputs."
            ) from None
        trials = [self._expect("the example", base, self._reference.outputs(base), is_strict=not others)]
        for kind in _KINDS:
            trials += self._fresh(kind, base, gradients=self._job.gradients and kind is _SIGNED)
        for sizes in others:
            with contextlib.suppress(Exception):  # The original need not take every size that the candidate does.
                trials += self._fresh(_SIGNED, self._fitted(sizes), is_strict=True)
        return Baseline(tuple(trials), self._precision(base), tuple(dict.fromkeys(self._notes)))

    def _fitted(self, sizes: dict[int, int]) -> list[Values]:
        shapes = self._example.shapes
        all_sizes = {n for x in shapes for n in x.shape}
        arrays = (np.asarray(x, shape.dtype) for x, shape in zip(self._example.arrays, shapes, strict=True))
        return [drawing.fitted(x, sizes, all_sizes) for x in arrays]

    def _precision(self, base: list[Values]) -> str:
        try:
            return survey(self._example, base).precision
        except Exception:
            return ""  # It cannot be traced, so only its outputs tell.

    def _fresh(
        self, kind: _Kind, base: list[Values], gradients: bool = False, is_strict: bool = False
    ) -> list[Expected]:
        """A trial with the boldest inputs of a kind on which the original is defined, if there are any."""
        allowed = _undefined_share(self._reference.outputs(base)[1])
        for inputs in self._draws(kind, base):
            try:
                outputs = self._reference.outputs(inputs)
            except Exception:
                continue
            if _undefined_share(outputs[1]) <= allowed * 1.5:
                return [self._expect(kind[0], inputs, outputs, gradients, is_strict)]
        self._notes.append(f"The original is not defined on {kind[0]}, so those were left out.")
        return []

    def _draws(self, kind: _Kind, base: list[Values]) -> Iterator[list[Values]]:
        _, draw, finish = kind

        def vary(x: Values, keep_signs: bool, keep_discrete: bool) -> Values:
            if drawing.is_discrete(x):
                return x if keep_discrete else drawing.rearranged(x, self._random)
            is_positive = keep_signs and bool(np.all(x >= 0))
            drawn = (drawing.alike if is_positive else draw)(x, self._random)
            return finish(drawn, self._random) if finish and not is_positive else drawn

        for keep_signs, keep_discrete in ((False, False), (True, False), (True, True)):
            yield [vary(x, keep_signs, keep_discrete) for x in base]

    def _expect(
        self,
        label: str,
        inputs: list[Values],
        outputs: tuple[str, list[Values]],
        gradients: bool = False,
        is_strict: bool = False,
    ) -> Expected:
        structure, values = outputs
        cotangents, slopes = self._differentiate(inputs, values) if gradients else (None, [])
        packed = None if cotangents is None else tuple(map(pack, cotangents))
        return Expected(
            Trial(label, tuple(map(pack, inputs)), packed, is_strict),
            Results(structure, tuple(map(pack, values)), tuple(map(pack, slopes))),
            self._reference.own_errors(inputs, cotangents, values + slopes, self._random),
        )

    def _differentiate(self, inputs: list[Values], outputs: list[Values]) -> tuple[list[Values] | None, list[Values]]:
        cotangents = [
            np.asarray(self._random.standard_normal(y.shape), y.dtype) for y in outputs if is_floating(y.dtype)
        ]
        if not cotangents or not any(is_floating(x.dtype) for x in inputs):
            return None, []
        try:
            return cotangents, self._reference.gradients(inputs, cotangents)
        except Exception as error:
            self._notes.append(f"The original has no gradient ({summary(error)}), so none was compared.")
            return None, []


def _undefined_share(outputs: Sequence[Values]) -> float:
    floats = [y for y in outputs if is_floating(y.dtype)]
    return sum(np.count_nonzero(~np.isfinite(y)) for y in floats) / (sum(y.size for y in floats) or 1)
