"""What the original gave, and the ways in which a candidate could match it without doing the work."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from backends.worker.python.arrays import Values
from workflows.python.tolerance import wrong_places

ZEROS = "Zeros"


@dataclass(frozen=True)
class Answer:
    """One array that the original gave in one trial."""

    name: str
    values: Values
    allowed: Values

    def accepts(self, other: Values) -> bool:
        return other.shape == self.values.shape and not wrong_places(self.values, other, self.allowed).any()


def lazy_answer(answers: Sequence[Answer], inputs: Iterable[Iterable[Values]], *, should_vary: bool) -> str | None:
    """`answers` has one output over all trials, and `inputs` has each input over the same."""
    if all(answer.accepts(np.zeros_like(answer.values)) for answer in answers):
        return ZEROS
    if any(all(map(Answer.accepts, answers, one)) for one in inputs):
        return "An unchanged input"
    alike = [answer for answer in answers[1:] if answer.values.shape == answers[0].values.shape]
    return "One constant answer" if should_vary and all(each.accepts(answers[0].values) for each in alike) else None
