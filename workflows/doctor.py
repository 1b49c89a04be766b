"""`doctor`: what a place has, and how to install what it lacks."""

from lanewise.jobs.probe import FindDevices, FindPythonTools, FindToolchains, Probed
from lanewise.targets import Target
from workflows.workspace import Workspace


async def examine(target: Target, workspace: Workspace) -> tuple[tuple[str, ...], tuple[Probed, ...]]:
    """The devices and the tools in the target's place."""
    devices = await workspace.run(FindDevices(), target)
    return devices, (*await workspace.run(FindToolchains(), target), *await workspace.run(FindPythonTools(), target))
