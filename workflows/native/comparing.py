"""Runs a CUDA or HIP program and its candidate in the emulator, one after the other, and compares what they did.

Each runs in a process of its own, and the comparison is made here. So the expected values are not where the candidate
runs, and nothing that it prints counts.
"""

import asyncio
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from lanewise.chips import Dialect
from lanewise.errors import CannotRun, Faulted, Unavailable
from lanewise.jobs.emulation import Buffer, Capture, Emulation, Recording
from lanewise.programs import NativeProgram
from lanewise.spans import Span
from lanewise.targets import Target
from lanewise.verdicts import Evidence
from workflows.native.emulating import capture_run
from workflows.requests import Options
from workflows.workspace import Workspace

if TYPE_CHECKING:
    from analyzers.recordings.verdict import Comparison

# The original plans to use this part of the time limit. The rest is for a candidate that is slower.
_BUDGET_SHARE = 0.25
_MAX_WANTED_BYTES = 512 << 20


@dataclass(frozen=True)
class _Runner:
    program: NativeProgram
    target: Target
    options: Options
    workspace: Workspace

    async def run(self, capture: Capture) -> Emulation:
        return await capture_run(self.program, self.target, self.options.args, capture, self.workspace)

    async def record(self, capture: Capture, wanted: Iterable[Buffer] = ()) -> Recording:
        digests = tuple({buffer.digest for buffer in wanted})
        emulation = await self.run(replace(capture, wanted=digests, keep_bytes=_MAX_WANTED_BYTES))
        assert emulation.recording
        return emulation.recording


async def compare_programs(
    original: NativeProgram, candidate: NativeProgram, target: Target, options: Options, workspace: Workspace
) -> Evidence:
    """The `emulate` and `coverage` checks."""
    dialect: Dialect = "hip" if original.main.language == "hip" else "cuda"
    home = target if dialect == target.gpu.dialect else workspace.settings.target(dialect)
    first, second = _Runner(original, home, options, workspace), _Runner(candidate, target, options, workspace)
    seed = secrets.randbelow(10**6) if options.seed is None else options.seed
    capture = Capture(seed, _BUDGET_SHARE * workspace.settings.limits.seconds)

    try:
        expected = await first.run(capture)
    except Faulted as fault:
        return _without_coverage(Evidence.skipped("emulate", f"The original did not run: {fault}", fault.findings))
    except Unavailable as error:
        return _without_coverage(Evidence.skipped("emulate", str(error)))
    if options.entry and options.entry not in expected.kernels:
        kernels = ", ".join(expected.kernels) or "none"
        raise CannotRun(f"{original.main.path.name} has no kernel named {options.entry}. It has: {kernels}.")
    assert expected.recording
    capture = replace(capture, plan=expected.recording.plan)

    try:
        actual = await second.run(capture)
        comparison = await asyncio.to_thread(_compare, expected, actual, second, seed)
        await _settle(comparison, first, second, capture)
    except Faulted as fault:
        return _without_coverage(Evidence.failed("emulate", str(fault), fault.findings))
    except Unavailable as error:
        return _without_coverage(Evidence.skipped("emulate", str(error)))
    return await asyncio.to_thread(comparison.evidence)


def _without_coverage(evidence: Evidence) -> Evidence:
    return evidence + Evidence.skipped("coverage", "Nothing was compared.")


def _compare(expected: Emulation, actual: Emulation, candidate: _Runner, seed: int) -> "Comparison":
    # These bring NumPy, which an idle server should not hold.
    from analyzers.recordings.values import Tolerance
    from analyzers.recordings.verdict import Comparison, Setting

    options, main = candidate.options, Span(candidate.program.main.path)
    tolerance = Tolerance(options.rtol, options.atol)
    return Comparison(expected, actual, Setting(candidate.target.gpu.name, main, seed, options.entry, tolerance))


async def _settle(comparison: "Comparison", original: _Runner, candidate: _Runner, capture: Capture) -> None:
    """Most ports match bit for bit. For the rest, runs again for large contents and for the original's own error."""
    if unread := await asyncio.to_thread(comparison.unread):
        actual = await candidate.record(capture, (pair.actual for pair in unread))
        comparison.add_contents(await original.record(capture, (pair.expected for pair in unread)), actual)
    if await asyncio.to_thread(comparison.wrong):
        try:
            comparison.add_shaken(await original.record(replace(capture, is_shaken=True)))
        except (Faulted, Unavailable):
            return  # The original counts on its order, so that excuses nothing.
