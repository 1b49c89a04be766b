"""Draws the inputs of every trial, and runs the original on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import jax
import numpy as np

from backends.worker.python import drawing
from backends.worker.python.arrays import Values, is_floating, pack
from backends.worker.python.examples import Example
from backends.worker.python.gradients import weights_of
from backends.worker.python.loading import summary
from backends.worker.python.reference import Reference
from backends.worker.python.survey import survey
from lanewise.errors import Unavailable
from lanewise.jobs.trials import Baseline, Expected, Plan, Results, Trial


@dataclass(frozen=True)
class _Kind:
    label: str
    draw: drawing.Draw = drawing.signed
    finish: drawing.Draw | None = None
    gradients: bool = False
    is_strict: bool = False
    is_main: bool = True
    is_extreme: bool = False


_SIGNED = _Kind("signed values")
_OTHER_KINDS = (
    _Kind("values like the example's", drawing.alike),
    _Kind("zeros, ties and large values", finish=drawing.with_edges, is_extreme=True),
    _Kind("small values", finish=drawing.made_small),
)


class Trials:
    def __init__(self, example: Example, plan: Plan, seed: int) -> None:
        if any(jax.numpy.issubdtype(x.dtype, jax.dtypes.extended) for x in example.shapes):
            raise Unavailable("A typed random key cannot be an input. Pass `jax.random.key_data(key)` instead.")
        self._example = example
        self._plan = plan
        self._reference = Reference(example)
        self._random = np.random.default_rng(seed)
        self._notes: list[str] = []

    def run(self, *, gradients: bool) -> Baseline:
        main, *others = self._plan.variants
        base = self._fitted(main)
        try:
            structure, outputs = self._reference.first_outputs(base)
        except Exception as error:
            if not main:
                raise
            raise Unavailable(
                f"The example is too large to interpret, and the original refuses smaller sizes ({summary(error)}). "
                "Give smaller ones with --inputs."
            ) from None
        is_heavy = self._plan.is_heavy
        trials = [self._expect(_Kind("the example", is_strict=not others and not is_heavy), base, structure, outputs)]
        # Masks may leave some outputs undefined, and about as many on any inputs.
        undefined = 1.5 * _undefined_share(outputs)
        for kind in (replace(_SIGNED, gradients=gradients), *(() if is_heavy else _OTHER_KINDS)):
            trials += self._fresh(kind, base, undefined)
        for sizes in others:
            trials += self._fresh(replace(_SIGNED, is_strict=True, is_main=False), self._fitted(sizes), undefined)
        if others and all(expected.trial.is_main for expected in trials):
            trials[0] = replace(trials[0], trial=replace(trials[0].trial, is_strict=not is_heavy))
        if refusal := self._reference.refused_wider:
            self._notes.append(f"The original raises on wider inputs ({refusal}), so its own error may be understated.")
        precision = self._precision(base)
        return Baseline(tuple(trials), precision, tuple(dict.fromkeys(self._notes)), tuple(weights_of(self._example)))

    def _fitted(self, sizes: dict[int, int]) -> list[Values]:
        all_sizes = {n for shape in self._plan.example for n in shape}
        return [
            drawing.fitted(np.asarray(x, like.dtype), tuple(sizes.get(n, n) for n in shape), sizes, all_sizes)
            for x, like, shape in zip(self._example.arrays, self._example.shapes, self._plan.example, strict=True)
        ]

    def _precision(self, base: list[Values]) -> str:
        try:
            return survey(self._example, base).precision
        except Exception as error:
            why = type(error).__name__
            self._notes.append(f"The original cannot be traced ({why}), so the tolerance follows its outputs' types.")
            return ""

    def _fresh(self, kind: _Kind, base: list[Values], undefined: float) -> list[Expected]:
        """A trial with the boldest inputs of a kind on which the original is defined, if there are any."""
        fault = "is not finite"
        for inputs in self._draws(kind, base):
            try:
                structure, outputs = self._reference.outputs(inputs)
            except Exception as error:
                fault = f"raises ({summary(error)})"
                continue
            if _undefined_share(outputs) <= undefined:
                return [self._expect(kind, inputs, structure, outputs)]
        where = f"on {kind.label}" if kind.is_main else f"at {', '.join(str(list(x.shape)) for x in base)}"
        self._notes.append(f"The original {fault} {where}, so that trial was left out.")
        return []

    def _draws(self, kind: _Kind, base: list[Values]) -> Iterator[list[Values]]:
        def vary(x: Values, keep_signs: bool, keep_discrete: bool) -> Values:
            if drawing.is_discrete(x):
                return x if keep_discrete else drawing.rearranged(x, self._random)
            is_positive = keep_signs and bool(np.all(x >= 0))
            drawn = (drawing.alike if is_positive else kind.draw)(x, self._random)
            return kind.finish(drawn, self._random) if kind.finish and not is_positive else drawn

        for keep_signs, keep_discrete in ((False, False), (True, False), (True, True)):
            yield [vary(x, keep_signs, keep_discrete) for x in base]

    def _expect(self, kind: _Kind, inputs: list[Values], structure: str, outputs: list[Values]) -> Expected:
        cotangents, slopes = self._differentiate(inputs, outputs) if kind.gradients else (None, [])
        packed = None if cotangents is None else tuple(map(pack, cotangents))
        return Expected(
            Trial(kind.label, tuple(map(pack, inputs)), packed, kind.is_strict, kind.is_main, kind.is_extreme),
            Results(structure, tuple(map(pack, outputs)), tuple(map(pack, slopes))),
            self._reference.own_errors(inputs, cotangents, outputs + slopes, self._random),
        )

    def _differentiate(self, inputs: list[Values], outputs: list[Values]) -> tuple[list[Values] | None, list[Values]]:
        floats = [y for y in outputs if is_floating(y.dtype)]
        if not floats or not (any(is_floating(x.dtype) for x in inputs) or weights_of(self._example)):
            return None, []
        cotangents = [np.asarray(self._random.standard_normal(y.shape, np.float32), y.dtype) for y in floats]
        try:
            return cotangents, self._reference.gradients(inputs, cotangents)
        except Exception as error:
            self._notes.append(f"The original has no gradient ({summary(error)}), so none was compared.")
            return None, []


def _undefined_share(outputs: Sequence[Values]) -> float:
    floats = [y for y in outputs if is_floating(y.dtype)]
    return sum(np.count_nonzero(~np.isfinite(y)) for y in floats) / (sum(y.size for y in floats) or 1)
