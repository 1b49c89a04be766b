"""A profile of Pallas with no TPU: the compiler's schedule."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from analyzers.profiles.schedules.kernels import scheduled
from lanewise.errors import Faulted, Unavailable
from lanewise.jobs.profiling import ScheduleForTpu, Schedules
from lanewise.jobs.tpu import CompileForTpu
from lanewise.kernels import Kernel
from lanewise.profiles import Profile
from lanewise.programs import PythonProgram
from lanewise.targets import Target
from workflows.python.compiling import compile_for_tpu
from workflows.workspace import Workspace

_REMEDY = "Trace it on a TPU, and name the trace with --from."


async def scheduled_profile(program: PythonProgram, target: Target, workspace: Workspace) -> Profile:
    """Raises `Faulted` where the compiler refuses the program. The plain compile comes first, since it knows how to
    explain a refusal, and what is not worth sending to the compiler at all."""
    compilation = await compile_for_tpu(CompileForTpu(program, target.tpu), target, workspace)
    if compilation.errors:
        raise Faulted(*compilation.errors)
    if compilation.unavailable:
        raise Unavailable(f"There is no schedule to profile. {compilation.unavailable}")
    return await schedule_of(program, compilation.kernels, target, workspace)


async def schedule_of(
    program: PythonProgram, kernels: Sequence[Kernel], target: Target, workspace: Workspace
) -> Profile:
    """Of a program that is known to compile."""
    sparse = ", ".join(dict.fromkeys(f"`{each.name}`" for each in kernels if each.core != "tensor"))
    if sparse and all(each.core != "tensor" for each in kernels):
        raise Unavailable(f"The compiler gives no schedule for a SparseCore, where {sparse} runs. {_REMEDY}")
    workspace.progress(f"Reading the schedule of {program.main.path.name}")
    found: Schedules | int = 1
    while isinstance(found, int):
        found = await workspace.run(ScheduleForTpu(program, target.tpu, devices=found), target)
    profile = await asyncio.to_thread(scheduled, found, target.tpu)
    if not profile.kernels or (found.kernels and not found.schedules):
        raise Unavailable(f"{found.compiler} gave no schedule for `{program.entry.name}`. {_REMEDY}")
    left_out = (f"The time leaves out {sparse}, since a SparseCore has no schedule.",) if sparse else ()
    return replace(profile, notes=profile.notes + left_out)
