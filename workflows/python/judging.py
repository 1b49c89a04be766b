"""The third party: it compares what the two processes gave, and shows that the comparison could have failed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from backends.worker.python.arrays import dtype_named, is_narrow, unpack
from lanewise.jobs.trials import Array, Baseline, Expected, Results
from workflows.python.answers import ZEROS, Answer, lazy_answer
from workflows.python.tolerance import Tolerance, wrong_places

_NEAR = 10
"""How many times the tolerance a difference may be and still be looked at again."""


class Judge:
    def __init__(self, baseline: Baseline, rtol: float | None, atol: float | None, *, on_device: bool = False) -> None:
        self._trials, self._weights = baseline.trials, baseline.weights
        self._tolerance = Tolerance(baseline.precision, rtol, atol, on_device)
        arrays: dict[str, list[tuple[Array, Array]]] = {}
        for expected in baseline.trials:
            for name, array, own_error in self._arrays_of(expected):
                arrays.setdefault(name, []).append((array, own_error))
        self._capped = {
            name
            for name, pairs in arrays.items()
            # A gradient is taken in one trial, and that cannot tell an ill-conditioned function from such inputs.
            if "gradient" not in name and self._tolerance.needs_cap((unpack(x), unpack(error)) for x, error in pairs)
        }
        self._answers = [list(self._answers_of(expected)) for expected in baseline.trials]

    def _arrays_of(self, expected: Expected) -> Iterator[tuple[str, Array, Array]]:
        """Each with its name and its own error."""
        outputs, gradients = expected.results.outputs, expected.results.gradients
        names = ["the output"] if len(outputs) == 1 else [f"output {n}" for n in range(len(outputs))]
        if gradients:
            names += [f"the gradient of floating-point input {n}" for n in range(len(gradients) - len(self._weights))]
            names += [f"the sampled gradient of `{name}`" for name in self._weights]
        return zip(names, outputs + gradients, expected.own_errors, strict=True)

    def _answers_of(self, expected: Expected) -> Iterator[Answer]:
        for name, array, own_error in self._arrays_of(expected):
            values, is_capped = unpack(array), name in self._capped and not expected.trial.is_extreme
            yield Answer(name, values, self._tolerance.allowed(values, unpack(own_error), is_capped=is_capped))

    @property
    def tolerances(self) -> str:
        each = (self._tolerance.describe(x.values.dtype, is_capped=x.name in self._capped) for x in self._answers[0])
        return " and ".join(dict.fromkeys(each))

    def first_difference(self, all_results: Sequence[Results]) -> str | None:
        if len(all_results) != len(self._trials):
            return f"The candidate answered {len(all_results)} of {len(self._trials)} trials."
        return next((words for _, words in self._differences(all_results)), None)

    def _differences(self, all_results: Sequence[Results], times: float = 1) -> Iterator[tuple[Expected, str]]:
        for expected, answers, results in zip(self._trials, self._answers, all_results, strict=False):
            arrays, structure = results.outputs + results.gradients, expected.results.structure
            answers = [replace(answer, allowed=answer.allowed * times) for answer in answers] if times > 1 else answers
            if results.structure != structure or len(arrays) != len(answers):
                yield expected, f"The candidate returns {results.structure}, and the original {structure}."
            elif difference := next(filter(None, map(_difference, answers, arrays)), None):
                shapes = ", ".join(_type(x.dtype, x.shape) for x in expected.trial.inputs)
                yield expected, f"On {expected.trial.label}{f' ({shapes})' if shapes else ''}, {difference}."

    def near_misses(self, all_results: Sequence[Results]) -> list[Expected]:
        """The trials that differ, if in every one the original's own error may just have been measured too low."""
        if self._tolerance.is_the_users or len(all_results) != len(self._trials):
            return []
        wrong = [expected for expected, _ in self._differences(all_results)]
        is_wide = all(not is_narrow(dtype_named(x.dtype)) for expected in wrong for x in expected.trial.inputs)
        is_far = any(self._differences(all_results, _NEAR))
        return wrong if not is_far and (is_wide or all(expected.trial.is_extreme for expected in wrong)) else []

    def blind_spot(self) -> str | None:
        """A wrong candidate that these trials would not have caught."""
        count = len(self._trials[0].results.outputs)
        outputs = [[answers[n] for answers in self._answers] for n in range(count)]
        if not outputs:
            return "The original returns no array, so there was nothing to compare."
        if len(self._trials) == 1 and self._trials[0].trial.inputs:
            return "The original is defined on none of the fresh inputs, so only the example was compared."
        lazy = [self._lazy_answer(answers) for answers in outputs]
        for answers, shortcut in zip(outputs, lazy, strict=True):
            # A constant or a passed-through input among real outputs is still checked, and would be caught if wrong.
            is_hidden = shortcut == ZEROS and any(answer.values.any() for answer in answers)
            if shortcut and (all(lazy) or is_hidden):
                return f"{shortcut} would have passed for {answers[0].name}, so agreement shows little."
        return None

    def _lazy_answer(self, answers: list[Answer]) -> str | None:
        given = [expected.trial.inputs for expected in self._trials]
        return lazy_answer(answers, (map(unpack, one) for one in zip(*given, strict=True)), should_vary=bool(given[0]))


def _type(dtype: object, shape: Sequence[int]) -> str:
    return f"{dtype}{list(shape)}"


def _difference(answer: Answer, array: Array) -> str | None:
    expected = answer.values
    if (array.dtype, array.shape, len(array.data)) != (expected.dtype.name, expected.shape, expected.nbytes):
        return f"{answer.name} is {_type(array.dtype, array.shape)}, not {_type(expected.dtype, expected.shape)}"
    actual = unpack(array)
    wrong = wrong_places(expected, actual, answer.allowed)
    if not wrong.any():
        return None
    index = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
    allowed = np.broadcast_to(answer.allowed, wrong.shape)[index]
    return (
        f"{answer.name} at {list(index)} is {actual[index]!s} where the original has {expected[index]!s}, with "
        f"{allowed:.1e} allowed; {np.count_nonzero(wrong)} of {wrong.size} elements differ"
    )
