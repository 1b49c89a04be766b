"""Runs a CUDA or HIP program and its candidate in the emulator, one after the other, and compares what they did.

Each runs in a process of its own, and the comparison is made here. So the expected values are not where the candidate
runs, and nothing that it prints counts.
"""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace

from analyzers.recordings.comparison import Comparison, Setting, new_faults
from analyzers.recordings.outputs import Tolerance
from analyzers.recordings.verdict import verdict
from lanewise.chips import Dialect
from lanewise.errors import CannotRun, Faulted, Unavailable
from lanewise.jobs.emulation import Capture, Instance, Recording
from lanewise.programs import NativeProgram
from lanewise.spans import Span
from lanewise.targets import Target
from lanewise.verdicts import NOTHING_COMPARED, Evidence
from porting.harness.pairing import Harness, Harnessed
from workflows.native.emulating import Recorder
from workflows.requests import Options
from workflows.workspace import Workspace

# The original plans to use this part of the time limit. The rest is for a candidate that is slower.
_BUDGET_SHARE = 0.25
_MAX_WANTED_BYTES = 512 << 20
_FILLINGS = (0, 1)


class _OriginalFaulted(Faulted):
    pass


def home_of(original: NativeProgram, target: Target, chosen: str | None, workspace: Workspace) -> Target:
    """Where an original runs: as what it is, and beside its candidate if it can."""
    dialect: Dialect = "hip" if original.main.language == "hip" else "cuda"
    return target if dialect == target.gpu.dialect and not chosen else workspace.settings.target(dialect, chosen)


async def compare_programs(
    original: NativeProgram,
    candidate: NativeProgram,
    target: Target,
    options: Options,
    workspace: Workspace,
    harness: Harness | None = None,
) -> Evidence:
    """The `emulate` and `coverage` checks. Raises `CannotRun` if `options.entry` is no kernel of the original.

    `harness` launches the overloads and instances of a kernel that the programs themselves leave idle.
    """
    home = home_of(original, target, options.original_target, workspace)

    def recorders(original: NativeProgram, candidate: NativeProgram) -> tuple[Recorder, Recorder]:
        return (
            Recorder(original, home, options.args, workspace),
            Recorder(candidate, target, options.args, workspace, original.main.path.parent),
        )

    runners = recorders(original, candidate)
    seed = options.fresh_seed()
    setting = Setting(Span(candidate.main.path), seed, options.entry, Tolerance(options.rtol, options.atol))
    capture = Capture(seed, _BUDGET_SHARE * workspace.settings.limits.seconds)
    try:
        own = await _compare(*runners, capture, setting)
        fresh = await _compare_afresh(own, *runners, capture)
        attempts = await asyncio.to_thread(_idle_namesakes, own, harness) if harness else []
        spare = await _first_sound(
            (recorders(each.original, each.candidate) for each in attempts), capture, own.setting
        )
    except _OriginalFaulted as fault:
        emulate = Evidence.skipped("emulate", f"The original did not run: {fault}", fault.findings)
    except Faulted as fault:
        emulate = Evidence.failed("emulate", str(fault), fault.findings)
    except Unavailable as error:
        emulate = Evidence.skipped("emulate", str(error))
    else:
        return await asyncio.to_thread(verdict, own, fresh, target.gpu.name, spare)
    return emulate + NOTHING_COMPARED


async def _compare(original: Recorder, candidate: Recorder, capture: Capture, setting: Setting) -> Comparison:
    try:
        expected = await original.run(capture)
    except Faulted as fault:
        raise _OriginalFaulted(*fault.findings) from None
    if setting.entry:
        setting = replace(setting, entry=_known_entry(setting.entry, expected.kernels, original.program))
    assert expected.recording
    capture = replace(capture, plan=expected.recording.plan)
    comparison = await asyncio.to_thread(Comparison, expected, await candidate.run(capture), setting)
    if not comparison.fault():
        await _settle(comparison, original, candidate, capture)
    return comparison


def _known_entry(entry: str, kernels: Sequence[Instance], program: NativeProgram) -> str:
    """A type has many spellings, so template arguments that match no instance stand for all of them."""
    for name in (entry, entry.partition("<")[0]):
        if any(each.is_named(name) for each in kernels):
            return name
    names = ", ".join(dict.fromkeys(each.signature.partition("(")[0] for each in kernels)) or "none"
    raise CannotRun(f"{program.main.path.name} has no kernel named {entry}. It has: {names}.")


def _idle_namesakes(own: Comparison, harness: Harness) -> list[Harnessed]:
    launched = {launch.kernel for launch in own.expected.launches}
    idle = sorted(each for each in own.idle()[0] if each.name in launched)
    return list(harness.attempts_at(idle)) if idle and not own.failure() else []


async def _first_sound(
    attempts: Iterable[tuple[Recorder, Recorder]], capture: Capture, setting: Setting
) -> Comparison | None:
    """A launch that is borrowed from a namesake counts only where the original is well defined on it."""
    for runners in attempts:
        try:
            comparison = await _compare(*runners, capture, setting)
        except (Faulted, Unavailable):
            return None  # The kernels are then reported as never run.
        if not comparison.original.status and not new_faults(comparison.original.findings, ()):
            return comparison
    return None


async def _settle(comparison: Comparison, original: Recorder, candidate: Recorder, capture: Capture) -> None:
    """Most ports match bit for bit. For the rest, runs again for large contents and for the original's own error."""
    if unread := await asyncio.to_thread(comparison.judged, "unread"):
        actual = await _record(candidate, capture, (pair.actual.digest for pair in unread))
        earlier = comparison.outputs.earlier
        wanted = (digest for pair in unread for digest in (pair.expected.digest, *earlier.get(pair.place, ())))
        comparison.add_contents(await _record(original, capture, wanted), actual)
    if await asyncio.to_thread(comparison.judged, "wrong"):
        try:
            comparison.add_shaken(await _record(original, replace(capture, is_shaken=True)))
        except (Faulted, Unavailable):
            return  # The original counts on its order, so that excuses nothing.


async def _record(recorder: Recorder, capture: Capture, digests: Iterable[int] = ()) -> Recording:
    emulation = await recorder.run(replace(capture, wanted=tuple(set(digests)), keep_bytes=_MAX_WANTED_BYTES))
    assert emulation.recording
    return emulation.recording


async def _compare_afresh(
    own: Comparison, original: Recorder, candidate: Recorder, capture: Capture
) -> list[Comparison]:
    """Where launches cannot be tried one by one, the whole programs run again on fresh values."""
    comparisons: list[Comparison] = []
    if not own.needs_fresh_runs or await asyncio.to_thread(lambda: bool(own.failure()) or any(own.doubts())):
        return comparisons
    for filling in _FILLINGS:
        try:
            fresh = replace(capture, filling=filling), replace(own.setting, is_fresh=True)
            comparisons.append(await _compare(original, candidate, *fresh))
        except _OriginalFaulted:
            break  # It is not defined on such values.
        if not comparisons[-1].expected.freshened:
            break
    return comparisons
