"""The `emulate` and `coverage` checks that follow from a comparison."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from analyzers.recordings.comparison import Comparison, new_faults
from analyzers.recordings.pairs import launches_of
from lanewise.jobs.emulation import Instance
from lanewise.verdicts import CANDIDATE_FAILED, Evidence
from lanewise.wording import counted, quoted

_MAX_QUOTED = 80
_AGREED = ("same", "close", "reordered")


def verdict(own: Comparison, fresh: Sequence[Comparison], chip: str, spare: Comparison | None = None) -> Evidence:
    """`own` is on the programs' own inputs, and `fresh` are whole runs on fresh values.

    `spare` is a harness's run of kernels that `own` left idle.
    """
    findings = [each for each in own.in_scope(own.candidate.findings) if each.severity != "info"]
    sound = [each for each in fresh if _counts(each, own)]
    failure = own.failure() or next(filter(None, (each.failure() for each in (*sound, spare) if each)), None)
    if failure:
        failed = Evidence.failed("emulate", failure.message, dict.fromkeys([failure, *findings]))
        return failed + CANDIDATE_FAILED
    if doubt := next(own.doubts(), None):
        return Evidence.skipped("emulate", doubt, findings) + Evidence.skipped("coverage", "Not all was compared.")

    decided = [each for each in sound if not any(each.doubts())]
    if spare and any([*spare.doubts(), *_blind_spots(spare, ()), *spare.unfinished_trials]):
        spare = None
    gaps = [
        *_kernels_not_run(own, spare),
        *_faults_of_original(own),
        *_blind_spots(own, decided),
        *_unvaried(own, fresh, decided),
    ]
    coverage = (
        Evidence.skipped("coverage", " ".join(gaps))
        if gaps
        else Evidence.passed("coverage", _covered(own, decided, spare))
    )
    agreement = f"On {chip}, {_agreement(own)}.{_printed(own)}"
    return Evidence.passed("emulate", agreement, findings) + coverage + Evidence(notes=tuple(_notes(own)))


def _counts(fresh: Comparison, own: Comparison) -> bool:
    """Whether both got the same fresh values, and the original is as sound on them as on its own."""
    is_same = bool(fresh.expected.freshened) and set(fresh.expected.freshened) == set(fresh.actual.freshened)
    return is_same and bool(fresh.pairs) and not new_faults(fresh.original.findings, own.original.findings)


def _named(kernels: Iterable[Instance], own: Comparison) -> str:
    """By their plain names, where those tell them apart."""
    counts = Counter(each.name for each in own.original.kernels) | Counter(each.name for each in own.candidate.kernels)
    return quoted(sorted({each.signature if counts[each.name] > 1 else each.name for each in kernels}))


def _kernels_not_run(own: Comparison, spare: Comparison | None) -> Iterator[str]:
    original, candidate = own.idle()
    if spare:
        original -= {launch.instance for launch in spare.expected.launches}
        candidate -= {launch.instance for launch in spare.actual.launches}
    if never_ran := original | candidate:
        yield f"{_named(never_ran, own)} never ran. Pass arguments after `--` that launch it, or choose with --entry."


def _faults_of_original(own: Comparison) -> Iterator[str]:
    for fault in own.in_scope(own.original.findings):
        if fault.severity == "error":
            cause = ", perhaps because slow launches ran only in part" if own.is_sampled else ""
            yield f"The original is at fault itself ({fault.span.brief}){cause}. {fault.message}"
            return


def _blind_spots(own: Comparison, fresh: Sequence[Comparison]) -> Iterator[str]:
    """A check that zeros or unchanged buffers would have passed shows nothing."""
    caught: set[Instance | None] = {each.expected.instance for each in own.launches if each.expected.printed}
    for comparison in (own, *fresh):
        for pair in comparison.judged(*_AGREED):
            launch = comparison.launch_at(pair.place)
            writer = launch.expected.instance if launch else None
            if writer not in caught and comparison.outputs.can_fail(pair):
                caught.add(writer)
    launched = {each.expected.instance for each in own.launches}
    # A kernel that reads nothing may well be meant to write zeros, if another shows that the program does something.
    blind = {each.expected.instance for each in own.launches if each.expected.has_read} - caught
    if blind or (launched and not launched & caught):
        names = _named(blind or launched, own)
        yield f"Zeros or unchanged buffers would have passed for {names}. Give it other inputs."
    elif not caught and not any(own.idle()):
        yield "The program copies back nothing but zeros, if anything, so any candidate would have passed."


def _unvaried(own: Comparison, fresh: Sequence[Comparison], decided: Sequence[Comparison]) -> Iterator[str]:
    for place in own.unfinished_trials[:1]:
        yield f"The candidate did not finish {place}, and the original did (--seed {own.setting.seed})."
    if not own.needs_fresh_runs or decided:
        return
    if any(each.expected.freshened for each in fresh):
        yield "The two could not be compared on fresh values, so a candidate that fits only these inputs would pass."
    elif all(own.outputs.is_constant(pair) for pair in own.judged(*_AGREED)) and own.pairs:
        yield "Every value that is copied back is the same, so a wrong index would have passed. Vary the inputs."


def _agreement(own: Comparison) -> str:
    compared = [counted(len(own.launches), "launch", "launches")] if own.launches else []
    compared += [counted(len(own.copies), "copy back", "copies back")] if own.copies else []
    worst = max(map(own.judge, own.judged("close")), key=lambda judgement: judgement.error, default=None)
    closeness = f"within {worst.words} (the largest error is {worst.error:.1e})" if worst else "exactly"
    closeness += ", but for the order of some values" if own.judged("reordered") else ""
    return f"{' and '.join(compared)} matched the original {closeness}" if compared else "it ended as the original did"


def _printed(own: Comparison) -> str:
    text = own.candidate.output.strip()
    if not text or own.candidate.output != own.original.output:
        return ""
    quote = f": {text}" if len(text) <= _MAX_QUOTED and "\n" not in text else "."
    return f" It printed the original's result{quote}"


def _covered(own: Comparison, fresh: Sequence[Comparison], spare: Comparison | None) -> str:
    kernels = {launch.instance for launch in launches_of(own.expected, own.setting.entry)}
    ran = f"{_named(kernels, own)} ran" if kernels else "The program has no kernels"
    if times := len(own.trials) + len(fresh):
        ran += f", also {counted(times, 'time')} on fresh values (seed {own.setting.seed})"
    sampled = " Slow launches ran in part." if own.is_sampled else ""
    stopped = " The programs were stopped early." if own.expected.plan.stop_at_launch else ""
    harnessed = {launch.instance for launch in spare.expected.launches} if spare else set()
    also = f" A harness also ran {_named(harnessed, own)}, which the program did not launch." if harnessed else ""
    return f"{ran}, and zeros or unchanged buffers would have failed.{also}{sampled}{stopped}"


def _notes(own: Comparison) -> Iterator[str]:
    if not own.is_alike:
        yield "The programs make different launches, so only what they copy back was compared."
    for launch in {each.kernel: each for each in own.expected.launches if not each.is_whole}.values():
        grid = " x ".join(map(str, launch.grid))
        yield f"To keep to the time limit, `{launch.kernel}` ran {launch.blocks_run} of its {grid} blocks."
    if stop := own.expected.plan.stop_at_launch:
        yield f"To keep to the time limit, both programs were stopped after {stop} launches."
    elif own.original.status and own.original.status == own.candidate.status and not own.setting.entry:
        yield f"Both programs exit with status {own.original.status}."
    if reordered := {own.judge(pair).words for pair in own.judged("reordered")}:
        yield f"The order within {', '.join(sorted(reordered))} follows the threads', so it was not compared."
    yield from (each.finding.message for each in own.candidate.findings if each.finding.severity == "info")
    if own.candidate.output != own.original.output:
        yield "The two programs print different text. That is not compared, since it may hold timings or names."
