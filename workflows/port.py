"""`port`: a new file in another language, with its evidence."""

import os

from lanewise.errors import CannotRun
from lanewise.verdicts import Evidence, Outcome
from workflows.assisting.session import chosen_model
from workflows.frameworks import Framework, framework_of
from workflows.native import tune_for_cdna
from workflows.requests import PortRequest
from workflows.settings import DIALECT_NAMES
from workflows.workspace import Workspace
from workflows.writing import is_current


async def port(request: PortRequest, workspace: Workspace) -> Outcome:
    """Nothing is written: an editor applies the files as an edit, and the command line calls `write`."""
    framework = _framework(request, workspace)
    if request.style != "nnx" and (framework, request.to) != ("torch", "jax"):
        raise CannotRun(f"The style {request.style} is for a port of PyTorch to JAX.")
    outcome = await _by_analysis(request, framework, workspace)
    if chosen_model(workspace) and _is_for_a_model(request, framework, outcome):
        from workflows.assisting.actions import finish_port

        outcome = await finish_port(request, outcome, workspace)
    for file in outcome.files:
        if file.path.resolve() == request.path.resolve() and not is_current(file, workspace.files):
            raise CannotRun(f"The port would replace its own source, {request.path}. Name another folder with -o.")
    return outcome


def _framework(request: PortRequest, workspace: Workspace) -> Framework:
    if not os.path.isdir(request.path):
        return framework_of(workspace.files.read(request.path))
    is_package = request.dialect == "pallas" and any(request.path.glob("*.py"))
    return "torch" if is_package else "native"


async def _by_analysis(request: PortRequest, framework: Framework, workspace: Workspace) -> Outcome:
    target = workspace.settings.target(request.dialect, request.options.target)
    # Each porter is large, and is imported when it is first wanted.
    match framework, request.to:
        case _, "hip" if request.tuning:
            if request.output_dir:
                raise CannotRun("A tuned file goes beside its source, where its headers are. Leave -o out.")
            return await tune_for_cdna.apply(request.path, request.tuning, request.options, workspace)
        case _, "hip":
            from workflows.native.port_to_hip import port_to_hip

            return await port_to_hip(request, workspace)
        case "jax", "pallas" | "sparsecore":
            from workflows.python.port_to_pallas import port_to_pallas

            return await port_to_pallas(request, workspace)
        case "native" | "extension", "jax" | "pallas":
            from workflows.lifting.port_from_cuda import port_from_cuda

            return await port_from_cuda(request, workspace)
        case "torch", "jax" | "pallas":
            from workflows.torch.port_from_torch import port_from_torch

            return await port_from_torch(request, workspace)
        case "triton", "jax" | "pallas":
            advice = "" if chosen_model(workspace) else " Choose one under [model] in lanewise.toml."
            return Outcome(target.chip.name, (), Evidence.failed("translate", f"Only a model ports Triton.{advice}"))
    raise CannotRun(
        f"{request.path} cannot be ported to {DIALECT_NAMES[request.to]}. CUDA goes to HIP, CUDA and PyTorch go to "
        "JAX or Pallas, and a JAX function goes to Pallas or SparseCore."
    )


def _is_for_a_model(request: PortRequest, framework: Framework, outcome: Outcome) -> bool:
    """A model writes one file. So a folder, a build script, a tuning or a selection stays with analysis."""
    is_one_file = os.path.isfile(request.path) and (framework == "native" or request.to != "hip")
    return outcome.evidence.status == "failed" and is_one_file and not (request.tuning or request.lines)
