"""Two recorded runs of whole programs, as observations: their launches, their copies back, and how they end."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from analyzers.equivalence import correspondence
from analyzers.equivalence.buffers import REORDERED, decoded, is_close, outputs_of
from analyzers.equivalence.observations import Observation, Output
from analyzers.equivalence.text import TextComparison
from analyzers.equivalence.tolerance import Tolerance, is_floating, widened
from lanewise.chips import Gpu
from lanewise.findings import Finding
from lanewise.inputs import Variation
from lanewise.jobs.emulation import RACES, Emulation, KernelFinding, RecordedBuffer, RecordedLaunch, Recording
from lanewise.signatures import DTYPES
from lanewise.spans import Span

_POISON = b"\xff"
_MOST_EQUAL_OUTPUTS = 8
"""For each kernel. They can only show that the comparison could have failed."""


@dataclass(frozen=True)
class Terms:
    """What holds for every run of the two programs."""

    entry: str | None
    tolerance: Tolerance
    chips: tuple[Gpu, Gpu]
    is_host_the_same: bool = False
    """If so, and all buffers agree, then only the chip or the clock can make them print differently."""
    destinations: tuple[Callable[[Span], str], ...] = (lambda _: "", lambda _: "")
    """For each side, where the copy on a line lands."""


@dataclass(frozen=True)
class _Pair:
    name: str
    expected: RecordedBuffer
    actual: RecordedBuffer
    others: tuple[RecordedBuffer, ...]
    """From the original, under other schedules."""
    first: RecordedBuffer | None
    """As the first launch to write to it found it."""
    writer: RecordedLaunch | None
    """The candidate's."""


