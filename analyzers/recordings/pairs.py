"""Which buffer of one recording answers to which of another."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lanewise.jobs.emulation import Buffer, Launch, Recording, Trial


@dataclass(frozen=True)
class Place:
    """Where in a run a buffer was seen. It is the same in every run of the same structure."""

    kernel: str
    """Empty for a copy back to the host."""
    number: int
    """Of the kernel's launch, or of the copy, from 1."""
    role: str = ""
    trial: int | None = None

    def __str__(self) -> str:
        if not self.kernel:
            return f"copy {self.number} back to the host"
        fresh = "" if self.trial is None else " on fresh values"
        return f"launch {self.number} of `{self.kernel}`{fresh}"


@dataclass(frozen=True)
class Pair:
    place: Place
    expected: Buffer
    actual: Buffer


@dataclass(frozen=True)
class LaunchPair:
    place: Place
    expected: Launch
    actual: Launch

    def buffers(self) -> Iterator[Pair]:
        actual = {buffer.role: buffer for buffer in self.actual.buffers}
        for buffer in self.expected.buffers:
            if buffer.role in actual:
                place = Place(self.place.kernel, self.place.number, buffer.role, self.place.trial)
                yield Pair(place, buffer, actual[buffer.role])

    def unmatched(self) -> tuple[list[Buffer], list[Buffer]]:
        """What only the original changed, and what only the candidate did, among buffers that no parameter names."""
        expected, actual = ({buffer.role for buffer in launch.buffers} for launch in (self.expected, self.actual))
        return (
            [buffer for buffer in self.expected.buffers if buffer.role not in actual],
            [buffer for buffer in self.actual.buffers if buffer.role not in expected],
        )


def launches_of(recording: Recording, entry: str | None) -> list[Launch]:
    return [launch for launch in recording.launches if launch.instance.is_named(entry)]


def is_same_structure(original: Recording, candidate: Recording, entry: str | None) -> bool:
    """Whether they launch the same kernels in the same order, on buffers of the same sizes."""

    def outline(recording: Recording) -> list[object]:
        return [
            (launch.kernel, sorted((each.role, each.size) for each in launch.buffers if each.role.startswith("param")))
            for launch in launches_of(recording, entry)
        ]

    return outline(original) == outline(candidate)


def launch_pairs(original: Recording, candidate: Recording, entry: str | None) -> list[LaunchPair]:
    """Of two recordings of the same structure."""
    counts: dict[str, int] = {}
    pairs = []
    for expected, actual in zip(launches_of(original, entry), launches_of(candidate, entry), strict=True):
        counts[expected.kernel] = counts.get(expected.kernel, 0) + 1
        pairs.append(LaunchPair(Place(expected.kernel, counts[expected.kernel]), expected, actual))
    return pairs


def trial_pairs(
    original: Recording, candidate: Recording, launches: list[LaunchPair]
) -> Iterator[tuple[Place, Trial, Trial]]:
    by_ordinal = {pair.expected.ordinal: pair for pair in launches}
    theirs = {(trial.ordinal, trial.number): trial for trial in candidate.trials}
    for trial in original.trials:
        pair = by_ordinal.get(trial.ordinal)
        if pair and (other := theirs.get((pair.actual.ordinal, trial.number))):
            yield Place(pair.place.kernel, pair.place.number, trial=trial.number), trial, other


def ran_same_work(pair: LaunchPair) -> bool:
    """Samples of two different grids cover different parts of the output."""
    expected, actual = pair.expected, pair.actual
    same_sample = (expected.grid, expected.block, expected.blocks_run) == (actual.grid, actual.block, actual.blocks_run)
    return same_sample or (expected.is_whole and actual.is_whole)


def had_same_inputs(pair: LaunchPair) -> bool:
    return all(each.expected.digest_before == each.actual.digest_before for each in pair.buffers())


def copy_pairs(original: Recording, candidate: Recording) -> list[Pair]:
    """As far as both go."""
    copies = zip(original.copies, candidate.copies, strict=False)
    return [Pair(Place("", number), expected, actual) for number, (expected, actual) in enumerate(copies, 1)]


def earlier_contents(original: Recording, pairs: Iterable[Pair]) -> dict[Place, tuple[int, ...]]:
    """The digest of what a launch found in a buffer, and for a copy back of what the first to write to it found."""
    first: dict[int, Buffer] = {}
    for buffer in (each for launch in original.launches for each in launch.buffers if each.has_changed):
        first.setdefault(buffer.digest, first.get(buffer.digest_before or 0, buffer))
    found = {pair.place: pair.expected if pair.place.kernel else first.get(pair.expected.digest) for pair in pairs}
    return {
        place: (buffer.digest_before,)
        for place, buffer in found.items()
        if buffer and buffer.has_changed and buffer.digest_before is not None and not buffer.was_blank
    }


def buffers_by_place(recording: Recording, entry: str | None) -> dict[Place, Buffer]:
    launches = launch_pairs(recording, recording, entry)
    trials = [
        LaunchPair(place, trial.launch, trial.launch)
        for place, trial, _ in trial_pairs(recording, recording, launches)
        if trial.launch
    ]
    pairs = [*(pair for each in launches + trials for pair in each.buffers()), *copy_pairs(recording, recording)]
    return {pair.place: pair.expected for pair in pairs}
