"""All the checks of a CUDA or HIP candidate against its original."""

import asyncio
from dataclasses import replace

from analyzers.cuda.platforms import open_switches
from lanewise.errors import Faulted, Unavailable
from lanewise.jobs.emulation import Capture
from lanewise.programs import NativeProgram
from lanewise.targets import Target
from lanewise.verdicts import Evidence, not_compared
from porting.harness.pairing import Harness, Harnessed, Side
from porting.harness.torch import uses_torch
from workflows.devices import NOT_WORTH_A_DEVICE, find_device, without_device
from workflows.native.amd_builds import as_pytorch_builds, with_switches, without_switches
from workflows.native.comparing import compare_programs, home_of
from workflows.native.compiling import compile_check
from workflows.native.emulating import Recorder
from workflows.native.on_device import DeviceCheck, Site
from workflows.requests import Options
from workflows.together import alongside
from workflows.workspace import Workspace


async def verify_native(
    original: NativeProgram, candidate: NativeProgram, target: Target, options: Options, workspace: Workspace
) -> Evidence:
    """Where nothing says whether HIP is built with a switch such as `USE_ROCM`, it must be right both ways."""
    if target.gpu.dialect != "hip":
        return await _verify_build(original, candidate, target, options, workspace)
    is_hip = original.main.language == "hip"
    original, candidate = (
        as_pytorch_builds(original) if is_hip else without_switches(original),
        as_pytorch_builds(candidate),
    )
    plain = await _verify_build(original, candidate, target, options, workspace)
    if plain.status == "failed" or not (switches := open_switches(candidate)):
        return plain
    original = with_switches(original, switches) if is_hip else original
    switched = await _verify_build(original, with_switches(candidate, switches), target, options, workspace)
    return _worse_of(plain, switched, " ".join(f"-D{name}" for name in switches))


def _worse_of(plain: Evidence, switched: Evidence, macros: str) -> Evidence:
    checks = tuple(
        replace(other, detail=f"With {macros}: {other.detail}") if other.merit < own.merit else own
        for own, other in zip(plain.checks, switched.checks, strict=True)
    )
    note = f"It tests for {macros}, so it was checked with and without. If its build has that, add it to `build.flags`."
    return replace(plain, checks=checks) + Evidence(findings=switched.findings, notes=(note,))


async def _verify_build(
    original: NativeProgram, candidate: NativeProgram, target: Target, options: Options, workspace: Workspace
) -> Evidence:
    device = await find_device(target, workspace)
    options = replace(options, seed=options.fresh_seed())
    home = home_of(original, target, options.original_target, workspace)
    harness = await asyncio.to_thread(
        lambda: Harness(Side(original, home.gpu), Side(candidate, target.gpu), options.entry, options.inputs)
    )
    if harness.is_needed:
        attempts, options = await asyncio.to_thread(list, harness.attempts()), replace(options, args=())
    else:
        attempts = [Harnessed(original, candidate, ())]
    async with alongside(_compile(candidate, attempts, target, workspace)) as compiling:
        evidence, compared = await _compare(harness, attempts, home, target, options, workspace)
        evidence += await compiling
    if device is None:
        return evidence + without_device(target)
    if evidence.status == "failed" or compared is None:
        return evidence + NOT_WORTH_A_DEVICE
    sites = Site(compared.original, home, await find_device(home, workspace)), Site(compared.candidate, target, device)
    on_device = await DeviceCheck(*sites, options, options.fresh_seed(), workspace).evidence()
    # The emulator's trials are the harder test, so the device's coverage counts only where they could not be made.
    if evidence.has_passed("emulate") or not on_device.has_passed("device"):
        return evidence + on_device.without("coverage")
    return evidence.without("coverage") + on_device


async def _compile(
    candidate: NativeProgram, attempts: list[Harnessed], target: Target, workspace: Workspace
) -> Evidence:
    """Where PyTorch's headers are missing, an extension's kernels can still face the compiler, for every type."""
    whole = await compile_check(candidate, target, workspace)
    if whole.checks[0].result != "skipped" or not attempts or not attempts[0].calls or not uses_torch(candidate):
        return whole
    kernels = await compile_check(attempts[0].candidate, target, workspace)
    (check,) = kernels.checks
    detail = f"Kernels only, since PyTorch's headers are missing: {check.detail}"
    # What it refuses may be a name that only PyTorch's own headers have.
    return Evidence.passed("compile", detail) if check.result == "passed" else Evidence.skipped("compile", detail)


async def _compare(
    harness: Harness, attempts: list[Harnessed], home: Target, target: Target, options: Options, workspace: Workspace
) -> tuple[Evidence, Harnessed | None]:
    """The emulator's checks, and the attempt that they are about."""
    problems = tuple(harness.problems.values())
    if not attempts:
        why = problems[0].message if problems else "There is no kernel and no `main` to run."
        return not_compared(why, problems), None
    for attempt in attempts:
        evidence = await compare_programs(attempt.original, attempt.candidate, target, options, workspace, harness)
        is_settled = evidence.has_passed("coverage") or attempt is attempts[-1]
        if is_settled or await _is_sound(attempt.original, home, workspace):
            break
    notes = [attempt.note] if attempt.calls else []
    if attempt.calls and harness.uses_torch:
        notes.append("The host code that uses PyTorch was not run. Its launches were made as it would make them.")
    return evidence + Evidence(findings=problems, notes=tuple(notes)), attempt


async def _is_sound(program: NativeProgram, target: Target, workspace: Workspace) -> bool:
    try:
        emulation = await Recorder(program, target, (), workspace).run(
            Capture(0, workspace.settings.limits.seconds / 4)
        )
    except (Faulted, Unavailable):
        return False
    return emulation.status == 0 and not any(each.finding.severity == "error" for each in emulation.findings)
