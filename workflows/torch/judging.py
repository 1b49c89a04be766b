"""The third party: it compares what PyTorch and the port gave, and shows that the comparison could have failed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from backends.worker.models.values import Values, is_float, sampled_places, unpacked
from backends.worker.python.arrays import by_row, dtype_named, epsilon
from lanewise.jobs.torch_models import Baseline, Reading, Run, Trial
from lanewise.spans import Span
from workflows.python.answers import Answer, lazy_answer
from workflows.python.tolerance import Tolerance, wrong_places

# JAX's integers have 32 bits unless it is told otherwise.
_IN_JAX = {"int64": "int32", "uint64": "uint32"}
# XLA and PyTorch flush different intermediate results to zero.
_UNDERFLOW = 1e-30


@dataclass(frozen=True)
class Divergence:
    span: Span
    message: str


def _key(reading: Reading) -> tuple[str, str, int]:
    return reading.subject, reading.name, reading.number


def _layer_of(reading: Reading) -> str:
    return reading.name if reading.subject == "layer" else reading.name.rpartition(".")[0]


class Judge:
    def __init__(self, baseline: Baseline, rtol: float | None, atol: float | None) -> None:
        self._baseline = baseline
        floats = {each.dtype for run in baseline.runs for each in run.readings if is_float(each.dtype)}
        narrowest = max(floats, key=lambda name: epsilon(dtype_named(name)), default="float32")
        self._tolerance = Tolerance(narrowest, rtol, atol)
        outputs = zip(
            *([each for each in run.readings if each.subject == "output"] for run in baseline.runs), strict=False
        )
        self._capped = {
            _key(readings[0])
            for readings in outputs
            if self._tolerance.needs_cap((unpacked(each.sample), by_row(np.max, _own_error(each))) for each in readings)
        }

    @property
    def tolerance(self) -> str:
        return self._tolerance.describe(np.dtype("float32"), is_capped=bool(self._capped))

    def first_divergence(self, runs: Sequence[Run]) -> Divergence | None:
        """The earliest layer that differs in any trial. A later one may only have inherited its error."""
        trials = zip(self._baseline.trials, self._baseline.runs, runs, strict=True)
        found = [first for each in trials if (first := next(self._divergences(*each), None))]
        return min(found, key=lambda each: each[0])[1] if found else None

    def _divergences(self, trial: Trial, expected: Run, actual: Run) -> Iterator[tuple[int, Divergence]]:
        """In the order of cause and effect, each with its place in that order."""
        given = {_key(each): each for each in actual.readings}
        forward = [each for each in expected.readings if "gradient" not in each.subject]
        backward = [each for each in reversed(expected.readings) if "gradient" in each.subject]
        setting = f"In {'training' if trial.is_training else 'evaluation'} mode on {trial.label}"
        home = self._baseline.layers[""][1]
        for place, reading in enumerate(forward + backward):
            if reading.subject == "output" and expected.structure != actual.structure:
                break
            if (other := given.get(_key(reading))) and (how := self._difference(reading, other, expected)):
                span = self._baseline.layers.get(_layer_of(reading), ("", home))[1]
                yield place, Divergence(span, f"{setting}, {self._subject(reading)} {how}.")
        last = len(expected.readings)
        if expected.structure != actual.structure:
            yield last, Divergence(home, f"The port returns {actual.structure}, and PyTorch {expected.structure}.")
        if expected.keep_rates != actual.keep_rates:
            theirs, ours = list(expected.keep_rates), list(actual.keep_rates)
            yield (
                last,
                Divergence(home, f"{setting}, the port's dropouts keep the shares {ours}, and PyTorch's {theirs}."),
            )

    def _subject(self, reading: Reading) -> str:
        match reading.subject:
            case "layer":
                kind = self._baseline.layers[reading.name][0]
                return f"`{reading.name}` ({kind}) is the first layer to diverge: its output"
            case "output":
                return f"output {reading.number} of `{self._baseline.layers[''][0]}`"
            case "state":
                return f"`{reading.name}` after the call"
            case "input gradient":
                return f"the gradient of input {reading.number}"
        return f"the gradient of `{reading.name}`"

    def _difference(self, expected: Reading, actual: Reading, run: Run) -> str | None:
        if (actual.shape, actual.dtype) not in (
            (expected.shape, name) for name in (expected.dtype, _IN_JAX.get(expected.dtype))
        ):
            # Inside, a port may lay its arrays out as it likes, or pad them.
            theirs, ours = (f"{each.dtype}{list(each.shape)}" for each in (expected, actual))
            return None if expected.subject == "layer" else f"is {ours}, where PyTorch has {theirs}"
        theirs_values, ours_values = unpacked(expected.sample), unpacked(actual.sample)
        allowed = self._allowed(expected, run)
        wrong = wrong_places(theirs_values, ours_values, allowed)
        if "gradient" in expected.subject:
            wrong = wrong & np.isfinite(theirs_values)
        if not wrong.any() or (expected.subject == "layer" and self._is_rearranged(expected, actual)):
            return None
        index = np.unravel_index(wrong.argmax(), wrong.shape)
        place = sampled_places(expected.subject, math.prod(expected.shape))
        shown = index if place is None else np.unravel_index(place[index], expected.shape)
        return (
            f"at {list(map(int, shown))} is {ours_values[index]!s} where PyTorch has {theirs_values[index]!s}, with "
            f"{np.broadcast_to(allowed, wrong.shape)[index]:.1e} allowed; {np.count_nonzero(wrong)} of {wrong.size} "
            "elements differ"
        )

    def _is_rearranged(self, expected: Reading, actual: Reading) -> bool:
        """As with channels last, when the axes that trade places are equally long."""
        has_twin_axes = len(set(expected.shape)) < len(expected.shape)
        gap = np.abs(np.nan_to_num(unpacked(expected.sample) * 1.0 - unpacked(actual.sample))).mean()
        is_far = gap > 0.01 * expected.norm / math.sqrt(math.prod(expected.shape))
        return has_twin_axes and bool(is_far) and math.isclose(expected.norm, actual.norm, rel_tol=1e-5)

    def _allowed(self, reading: Reading, run: Run) -> Values:
        values, own = unpacked(reading.sample), _own_error(reading)
        if values.dtype.kind not in "fc" or not values.size or self._tolerance.is_the_users:
            return self._tolerance.allowed(values, own)
        if "gradient" not in reading.subject:
            is_capped = _key(reading) in self._capped
            return self._tolerance.allowed(values, by_row(np.max, own), is_capped=is_capped) + _UNDERFLOW
        # A gradient may be a sum that cancels, as that of a bias before a norm does. Its layer gives the terms' scale.
        alike = [
            each for each in run.readings if each.subject == reading.subject and _layer_of(each) == _layer_of(reading)
        ]
        scale = max(_root_mean_square(each) for each in (alike if reading.name else [reading]))
        floor = self._tolerance.relative(values.dtype) * scale + _UNDERFLOW
        return self._tolerance.allowed(values, np.asarray(own.max())) + floor

    def blind_spot(self, runs: Sequence[Run]) -> str | None:
        """A wrong port that these trials would not have caught."""
        baseline = self._baseline
        outputs = [[each for each in run.readings if each.subject == "output"] for run in baseline.runs]
        if not outputs[0]:
            return "The original returns no tensor, so there was nothing to compare."
        if not any(trial.is_training for trial in baseline.trials):
            return "The original did not run in training mode, so only evaluation was compared."
        if baseline.keeps_state and not any(trial.earlier for trial in baseline.trials):
            return "The original keeps state and did not run a second time, so only its first call was compared."
        given = {_key(each) for each in runs[0].readings}
        kept = (each for each in baseline.runs[0].readings if each.subject != "layer" and is_float(each.dtype))
        changing = {each.names[0] for each in baseline.weights if each.spread}
        if lost := [each.name for each in kept if each.name in changing and _key(each) not in given]:
            return (
                f"`{lost[0]}` was not found among the port's variables of its kind, so its gradient or its update was "
                "not compared. Have `load_torch_state` only move, transpose or split it."
            )
        shortcuts = [self._shortcut(readings) for readings in zip(*outputs, strict=False)]
        return f"{shortcuts[0]} would have passed, so agreement shows little." if all(shortcuts) else None

    def _shortcut(self, readings: Sequence[Reading]) -> str | None:
        """For one output, over all trials."""
        pairs = zip(readings, self._baseline.runs, strict=True)
        answers = [Answer(each.name, unpacked(each.sample), self._allowed(each, run)) for each, run in pairs]
        inputs = zip(*(map(unpacked, trial.inputs) for trial in self._baseline.trials), strict=True)
        if lazy := lazy_answer(answers, inputs, should_vary=True):
            return lazy
        error = 0.001 if epsilon(dtype_named(self._tolerance.precision)) < 1e-6 else 0.1
        is_blunt = is_float(readings[0].dtype) and all(each.accepts(each.values * (1 + error)) for each in answers)
        return f"An error of {error:.1%}" if is_blunt and not self._tolerance.is_the_users else None


def _own_error(reading: Reading) -> Values:
    return unpacked(reading.own_error) if reading.own_error else np.zeros(reading.sample.shape)


def _root_mean_square(reading: Reading) -> float:
    values = np.nan_to_num(np.abs(unpacked(reading.sample)), posinf=0)
    return float(np.sqrt(np.square(values, dtype=np.float64).mean())) if values.size else 0
