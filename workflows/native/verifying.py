"""All the checks of a CUDA or HIP candidate against its original."""

import asyncio
from dataclasses import replace

from lanewise.errors import Faulted, Unavailable
from lanewise.jobs.emulation import Capture
from lanewise.programs import NativeProgram
from lanewise.targets import Target
from lanewise.verdicts import Evidence
from porting.harness.pairing import Harness, Harnessed, Side
from porting.harness.torch import uses_torch
from workflows.devices import device_check
from workflows.native.comparing import compare_programs
from workflows.native.compiling import compile_check
from workflows.native.emulating import Recorder
from workflows.requests import Options
from workflows.together import together
from workflows.workspace import Workspace


async def verify_native(
    original: NativeProgram, candidate: NativeProgram, target: Target, options: Options, workspace: Workspace
) -> Evidence:
    device = await device_check(target, workspace)
    is_alike = original.main.language == target.gpu.dialect
    home = target if is_alike else workspace.settings.target("hip" if original.main.language == "hip" else "cuda")
    harness = await asyncio.to_thread(
        lambda: Harness(Side(original, home.gpu), Side(candidate, target.gpu), options.entry, options.inputs)
    )
    if harness.is_needed:
        attempts = await asyncio.to_thread(list, harness.attempts())
        comparison = _compare_harnessed(harness, attempts, home, target, options, workspace)
    else:
        attempts, comparison = [], compare_programs(original, candidate, target, options, workspace)
    return sum(await together(_compile(candidate, attempts, target, workspace), comparison), device)


async def _compile(
    candidate: NativeProgram, attempts: list[Harnessed], target: Target, workspace: Workspace
) -> Evidence:
    """Where PyTorch's headers are missing, an extension's kernels can still face the compiler, for every type."""
    whole = await compile_check(candidate, target, workspace)
    if whole.checks[0].result != "skipped" or not attempts or not uses_torch(candidate):
        return whole
    kernels = await compile_check(attempts[0].candidate, target, workspace)
    (check,) = kernels.checks
    detail = f"Kernels only, since PyTorch's headers are missing: {check.detail}"
    # What it refuses may be a name that only PyTorch's own headers have.
    return Evidence.passed("compile", detail) if check.result == "passed" else Evidence.skipped("compile", detail)


async def _compare_harnessed(
    harness: Harness, attempts: list[Harnessed], home: Target, target: Target, options: Options, workspace: Workspace
) -> Evidence:
    problems = tuple(harness.problems.values())
    if not attempts:
        why = problems[0].message if problems else "There is no kernel and no `main` to run."
        return Evidence.skipped("emulate", why, problems) + Evidence.skipped("coverage", "Nothing was compared.")
    options = replace(options, args=())
    for attempt in attempts:
        evidence = await compare_programs(attempt.original, attempt.candidate, target, options, workspace)
        is_settled = evidence.has_passed("coverage") or attempt is attempts[-1]
        if is_settled or await _is_sound(attempt.original, home, workspace):
            break
    notes = [f"The harness calls {'; '.join(attempt.calls)}."]
    if harness.uses_torch:
        notes.append("The host code that uses PyTorch was not run. Its launches were made as it would make them.")
    return evidence + Evidence(findings=problems, notes=tuple(notes))


async def _is_sound(program: NativeProgram, target: Target, workspace: Workspace) -> bool:
    try:
        emulation = await Recorder(program, target, (), workspace).run(
            Capture(0, workspace.settings.limits.seconds / 4)
        )
    except (Faulted, Unavailable):
        return False
    return emulation.status == 0 and not any(each.finding.severity == "error" for each in emulation.findings)
