"""All the checks of a CUDA or HIP candidate against its original."""

from lanewise.programs import NativeProgram
from lanewise.targets import Target
from lanewise.verdicts import Evidence
from workflows.devices import device_check
from workflows.native.comparing import compare_programs
from workflows.native.compiling import compile_check
from workflows.requests import Options
from workflows.together import together
from workflows.workspace import Workspace


async def verify_native(
    original: NativeProgram, candidate: NativeProgram, target: Target, options: Options, workspace: Workspace
) -> Evidence:
    device = await device_check(target, workspace)
    steps = (
        compile_check(candidate, target, workspace),
        compare_programs(original, candidate, target, options, workspace),
    )
    return sum(await together(*steps), device)