class RunPair:
    def __init__(
        self,
        original: Emulation,
        candidate: Emulation,
        terms: Terms,
        more: Mapping[int, bytes] | None = None,
        shaken: Sequence[Emulation] | None = None,
    ) -> None:
        """`more` are contents by digest, and `shaken` the original's runs under other schedules, if those were made."""
        assert original.recording and candidate.recording
        self.original, self.candidate, self.terms, self.more, self.shaken = original, candidate, terms, more, shaken
        self.expected, self.actual = original.recording, candidate.recording
        self._others = [each.recording for each in shaken or () if each.recording]
        # The original's come last, so that nothing from the candidate can stand in for them.
        self._contents = self.actual.contents | dict(more or {})
        for recording in (*self._others, self.expected):
            self._contents |= recording.contents
        self.lacking: set[int] = set()
        """The digests of contents that an observation needed, and that were too large to be kept unasked."""
        self._launches = [correspondence.launches_of(each, terms.entry) for each in (self.expected, self.actual)]

    @cached_property
    def is_alike(self) -> bool:
        """Whether launches can be compared one by one. Not so if they hand each other their results in other forms."""
        if not correspondence.is_same_structure(*self._launches):
            return False
        if self.terms.entry:
            return True
        copied = {each.serial for each in self.expected.copies}
        scratch = correspondence.passed_on(self.expected) - copied | {
            each.expected.serial for each in self._partial_results
        }
        pairs = (each for each in self._launch_pairs() if each.expected.serial in scratch)
        return all(is_close(output, self.terms.tolerance) for each in pairs for output in self._outputs(each))

    @property
    def needs_fresh_runs(self) -> bool:
        """Whether some work could not be tried on fresh values by itself."""
        tried = {trial.kernel for trial in self.expected.trials if trial.launch}
        compared = {old.kernel for _, old, _, _ in self._trial_launches(None)}
        return not self.is_alike or (self.expected.uses_libraries and not self.terms.entry) or bool(tried - compared)

    def in_scope(self, findings: Iterable[KernelFinding]) -> list[Finding]:
        entry = self.terms.entry
        names = {each.name for each in self.original.kernels if each.is_named(entry)}
        return [each.finding for each in findings if not entry or each.kernel in names]

    def whole(self, variation: Variation) -> Observation:
        """On fresh values a program's own checks mean nothing, and it may stop early."""
        is_own = variation.values is None
        plain = Observation(variation, is_measured=self.shaken is not None, has_schedules=True)
        if not is_own and not self._has_same_fresh_values():
            return replace(plain, is_void=True)
        if self.candidate.has_timed_out:
            return replace(
                plain, doubt=f"The candidate ran out of time. {self.candidate.findings[0].finding.placed_message}"
            )
        if fault := self._fault():
            return replace(plain, fault=fault)
        launches = [each for each in self._launch_pairs() if self.is_alike]
        outputs = self._all_outputs(launches + self._copy_pairs())
        if disorder := self._disorder():
            outputs = [replace(each, excuse=disorder) for each in outputs]
        effects = (_effect(*each) for each in self._numbered() if self.is_alike and not disorder)
        is_ending_compared = is_own and not self.terms.entry
        mismatch = next(filter(None, effects), "") or (self._ending() if is_ending_compared else "")
        text = next(self._text_differences(outputs), "") if is_ending_compared and not mismatch else ""
        reordered = (each.name.removesuffix(REORDERED) for each in outputs if each.name.endswith(REORDERED))
        notes = [f"The order within {name} follows the threads', so it was not compared." for name in reordered]
        doubt = next(self._doubts(is_own), "")
        # Runs under other schedules come first, since they may explain it.
        if text and self.shaken is not None and (excuse := self._text_excuse()):
            doubt, text = doubt or f"On the example, {text}, but {excuse}.", ""
        if doubt and not is_own:
            return replace(plain, is_void=True)
        printed = [_printed(old) for _, old, _ in self._numbered() if old.printed and self.is_alike]
        return replace(
            plain, outputs=(*outputs, *printed), mismatch=mismatch or text, doubt=doubt, notes=tuple(notes[:1])
        )

    def trial(self, variation: Variation, number: int) -> Observation:
        """Of the launches that ran again with the capture's trial of that number."""
        setting = ", ".join(f"{name}={value}" for name, value in variation.choices.items())
        plain = Observation(variation, setting, is_measured=self.shaken is not None, has_schedules=True)
        pairs: list[_Pair] = []
        for name, old, new, findings in self._trial_launches(number):
            if faults := self.in_scope(correspondence.new_faults(findings, self.original.findings)):
                return replace(plain, fault=replace(faults[0], severity="error"))
            if new is None:
                return replace(plain, doubt=f"The candidate ran out of time in {name}, on {variation.label}.")
            if mismatch := _effect(name, replace(old, printed=""), replace(new, printed="")):
                return replace(plain, mismatch=mismatch)
            trials = (each for other in self._others for each in other.trials)
            again = [each.launch for each in trials if (each.ordinal, each.number) == (old.ordinal, number)]
            pairs += _buffer_pairs(name, old, new, filter(None, again))
        return replace(plain, outputs=tuple(self._all_outputs(pairs)), is_void=not pairs)

    def _numbered(self) -> Iterator[tuple[str, RecordedLaunch, RecordedLaunch]]:
        counts: Counter[str] = Counter()
        for old, new in zip(*self._launches, strict=False):
            counts[old.kernel] += 1
            if correspondence.ran_same_work(old, new):
                yield f"launch {counts[old.kernel]} of `{old.kernel}`", old, new

    def _launch_pairs(self) -> Iterator[_Pair]:
        others = [{each.ordinal: each for each in other.launches} for other in self._others]
        for name, old, new in self._numbered():
            yield from _buffer_pairs(name, old, new, filter(None, (each.get(old.ordinal) for each in others)))

    def _trial_launches(
        self, number: int | None
    ) -> Iterator[tuple[str, RecordedLaunch, RecordedLaunch | None, Sequence[KernelFinding]]]:
        """Only where the original is as sound on its inputs as on its own, and the candidate had the same."""
        by_ordinal = {old.ordinal: (name, new.ordinal) for name, old, new in self._numbered() if self.is_alike}
        theirs = {(each.ordinal, each.number): each for each in self.actual.trials}
        for trial in self.expected.trials:
            name, ordinal = by_ordinal.get(trial.ordinal, ("", -1))
            other, old = theirs.get((ordinal, trial.number)), trial.launch
            if number not in (None, trial.number) or not other or not old or other.replaced != trial.replaced:
                continue
            if correspondence.new_faults(trial.findings, self.original.findings):
                continue
            new = other.launch
            if new is None or (correspondence.ran_same_work(old, new) and _had_same_inputs(old, new)):
                yield name, old, new, other.findings

    @cached_property
    def _matched_copies(self) -> list[_Pair]:
        def landing(side: int) -> correspondence.Key:
            return lambda copy: self.terms.destinations[side](copy.copied_at) if copy.copied_at else ""

        def paired(other: Recording, side: int) -> dict[int, RecordedBuffer]:
            plain: list[correspondence.Key] = [lambda copy: copy.size, lambda copy: copy.name, lambda copy: copy.digest]
            keys = [(each, each) for each in plain]
            keys.insert(1, (landing(0), landing(side)))
            return {id(old): new for old, new in correspondence.copy_pairs(self.expected.copies, other.copies, keys)}

        news, others = paired(self.actual, 1), [paired(each, 0) for each in self._others]
        writers, theirs = correspondence.first_writers(self.expected), correspondence.first_writers(self.actual)
        pairs = []
        for number, old in enumerate(() if self.terms.entry else self.expected.copies, 1):
            if new := news.get(id(old)):
                name = f"copy {number} back to the host" + f", to `{landing(0)(old)}`," * bool(landing(0)(old))
                again = tuple(filter(None, (each.get(id(old)) for each in others)))
                first, writer = writers.get(old.digest, (None, None))[1], theirs.get(new.digest, (None, None))[0]
                pairs.append(_Pair(name, old, new, again, first, writer))
        return pairs

    @cached_property
    def _partial_results(self) -> list[_Pair]:
        """Copies that the host is left to add up, and that hold other shares because the blocks are of another size."""
        if correspondence.is_same_shape(*self._launches) or not (self.original.output or self.expected.files):
            return []
        most = (
            max(math.prod(each.grid) for launches in self._launches for each in launches or ())
            if all(self._launches)
            else 0
        )
        found = []
        for pair in self._matched_copies:
            if pair.expected.digest != pair.actual.digest and (outputs := self._outputs(pair)):
                old, new = (np.sort(widened(each)) for each in (outputs[0].expected, outputs[0].actual))
                is_shared_otherwise = old.size != new.size or (old.size <= most and not np.allclose(old, new))
                if is_shared_otherwise and is_close(_summed(outputs[0]), self.terms.tolerance):
                    found.append(pair)
        return found

    def _copy_pairs(self) -> list[_Pair]:
        return [
            each
            for each in self._matched_copies
            if each.expected.size == each.actual.size or each in self._partial_results
        ]

    def _all_outputs(self, pairs: Iterable[_Pair]) -> list[Output]:
        equal: Counter[object] = Counter()
        outputs: list[Output] = []
        for pair in pairs:
            old, new, writer = pair.expected, pair.actual, pair.writer and pair.writer.instance
            # What an earlier launch left a little different has been judged there.
            if not (old.has_changed or new.has_changed):
                continue
            if old.digest == new.digest:
                if old.is_trivial or equal[writer] == _MOST_EQUAL_OUTPUTS:
                    continue
                equal[writer] += 1
            found = self._outputs(pair)
            outputs += map(_summed, found) if old.role == "" and pair in self._partial_results else found
        return outputs

    def _outputs(self, pair: _Pair) -> list[Output]:
        old, first = pair.expected, pair.first
        expected, actual = self._data(old), self._data(pair.actual)
        before = None
        if first and first.size == old.size:
            before = _POISON * old.size if first.was_blank else self._contents.get(first.digest_before or 0)
        if old.digest == pair.actual.digest and expected is None:
            # Digests stand in for contents that nobody needs to see.
            now, was = (np.array([each or 0], np.uint64) for each in (old.digest, old.digest_before))
            found = [] if self.terms.tolerance.is_the_users else [Output(pair.name, now, now, before=was)]
        elif (
            expected is None or actual is None or (before is None and expected != actual and _is_fetchable(first, old))
        ):
            wanted = (
                old.digest,
                pair.actual.digest,
                *(each.digest for each in pair.others),
                first and first.digest_before,
            )
            self.lacking |= {each for each in wanted if each and each not in self._contents}
            return []
        else:
            others = [data for each in pair.others if (data := self._data(each)) is not None]
            found = outputs_of(pair.name, old, expected, actual, before, others)
        instance = pair.writer and pair.writer.instance
        return [replace(each, writer=instance.name, span=instance.span) for each in found] if instance else found

    def _data(self, buffer: RecordedBuffer) -> bytes | None:
        data = _POISON * buffer.size if buffer.is_blank else self._contents.get(buffer.digest)
        return data if data is not None and len(data) == buffer.size else None

    def _has_same_fresh_values(self) -> bool:
        return bool(self.expected.freshened) and set(self.expected.freshened) == set(self.actual.freshened)

    def _fault(self) -> Finding | None:
        """What the emulator found in the candidate and not in the original."""
        found = correspondence.new_faults(self.candidate.findings, self.original.findings)
        if correspondence.is_cut_short(self.expected):
            # Blocks that were left out leave gaps in later inputs, on which both may go wrong in their own ways.
            broken = {each.kernel for each in self.original.findings if each.finding.severity == "error"}
            found = [each for each in found if each.kernel not in broken]
        return next(iter(self.in_scope(found)), None)

    def _disorder(self) -> str:
        """Why a difference may be no fault of the candidate's, where other schedules would not show that."""
        if self.expected.is_threaded:
            return "host threads make the launches in no fixed order"
        races = (each for each in self.in_scope(self.original.findings) if each.code in RACES)
        race = next(races, None) if correspondence.is_cut_short(self.expected) else None
        return f"the original has a race ({race.span.brief})" if race else ""

    @property
    def _has_same_launches(self) -> bool:
        return correspondence.is_same_structure(*self._launches) and correspondence.is_same_shape(*self._launches)

    def _unmatched_copies(self) -> int:
        return 0 if self.terms.entry else len(self.expected.copies) - len(self._copy_pairs())

    @property
    def _is_cut_apart(self) -> bool:
        """Whether the two were cut short in different places."""
        return correspondence.is_cut_short(self.expected) and not self._has_same_launches

    def _ending(self) -> str:
        if self._is_cut_apart:
            return ""
        if self.candidate.status != self.original.status:
            return (
                f"the candidate exits with status {self.candidate.status}, and the original with {self.original.status}"
            )
        old, new = (sum(copy.size for copy in each.copies) for each in (self.expected, self.actual))
        # A host thread that the program does not wait for may or may not get to its last copy.
        if (
            self._unmatched_copies()
            and new < old
            and (not new or (self._has_same_launches and not self.expected.is_threaded))
        ):
            return f"the candidate copies back {new:,} bytes, and the original {old:,}"
        if old_names := sorted(self.expected.files.keys() ^ self.actual.files.keys()):
            return (
                f"only the {'original' if old_names[0] in self.expected.files else 'candidate'} writes {old_names[0]}"
            )
        return ""

    def _text_excuse(self) -> str:
        if self.expected.is_threaded:
            return "host threads print in no fixed order"
        return "slow launches ran only in part" * correspondence.is_cut_short(self.expected)

    def _text_differences(self, outputs: list[Output]) -> Iterator[str]:
        if self._is_cut_apart or (self.terms.is_host_the_same and not self._unmatched_copies()):
            return
        floats = [each for each in outputs if is_floating(each.expected)]
        narrowest = min(
            (each.expected.dtype for each in floats), key=lambda each: each.itemsize, default=np.dtype("f4")
        )
        is_inexact = any(each.expected is not each.actual for each in floats)
        texts = TextComparison(self.terms.chips, self.terms.tolerance, narrowest.name, is_inexact)
        runs = self.original, self.candidate, *(self.shaken or ())
        old, new, *others = (_host_text(each, is_sorted=self.expected.is_threaded) for each in runs)
        if words := texts.difference(old, new, others):
            yield f"the candidate prints {words}"
        for name, data in self.expected.files.items():
            theirs, again = self.actual.files[name], [each.files.get(name, b"") for each in self._others]
            if b"\0" not in data:
                old, new, *others = (each.decode(errors="replace") for each in (data, theirs, *again))
                if words := texts.difference(old, new, others):
                    yield f"the candidate writes to {name} {words}"
            elif (
                data != theirs
                and all(each == data for each in again)
                and not _is_rounded(data, theirs, narrowest.name, is_inexact)
            ):
                yield f"the candidate writes other bytes to {name}"

    def _doubts(self, is_own: bool) -> Iterator[str]:
        entry = self.terms.entry
        if not self.is_alike and entry:
            yield f"The two programs do not launch `{entry}` as often, or on buffers of the same sizes."
        is_same_work = self.is_alike and len(list(self._numbered())) == len(self._launches[0])
        if correspondence.is_cut_short(self.expected) and not is_same_work:
            yield "The programs are too slow to emulate whole, and their launches differ. Give them less work."
        if self._unmatched_copies() and (is_own or not self._copy_pairs()):
            yield "The two programs copy back buffers of other sizes, so those cannot be compared."
        if self.lacking:
            yield "Some of their buffers differ, and are too large to compare by value."


