"""`port`: a new file in another language, with its evidence."""

import os

from lanewise.errors import CannotRun
from lanewise.verdicts import Outcome
from workflows.files import language_of
from workflows.native import tune_for_cdna
from workflows.requests import PortRequest
from workflows.settings import DIALECT_NAMES
from workflows.workspace import Workspace
from workflows.writing import is_current


async def port(request: PortRequest, workspace: Workspace) -> Outcome:
    """Nothing is written: an editor applies the files as an edit, and the command line calls `write`."""
    workspace.settings.target(request.dialect, request.options.target)
    language = "cuda" if os.path.isdir(request.path) else language_of(workspace.files.read(request.path))
    # Each porter is large, and is imported when it is first wanted.
    match language, request.to:
        case _, "hip" if request.tuning:
            if request.output_dir:
                raise CannotRun("A tuned file goes beside its source, where its headers are. Leave -o out.")
            outcome = await tune_for_cdna.apply(request.path, request.tuning, request.options, workspace)
        case _, "hip":
            from workflows.native.port_to_hip import port_to_hip

            outcome = await port_to_hip(request, workspace)
        case "python", "pallas" | "sparsecore":
            from workflows.python.port_to_pallas import port_to_pallas

            outcome = await port_to_pallas(request, workspace)
        case _:
            raise CannotRun(
                f"{request.path} cannot be ported to {DIALECT_NAMES[request.to]}. "
                "CUDA goes to HIP, and a JAX function goes to Pallas or SparseCore."
            )
    for file in outcome.files:
        if file.path.resolve() == request.path.resolve() and not is_current(file, workspace.files):
            raise CannotRun(f"The port would replace its own source, {request.path}. Name another folder with -o.")
    return outcome
