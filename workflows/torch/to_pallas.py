"""The second hop of Port to Pallas on PyTorch: the JAX port goes to the Pallas porter, and both hops must hold."""

from dataclasses import replace

from lanewise.programs import PythonProgram
from lanewise.verdicts import Check, Evidence, Outcome
from workflows.python.port_to_pallas import port_to_pallas
from workflows.requests import PortRequest
from workflows.torch.interpreters import jax_place
from workflows.torch.loading import options_for_port
from workflows.workspace import Workspace

_WORST_FIRST = ("failed", "skipped", "passed")


async def on_to_pallas(first: Outcome, original: PythonProgram, request: PortRequest, workspace: Workspace) -> Outcome:
    """`workspace` has the first hop's files."""
    plain, options = first.files[0], options_for_port(original, request.options)
    second = await port_to_pallas(PortRequest(plain.path, "pallas", None, options), await _with_jax(request, workspace))
    name = f"{original.main.path.stem}_pallas.py"
    renamed = {file.path: file.path.with_name(name) for file in second.files}
    files = tuple(replace(file, path=renamed[file.path]) for file in second.files)
    findings = tuple(
        replace(each, span=replace(each.span, path=renamed.get(each.span.path, each.span.path)))
        for each in second.evidence.findings
    )
    return Outcome(first.chip, files + first.files, _both(first.evidence, replace(second.evidence, findings=findings)))


async def _with_jax(request: PortRequest, workspace: Workspace) -> Workspace:
    """The user's Python is there for PyTorch, and may have no JAX."""
    target = workspace.settings.target("pallas", request.options.target)
    place = await jax_place(target, workspace)
    return workspace if place == target.place else workspace.moved(target.place, place)


def _both(first: Evidence, second: Evidence) -> Evidence:
    """A check is as good as the worse of its hops. One that the second hop never reached is not passed."""
    earlier = {check.name: check for check in first.checks}

    def joined(check: Check) -> Check:
        before = earlier.get(check.name, check)
        if before.detail == check.detail or check.name == "device":
            return check
        result = min(before.result, check.result, key=_WORST_FIRST.index)
        return Check(check.name, result, f"To JAX: {before.detail} To Pallas: {check.detail}")

    return replace(first, checks=()) + replace(second, checks=tuple(map(joined, second.checks)))
