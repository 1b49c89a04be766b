"""`port`: a new file in another language, with its evidence."""

import os

from analyzers.python.outline import outline
from lanewise.errors import CannotRun
from lanewise.verdicts import Evidence, Outcome
from workflows.assisting.session import chosen_model
from workflows.files import language_of
from workflows.native import tune_for_cdna
from workflows.requests import PortRequest
from workflows.settings import DIALECT_NAMES
from workflows.workspace import Workspace
from workflows.writing import is_current


async def port(request: PortRequest, workspace: Workspace) -> Outcome:
    """Nothing is written: an editor applies the files as an edit, and the command line calls `write`."""
    target = workspace.settings.target(request.dialect, request.options.target)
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
        case "python", "pallas" if outline(workspace.files.read(request.path)).imports_from("triton"):
            advice = "" if chosen_model(workspace) else " Choose one under [model] in lanewise.toml."
            outcome = Outcome(target.chip.name, (), Evidence.failed("translate", f"Only a model ports Triton.{advice}"))
        case "python", "pallas" | "sparsecore":
            from workflows.python.port_to_pallas import port_to_pallas

            outcome = await port_to_pallas(request, workspace)
        case _:
            raise CannotRun(
                f"{request.path} cannot be ported to {DIALECT_NAMES[request.to]}. "
                "CUDA goes to HIP, and a JAX function goes to Pallas or SparseCore."
            )
    if chosen_model(workspace) and _is_for_a_model(request, language, outcome):
        from workflows.assisting.actions import finish_port

        outcome = await finish_port(request, outcome, workspace)
    for file in outcome.files:
        if file.path.resolve() == request.path.resolve() and not is_current(file, workspace.files):
            raise CannotRun(f"The port would replace its own source, {request.path}. Name another folder with -o.")
    return outcome


def _is_for_a_model(request: PortRequest, language: str, outcome: Outcome) -> bool:
    """A model writes one file. So a folder, a build script, a tuning or a selection stays with analysis."""
    is_one_file = os.path.isfile(request.path) and (language == "python") == (request.dialect == "pallas")
    return outcome.evidence.status == "failed" and is_one_file and not (request.tuning or request.lines)
