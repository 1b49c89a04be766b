"""The `emulate` and `coverage` checks that follow from a comparison."""

from collections.abc import Iterator, Sequence

from analyzers.recordings.comparison import Comparison, new_faults
from analyzers.recordings.pairs import launches_of
from lanewise.verdicts import Evidence
from lanewise.wording import counted, quoted

_MAX_QUOTED = 80
_AGREED = ("same", "close", "reordered")


def verdict(own: Comparison, fresh: Sequence[Comparison], chip: str) -> Evidence:
    """`own` is on the programs' own inputs, and `fresh` are whole runs on fresh values."""
    findings = [each for each in own.in_scope(own.candidate.findings) if each.severity != "info"]
    sound = [each for each in fresh if _counts(each, own)]
    failure = own.failure() or next(filter(None, (each.failure() for each in sound)), None)
    if failure:
        failed = Evidence.failed("emulate", failure.message, dict.fromkeys([failure, *findings]))
        return failed + Evidence.skipped("coverage", "The candidate failed.")
    if doubt := next(own.doubts(), None):
        return Evidence.skipped("emulate", doubt, findings) + Evidence.skipped("coverage", "Not all was compared.")

    decided = [each for each in sound if not any(each.doubts())]
    gaps = [
        *_kernels_not_run(own),
        *_faults_of_original(own),
        *_blind_spots(own, decided),
        *_unvaried(own, fresh, decided),
    ]
    coverage = (
        Evidence.skipped("coverage", " ".join(gaps)) if gaps else Evidence.passed("coverage", _covered(own, decided))
    )
    agreement = f"On {chip}, {_agreement(own)}.{_printed(own)}"
    return Evidence.passed("emulate", agreement, findings) + coverage + Evidence(notes=tuple(_notes(own)))


def _counts(fresh: Comparison, own: Comparison) -> bool:
    """Whether both got the same fresh values, and the original is as sound on them as on its own."""
    is_same = bool(fresh.expected.freshened) and set(fresh.expected.freshened) == set(fresh.actual.freshened)
    return is_same and bool(fresh.pairs) and not new_faults(fresh.original.findings, own.original.findings)


def _kernels_not_run(own: Comparison) -> Iterator[str]:
    never_ran = {
        kernel
        for run, recording in ((own.original, own.expected), (own.candidate, own.actual))
        for kernel in run.kernels.keys() - {launch.kernel for launch in recording.launches}
        if own.setting.entry in (None, kernel)
    }
    if never_ran:
        names = quoted(sorted(never_ran))
        yield f"{names} never ran. Pass arguments after `--` that launch it, or choose with --entry."


def _faults_of_original(own: Comparison) -> Iterator[str]:
    for fault in own.in_scope(own.original.findings):
        if fault.severity == "error":
            cause = ", perhaps because slow launches ran only in part" if own.is_sampled else ""
            yield f"The original is at fault itself ({fault.span.brief}){cause}. {fault.message}"
            return


def _blind_spots(own: Comparison, fresh: Sequence[Comparison]) -> Iterator[str]:
    """A check that zeros or unchanged buffers would have passed shows nothing."""
    caught = {each.place.kernel for each in own.launches if each.expected.printed}
    for comparison in (own, *fresh):
        for pair in comparison.judged(*_AGREED):
            if pair.place.kernel not in caught and comparison.outputs.can_fail(pair):
                caught.add(pair.place.kernel)
    launched = {each.place.kernel for each in own.launches}
    # A kernel that reads nothing may well be meant to write zeros, if another shows that the program does something.
    blind = {each.place.kernel for each in own.launches if each.expected.has_read} - caught
    if blind or (launched and not launched & caught):
        names = quoted(sorted(blind or launched))
        yield f"Zeros or unchanged buffers would have passed for {names}. Give it other inputs."
    elif not caught and not any(_kernels_not_run(own)):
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
    return f"{' and '.join(compared)} matched the original {closeness}" if compared else "it ended as the original did"


def _printed(own: Comparison) -> str:
    text = own.candidate.output.strip()
    if not text or own.candidate.output != own.original.output:
        return ""
    quote = f": {text}" if len(text) <= _MAX_QUOTED and "\n" not in text else "."
    return f" It printed the original's result{quote}"


def _covered(own: Comparison, fresh: Sequence[Comparison]) -> str:
    kernels = {launch.kernel for launch in launches_of(own.expected, own.setting.entry)}
    ran = f"{quoted(sorted(kernels))} ran" if kernels else "The program has no kernels"
    if times := len(own.trials) + len(fresh):
        ran += f", also {counted(times, 'time')} on fresh values (seed {own.setting.seed})"
    sampled = " Slow launches ran in part." if own.is_sampled else ""
    stopped = " The programs were stopped early." if own.expected.plan.stop_at_launch else ""
    return f"{ran}, and zeros or unchanged buffers would have failed.{sampled}{stopped}"


def _notes(own: Comparison) -> Iterator[str]:
    if not own.is_alike:
        yield "The programs make different launches, so only what they copy back was compared."
    for launch in {each.kernel: each for each in own.expected.launches if not each.is_whole}.values():
        grid = " x ".join(map(str, launch.grid))
        yield f"To keep to the time limit, `{launch.kernel}` ran {launch.blocks_run} of its {grid} blocks."
    if stop := own.expected.plan.stop_at_launch:
        yield f"To keep to the time limit, both programs were stopped after {stop} launches."
    elif own.original.status and not own.setting.entry:
        yield f"Both programs exit with status {own.original.status}."
    if reordered := {own.judge(pair).words for pair in own.judged("reordered")}:
        yield f"The order within {', '.join(sorted(reordered))} follows the threads', so it was not compared."
    yield from (each.finding.message for each in own.candidate.findings if each.finding.severity == "info")
    if own.candidate.output != own.original.output:
        yield "The two programs print different text. That is not compared, since it may hold timings or names."
