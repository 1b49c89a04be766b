"""Draws the inputs of each trial, and runs the original on them."""

from collections.abc import Iterator, Sequence

import jax
import numpy as np
from numpy.random import Generator

from backends.worker.python import random_inputs
from backends.worker.python.arrays import Values, is_floating, pack
from backends.worker.python.examples import Example
from backends.worker.python.gradients import weights_of
from backends.worker.python.probes import Probes
from backends.worker.python.reference import Reference
from backends.worker.python.survey import survey
from backends.worker.python.user_modules import summary
from lanewise.errors import Unavailable
from lanewise.inputs import SIGNED, Choices, Distribution, Variation
from lanewise.jobs.trials import Baseline, Expected, Results, SizePlan, Trial, resized


class Trials:
    def __init__(self, example: Example, plan: SizePlan, seed: int, probes: Probes) -> None:
        if any(jax.numpy.issubdtype(x.dtype, jax.dtypes.extended) for x in example.shapes):
            raise Unavailable("A typed random key cannot be an input. Pass `jax.random.key_data(key)` instead.")
        self._example, self._plan, self._seed, self._probes = example, plan, seed, probes
        self._references: dict[str, Reference] = {}
        self._notes: list[str] = []
        self._undefined = 0.0
        self._flat_sizes: dict[int, int] | None = None
        """Those at which every gradient so far is zero, as behind a ReLU that nothing got past."""

    def run(self, variations: Sequence[Variation], *, gradients: bool) -> Baseline:
        base = self._fitted(self._plan.main)
        try:
            # Masks may leave some outputs undefined, and about as many on any inputs.
            self._undefined = 1.5 * _undefined_share(self._reference({}).first_outputs(base)[1])
        except Exception as error:
            if not self._plan.main:
                raise
            raise Unavailable(
                f"The example is too large to interpret, and the original refuses smaller sizes ({summary(error)}). "
                "Give smaller ones with --inputs."
            ) from None
        trials = tuple(self._trial(each, gradients) for each in variations)
        if (refusal := self._reference({}).refused_wider) and not weights_of(self._example):
            self._notes.append(f"The original raises on wider inputs ({refusal}), so its own error may be understated.")
        precision, names = self._precision(base), tuple(self._example.names)
        return Baseline(trials, precision, tuple(dict.fromkeys(self._notes)), tuple(weights_of(self._example)), names)

    def _reference(self, choices: Choices) -> Reference:
        if repr(choices) not in self._references:
            self._references[repr(choices)] = Reference(self._example.choosing(choices))
        return self._references[repr(choices)]

    def _fitted(self, sizes: dict[int, int]) -> list[Values]:
        inner = self._plan.inner_sizes if sizes == self._plan.quick else {}
        sizes, all_sizes = inner | sizes, {*inner, *(n for shape in self._plan.example for n in shape)}
        shapes = resized(self._plan.example, sizes, self._plan.kept_axes)
        return [
            random_inputs.fitted(np.asarray(x, like.dtype), shape, sizes, all_sizes)
            for x, like, shape in zip(self._example.arrays, self._example.shapes, shapes, strict=True)
        ]

    def _precision(self, base: list[Values]) -> str:
        try:
            return survey(self._example, base).precision
        except Exception as error:
            why = type(error).__name__
            self._notes.append(f"The original cannot be traced ({why}), so the tolerance follows its outputs' types.")
            return ""

    def _trial(self, variation: Variation, gradients: bool) -> Expected | str:
        """With the boldest of its inputs on which the original is defined, or else why there are none."""
        plan, values, reference = self._plan, variation.values, self._reference(variation.choices)
        sizes = {int(name): size for name, size in variation.sizes.items() if int(name) != size}
        base, random = self._fitted(sizes), np.random.default_rng([self._seed, values.salt if values else 0])
        is_bold = values and (values.is_extreme or not values.is_finite)
        fault = "is not finite"
        for inputs in _draws(base, values, random):
            try:
                structure, outputs = reference.first_outputs(inputs) if variation.choices else reference.outputs(inputs)
            except Exception as error:
                fault = f"raises ({summary(error)})"
                continue
            if is_bold or variation.choices or _undefined_share(outputs) <= self._undefined or not values:
                break
        else:
            where = f"on {variation.label}" if sizes in (plan.main, plan.quick) else f"at {_shapes(base)}"
            return f"The original {fault} {where}, so that trial was left out."
        is_awkward = sizes in plan.awkward and sizes not in (plan.main, plan.quick)
        is_strict = is_awkward or (not values and len(plan.awkward) < 2 and not plan.is_heavy)
        # Where a size is 1, a softmax's gradient is nothing but rounding.
        has_edges = plan.has_backward_kernels and 1 not in sizes.values()
        is_differentiated = gradients and values == SIGNED and (has_edges or not is_awkward)
        if plan.is_all_awkward:
            is_awkward, is_chief = sizes in plan.awkward, sizes == plan.quick and values == SIGNED
            is_strict, is_differentiated = is_chief and not plan.is_heavy, is_chief and gradients
        is_retried = bool(sizes == self._flat_sizes and values and values.is_finite and not values.is_exact)
        is_wanted = is_differentiated or is_retried
        cotangents, slopes = self._gradients(reference, inputs, outputs, random) if is_wanted else (None, [])
        if slopes:
            self._flat_sizes = None if any(each.any() for each in slopes) else sizes
        trial = Trial(
            variation,
            tuple(map(pack, inputs)),
            None if cotangents is None else tuple(map(pack, cotangents)),
            is_strict=is_strict,
            has_small_blocks=is_awkward,
            may_refuse=bool(variation.choices) or sizes not in (plan.main, plan.quick, *plan.awkward),
        )
        results = Results(structure, tuple(map(pack, outputs)), tuple(map(pack, slopes)), probes=self._probes.news())
        return Expected(trial, results, reference.own_errors(inputs, cotangents, outputs + slopes, values, random))

    def _gradients(
        self, reference: Reference, inputs: list[Values], outputs: list[Values], random: Generator
    ) -> tuple[list[Values] | None, list[Values]]:
        floats = [y for y in outputs if is_floating(y.dtype)]
        if not floats or not (any(is_floating(x.dtype) for x in inputs) or weights_of(self._example)):
            return None, []
        cotangents = [np.asarray(random.standard_normal(y.shape, np.float32), y.dtype) for y in floats]
        try:
            return cotangents, reference.gradients(inputs, cotangents)
        except Exception as error:
            self._notes.append(f"The original has no gradient ({summary(error)}), so none was compared.")
            return None, []


def _draws(base: list[Values], values: Distribution | None, random: Generator) -> Iterator[list[Values]]:
    if values is None:
        yield base
        return
    for keeps_sign, keeps_discrete in ((False, False), (True, False), (True, True)):
        yield [
            x
            if keeps_discrete and random_inputs.is_discrete(x)
            else random_inputs.drawn(x, values, random, keeps_sign=keeps_sign)
            for x in base
        ]


def _shapes(arrays: list[Values]) -> str:
    return ", ".join(str(list(x.shape)) for x in arrays)


def _undefined_share(outputs: Sequence[Values]) -> float:
    floats = [y for y in outputs if is_floating(y.dtype)]
    return sum(np.count_nonzero(~np.isfinite(y)) for y in floats) / (sum(y.size for y in floats) or 1)
