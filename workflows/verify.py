"""`verify`: the evidence for a candidate that anyone may have written."""

import asyncio
from pathlib import Path

from lanewise.errors import CannotRun
from lanewise.sources import Source
from lanewise.targets import Target
from lanewise.verdicts import Outcome
from workflows.files import dialect_of
from workflows.native import loading as native_loading
from workflows.native.verifying import verify_native
from workflows.python import loading as python_loading
from workflows.python.verifying import verify_python
from workflows.requests import Options
from workflows.workspace import Workspace


def target_of_pair(original: Source, candidate: Source, options: Options, workspace: Workspace) -> Target:
    dialect = dialect_of(candidate)
    if (dialect_of(original) == "pallas") != (dialect == "pallas"):
        raise CannotRun("Python can be verified against Python, and CUDA or HIP against either. These two are mixed.")
    return workspace.settings.target(dialect, options.target)


async def verify(original_path: Path, candidate_path: Path, options: Options, workspace: Workspace) -> Outcome:
    original, candidate = workspace.files.read(original_path), workspace.files.read(candidate_path)
    target = target_of_pair(original, candidate, options, workspace)
    if candidate.language == "python":
        reference = python_loading.load_program(original, options, workspace)
        rival = python_loading.load_candidate(reference, (candidate,), workspace)
        evidence = await verify_python(reference, rival, target, options, workspace)
    else:
        first = await asyncio.to_thread(native_loading.load_program, original, workspace)
        second = await asyncio.to_thread(native_loading.load_program, candidate, workspace)
        evidence = await verify_native(first, second, target, options, workspace)
    return Outcome(target.chip.name, (candidate,), evidence)
