"""The `emulate` and `coverage` checks that follow from two captured runs."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from analyzers.recordings import pairs
from analyzers.recordings.outputs import Judgement, Outputs
from analyzers.recordings.pairs import LaunchPair, Pair, Place
from analyzers.recordings.values import Tolerance
from lanewise.findings import Finding
from lanewise.jobs.emulation import Emulation, KernelFinding, Recording
from lanewise.spans import Span
from lanewise.verdicts import Evidence

_MAX_QUOTED = 80


@dataclass(frozen=True)
class Setting:
    chip: str
    """The candidate's."""
    main: Span
    seed: int
    entry: str | None
    tolerance: Tolerance


class Comparison:
    def __init__(self, original: Emulation, candidate: Emulation, setting: Setting) -> None:
        assert original.recording and candidate.recording
        self.original, self.candidate, self.setting = original, candidate, setting
        self._expected, self._actual = original.recording, candidate.recording
        self._outputs = Outputs(setting.tolerance)
        self._own_contents: dict[int, bytes] = {}
        self.add_contents(self._expected, self._actual)

        self._is_alike = pairs.is_same_structure(self._expected, self._actual, setting.entry)
        self._launches = pairs.launch_pairs(self._expected, self._actual, setting.entry) if self._is_alike else []
        self._trial_faults: list[KernelFinding] = []
        self._trials = list(self._comparable_trials())
        self._copies = [] if setting.entry else pairs.copy_pairs(self._expected, self._actual)
        comparable = [each for each in self._launches if pairs.ran_same_work(each)] + self._trials
        self._pairs = [pair for each in comparable for pair in each.buffers()] + self._copies
        self._judged: dict[Place, Judgement] = {}

    # What would settle the comparison. The caller runs the programs again for it.

    def add_contents(self, original: Recording, candidate: Recording | None = None) -> None:
        self._own_contents |= original.contents
        self._outputs.contents |= (candidate.contents if candidate else {}) | self._own_contents
        self._judged = {}

    def add_shaken(self, shaken: Recording) -> None:
        if pairs.is_same_structure(self._expected, shaken, self.setting.entry) and not self._is_sampled:
            self._outputs.shaken = pairs.buffers_by_place(shaken, self.setting.entry)
        self.add_contents(shaken)

    def unread(self) -> list[Pair]:
        return [] if self._fault() else [pair for pair in self._pairs if self._judge(pair).result == "unread"]

    def wrong(self) -> list[Pair]:
        return [] if self._fault() else [pair for pair in self._pairs if self._judge(pair).result == "wrong"]

    def _judge(self, pair: Pair) -> Judgement:
        if pair.place not in self._judged:
            self._judged[pair.place] = self._outputs.judge(pair)
        return self._judged[pair.place]

    @property
    def _is_sampled(self) -> bool:
        return any(not launch.is_whole for launch in self._expected.launches)

    def _comparable_trials(self) -> Iterator[LaunchPair]:
        """Fresh values count only where the original is as sound on them as on its own."""
        for place, expected, actual in pairs.trial_pairs(self._expected, self._actual, self._launches):
            if expected.launch is None or _new_faults(expected.findings, self.original.findings):
                continue
            pair = LaunchPair(place, expected.launch, actual.launch) if actual.launch else None
            if pair is None or pairs.had_same_inputs(pair):
                self._trial_faults += _new_faults(actual.findings, self.original.findings)
                if pair and pairs.ran_same_work(pair):
                    yield pair

    # The verdict

    def evidence(self) -> Evidence:
        findings = self._in_scope(self.candidate.findings)
        failure = self._fault() or self._wrong_output() or self._wrong_ending()
        if failure:
            not_reached = Evidence.skipped("coverage", "The candidate failed.")
            return Evidence.failed("emulate", failure.message, dict.fromkeys([failure, *findings])) + not_reached
        if doubt := next(self._doubts(), None):
            return Evidence.skipped("emulate", doubt, findings) + Evidence.skipped("coverage", "Not all was compared.")
        gaps = list(self._gaps())
        coverage = (
            Evidence.skipped("coverage", " ".join(gaps)) if gaps else Evidence.passed("coverage", self._covered())
        )
        notes = Evidence(notes=tuple(self._notes()))
        return Evidence.passed("emulate", self._agreement(), findings) + coverage + notes

    def _in_scope(self, findings: Iterable[KernelFinding]) -> list[Finding]:
        return [each.finding for each in findings if self.setting.entry in (None, each.kernel)]

    def _finding(self, kernel: str, message: str, code: str = "wrong-result") -> Finding:
        span = self.candidate.kernels.get(kernel, self.setting.main)
        return Finding(span, code, "error", "emulator", message)

    def _fault(self) -> Finding | None:
        if faults := self._in_scope(_new_faults(self.candidate.findings, self.original.findings)):
            return faults[0]
        for fault in self._in_scope(self._trial_faults):
            message = f"{fault.message} That was on fresh values: repeat it with --seed {self.setting.seed}."
            return Finding(fault.span, fault.code, "error", "emulator", message)
        return None

    def _wrong_output(self) -> Finding | None:
        # Programs that divide their work otherwise may hand the host other partial results.
        wrong = [pair for pair in self.wrong() if self._has_same_launches or pair.expected.size == pair.actual.size]
        if wrong:
            pair = wrong[0]
            repeat = f"Repeat it with --seed {self.setting.seed}."
            return self._finding(pair.place.kernel, f"In {pair.place}, {self._judge(pair).words}. {repeat}")
        for each in self._launches + self._trials:
            missed, extra = each.unmatched()
            if (missed or extra) and pairs.ran_same_work(each):
                name = (missed or extra)[0].name or "a buffer"
                who = (
                    "the original changes `{}` and the candidate does not"
                    if missed
                    else "only the candidate changes `{}`"
                )
                return self._finding(each.place.kernel, f"In {each.place}, {who.format(name)}.")
            if each.expected.printed != each.actual.printed and each.place.trial is None:
                return self._finding(each.place.kernel, f"In {each.place}, {_printed_difference(each)}.")
        return None

    @property
    def _has_same_launches(self) -> bool:
        expected, actual = (
            [(each.kernel, each.grid, each.block) for each in run.launches] for run in (self._expected, self._actual)
        )
        return expected == actual

    def _wrong_ending(self) -> Finding | None:
        if self.setting.entry or (self._expected.plan.stop_at_launch and not self._is_alike):
            return None
        if self.candidate.status != self.original.status and (self._has_same_launches or not self._is_sampled):
            statuses = f"status {self.candidate.status}, and the original with {self.original.status}"
            return self._finding("", f"The candidate exits with {statuses}.")
        expected, actual = len(self._expected.copies), len(self._actual.copies)
        if expected != actual and (self._has_same_launches or not actual):
            return self._finding("", f"The candidate copies back {actual} buffers, and the original {expected}.")
        return None

    def _doubts(self) -> Iterator[str]:
        """Why the two could not be compared in full, although nothing was seen to be wrong."""
        if not self._is_alike and self.setting.entry:
            yield f"The two programs do not launch `{self.setting.entry}` as often, or on buffers of the same sizes."
        is_cut_short = self._is_sampled or self._expected.plan.stop_at_launch
        if is_cut_short and not (self._is_alike and all(map(pairs.ran_same_work, self._launches))):
            yield "The programs are too slow to emulate whole, and their launches differ. Give them less work."
        if not self.setting.entry and [each.size for each in self._expected.copies] != [
            each.size for each in self._actual.copies
        ]:
            yield "The two programs make other launches and copy back other buffers, so nothing can be compared."
        for pair in self._pairs:
            judgement = self._judge(pair)
            if judgement.result in ("undecided", "unread") and pair.place.trial is None:
                yield f"In {pair.place}, {judgement.words}."

    def _gaps(self) -> Iterator[str]:
        entry = self.setting.entry
        never_ran = {
            kernel
            for run, recording in ((self.original, self._expected), (self.candidate, self._actual))
            for kernel in run.kernels.keys() - {launch.kernel for launch in recording.launches}
            if entry in (None, kernel)
        }
        if never_ran:
            yield f"{_listed(never_ran)} never ran. Pass arguments after `--` that launch it, or choose with --entry."
        for fault in self._in_scope(self.original.findings):
            if fault.severity == "error":
                yield f"The original is at fault itself ({fault.span.path.name}:{fault.span.line}). {fault.message}"
                break
        agreed = [pair for pair in self._pairs if self._judge(pair).result in ("same", "close", "reordered")]
        has_printed = {each.place.kernel for each in self._launches if each.expected.printed}
        caught = set(has_printed)
        for pair in agreed:
            if pair.place.kernel not in caught and self._outputs.can_fail(pair):
                caught.add(pair.place.kernel)
        # A kernel that reads nothing may well be meant to write zeros, or nothing.
        blind = {each.place.kernel for each in self._launches if each.expected.has_read} - caught
        if blind or not (caught - {""} if self._launches else caught):
            subject = _listed(blind or {each.place.kernel for each in self._launches}) or "the program"
            if subject != "the program" or not never_ran:
                yield f"Zeros or unchanged buffers would have passed for {subject}. Give it inputs that show its work."
        elif not self._is_alike and all(self._outputs.is_constant(pair) for pair in agreed):
            yield "Every value that is copied back is the same, so a wrong index would have passed. Vary the inputs."

    def _agreement(self) -> str:
        compared = [_counted(len(self._launches), "launch", "launches")] if self._launches else []
        compared += [_counted(len(self._copies), "copy back", "copies back")] if self._copies else []
        close = [judgement for pair in self._pairs if (judgement := self._judge(pair)).result == "close"]
        worst = max(close, key=lambda judgement: judgement.error, default=None)
        closeness = f"within {worst.words} (the largest error is {worst.error:.1e})" if worst else "exactly"
        what = (
            f"{' and '.join(compared)} matched the original {closeness}" if compared else "it ended as the original did"
        )
        return f"On {self.setting.chip}, {what}.{self._printed()}"

    def _printed(self) -> str:
        text = self.candidate.output.strip()
        if not text or self.candidate.output != self.original.output:
            return ""
        quote = f": {text}" if len(text) <= _MAX_QUOTED and "\n" not in text else "."
        return f" It printed the original's result{quote}"

    def _covered(self) -> str:
        kernels = {launch.kernel for launch in pairs.launches_of(self._expected, self.setting.entry)}
        ran = f"{_listed(kernels)} ran" if kernels else "The program has no kernels"
        fresh = f", also {_counted(len(self._trials), 'time', 'times')} on fresh values (seed {self.setting.seed})"
        sampled = " Slow launches ran in part." if self._is_sampled else ""
        return f"{ran}{fresh if self._trials else ''}, and zeros or unchanged buffers would have failed.{sampled}"

    def _notes(self) -> Iterator[str]:
        if not self._is_alike:
            yield "The programs make different launches, so only what they copy back was compared, on their own inputs."
        for launch in {each.kernel: each for each in self._expected.launches if not each.is_whole}.values():
            grid = " x ".join(map(str, launch.grid))
            yield f"To keep to the time limit, `{launch.kernel}` ran {launch.blocks_run} of its {grid} blocks."
        if stop := self._expected.plan.stop_at_launch:
            yield f"To keep to the time limit, both programs were stopped after {stop} launches."
        elif self.original.status and not self.setting.entry:
            yield f"Both programs exit with status {self.original.status}."
        if reordered := {each.words for pair in self._pairs if (each := self._judge(pair)).result == "reordered"}:
            yield f"The order within {', '.join(sorted(reordered))} follows the threads', so it was not compared."
        if self.candidate.spot_checked:
            yield f"Only some blocks of {_listed(self.candidate.spot_checked)} were watched for overruns and races."
        if self.candidate.output != self.original.output:
            yield "The two programs print different text. That is not compared, since it may hold timings or names."


def _new_faults(findings: Iterable[KernelFinding], known: Iterable[KernelFinding]) -> list[KernelFinding]:
    """Those of a kind of which there are more than the original has, errors first."""
    faults = [each for each in findings if each.finding.severity in ("error", "warning")]
    more = Counter(each.finding.code for each in faults) - Counter(each.finding.code for each in known)
    return sorted((each for each in faults if each.finding.code in more), key=lambda each: each.finding.severity)


def _printed_difference(pair: LaunchPair) -> str:
    expected, actual = (Counter(launch.printed.splitlines()) for launch in (pair.expected, pair.actual))
    if extra := actual - expected:
        return f"the candidate prints {next(iter(extra))!r}, and the original does not"
    return f"the original prints {next(iter(expected - actual), '')!r}, and the candidate does not"


def _listed(kernels: Iterable[str]) -> str:
    return ", ".join(f"`{kernel}`" for kernel in sorted(kernels))


def _counted(count: int, one: str, several: str) -> str:
    return f"{count} {one if count == 1 else several}"
