"""Compares what two probed programs copied back. Either may have run on a device."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from analyzers.recordings.outputs import Judgement, Outputs, Tolerance
from analyzers.recordings.pairs import Pair, Place
from lanewise.jobs.devices import ProbedRun, ProbedRuns
from lanewise.wording import counted


@dataclass(frozen=True)
class ProbedComparison:
    original: ProbedRuns
    """Its second run shows how far its own results are defined."""
    actual: ProbedRun
    contents: dict[int, bytes]
    tolerance: Tolerance

    @property
    def expected(self) -> ProbedRun:
        return self.original.runs[0]

    @cached_property
    def _outputs(self) -> Outputs:
        outputs = Outputs(self.tolerance, is_fresh=False)
        outputs.contents = self.contents | self.original.contents
        outputs.shaken = {Place("", number): each for number, each in enumerate(self.original.runs[-1].results, 1)}
        outputs.earlier = {
            pair.place: tuple(each for each in self._inputs_like(pair) if each in outputs.contents)
            for pair in self._pairs
        }
        return outputs

    @cached_property
    def _pairs(self) -> list[Pair]:
        results = zip(self.expected.results, self.actual.results, strict=False)
        return [Pair(Place("", number), *pair) for number, pair in enumerate(results, 1)]

    @cached_property
    def _judged(self) -> list[tuple[Pair, Judgement]]:
        return [(pair, self._outputs.judge(pair)) for pair in self._pairs]

    def _worded(self, result: str) -> Iterator[str]:
        for pair, judgement in self._judged:
            if judgement.result == result:
                part = "a sample of " if pair.expected.role == "sample" else ""
                yield f"In {part}{pair.place}, {judgement.words}."

    def failure(self) -> str | None:
        expected, actual = self.expected, self.actual
        if len(actual.errors) > len(expected.errors):
            return f"The runtime reported an error in {actual.errors[0]}."
        if wrong := next(self._worded("wrong"), None):
            return wrong
        if actual.status != expected.status:
            said = f" It last wrote: {actual.last_words}" if actual.last_words else ""
            return f"It exited with status {actual.status}, and the original with {expected.status}.{said}"
        counts = [len(run.results) + run.results_dropped for run in (actual, expected)]
        if counts[0] != counts[1]:
            return f"It made {counts[0]} copies back to the host, and the original {counts[1]}."
        return None

    def doubt(self) -> str | None:
        """Why agreement would show nothing."""
        if self.expected.errors:
            return f"The runtime reported an error in the original, in {self.expected.errors[0]}."
        if not self.expected.results:
            return "The original copies nothing back to the host, so there was nothing to compare."
        if not any(map(self._can_fail, self._pairs)):
            return "Zeros or unchanged inputs would have passed for all that the original copies back."
        return next(self._worded("undecided"), None)

    def _inputs_like(self, pair: Pair) -> list[int]:
        """The digests of what its buffer may have started as."""
        return [each.digest for each in self.expected.inputs if each.size == pair.expected.size]

    def _can_fail(self, pair: Pair) -> bool:
        befores = self._inputs_like(pair) or [0]
        return all(
            self._outputs.can_fail(replace(pair, expected=replace(pair.expected, digest_before=before)))
            for before in befores
        )

    def agreement(self) -> str:
        close = [judgement for _, judgement in self._judged if judgement.result == "close"]
        worst = max(close, key=lambda judgement: judgement.error, default=None)
        is_exact = all(judgement.result == "same" for _, judgement in self._judged)
        how = f"within {worst.words}" if worst else "bit for bit" if is_exact else "but for their order"
        first = "first " if self.expected.results_dropped else ""
        return f"The {first}{counted(len(self._pairs), 'buffer')} copied back matched {how}"
