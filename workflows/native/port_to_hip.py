"""Port to HIP: a kernel, a file with its headers, or a folder."""

import asyncio

from lanewise.verdicts import Outcome
from workflows.native.translating import translate
from workflows.native.verifying import verify_native
from workflows.requests import PortRequest
from workflows.workspace import Workspace


async def port_to_hip(request: PortRequest, workspace: Workspace) -> Outcome:
    target = workspace.settings.target("hip", request.options.target)
    workspace.progress(f"Porting {request.path.name}")
    translation = await asyncio.to_thread(translate, request, target.gpu, workspace)
    original, port = translation.programs[0]
    checks = await verify_native(original, port, target, request.options, workspace)
    return Outcome(target.chip.name, translation.files, translation.evidence + checks)