def _is_fetchable(first: RecordedBuffer | None, written: RecordedBuffer) -> bool:
    """Whether what a buffer held at first could be had, to tell the values that were written from the rest."""
    return bool(first and first.digest_before and first.size == written.size)


def _buffer_pairs(
    launch: str, old: RecordedLaunch, new: RecordedLaunch, others: Iterable[RecordedLaunch]
) -> Iterator[_Pair]:
    theirs, *again = ({each.role: each for each in side.buffers} for side in (new, *others))
    for buffer in old.buffers:
        if buffer.role in theirs:
            name = f"{f'`{buffer.name}`' if buffer.name else 'a buffer'} after {launch}"
            alike = tuple(filter(None, (each.get(buffer.role) for each in again)))
            yield _Pair(name, buffer, theirs[buffer.role], alike, buffer, new)


def _had_same_inputs(old: RecordedLaunch, new: RecordedLaunch) -> bool:
    return all(each.expected.digest_before == each.actual.digest_before for each in _buffer_pairs("", old, new, ()))


def _effect(launch: str, old: RecordedLaunch, new: RecordedLaunch) -> str:
    """A difference in what they print, or in which of the buffers that no parameter names they change."""
    for who, own, other in (("original", old, new), ("candidate", new, old)):
        roles = {each.role for each in other.buffers}
        for buffer in (each for each in own.buffers if each.role not in roles):
            return f"only the {who} changes {f'`{buffer.name}`' if buffer.name else 'one of the buffers'} in {launch}"
    words = correspondence.printed_difference(old.printed, new.printed)
    return words and f"in {launch} {words}"


