"""Chooses the Python for each side. The user names one for PyTorch's sake, and it need not have JAX."""

from dataclasses import replace

from lanewise.jobs.torch_models import FindMissingPackages
from lanewise.targets import Place, Target
from workflows.workspace import Workspace


def torch_place(target: Target, workspace: Workspace) -> Place:
    """On this machine, wherever the port is to run."""
    return target.place if target.place.is_local else Place(python=workspace.settings.values.python)


async def jax_place(target: Target, workspace: Workspace) -> Place:
    """The target's own, unless that is a Python here with no Flax. Then Lanewise's stands in."""
    place = target.place
    is_lacking = place.is_local and place.python and await workspace.run(FindMissingPackages(("jax", "flax")), target)
    return replace(place, python="") if is_lacking else place