def _printed(launch: RecordedLaunch) -> Output:
    """It was compared as text. This says that the kernel gave something that could have differed."""
    text = decoded(launch.printed.encode(), "u8")
    return Output(f"what `{launch.kernel}` prints", text, text, before=np.zeros_like(text), writer=launch.kernel)


def _summed(output: Output) -> Output:
    old, new = widened(output.expected), widened(output.actual)
    precision = output.expected.dtype.name if is_floating(output.expected) else ""
    rounding = Tolerance().relative(output) * np.abs(old).sum() * bool(precision)
    name = f"the sum of {output.name}"
    return Output(name, old.sum(keepdims=True), new.sum(keepdims=True), np.array([rounding]), np.zeros(1), precision)


def _host_text(emulation: Emulation, *, is_sorted: bool) -> str:
    """Without what its kernels print, which comes in no fixed order."""
    assert emulation.recording
    of_kernels = {line for launch in emulation.recording.launches for line in launch.printed.splitlines()}
    lines = [line for line in emulation.output.splitlines() if line not in of_kernels]
    return "\n".join(sorted(lines) if is_sorted else lines)


def _is_rounded(expected: bytes, actual: bytes, dtype: str, is_inexact: bool) -> bool:
    element = next(short for short, name in DTYPES.items() if name == dtype)
    old, new = (decoded(each, element) for each in (expected, actual))  # type: ignore[arg-type]
    return is_inexact and is_close(Output("", old, new), Tolerance())
