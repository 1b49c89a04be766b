"""Whether a target has its device, or the emulator stands in."""

from lanewise.errors import CannotRun
from lanewise.jobs.probe import FindDevices
from lanewise.targets import Target
from lanewise.verdicts import Evidence
from workflows.workspace import Workspace


async def has_device(target: Target, workspace: Workspace) -> bool:
    """Raises where there is none and the target may not emulate."""
    found = await workspace.run(FindDevices(), target)
    if target.chip.arch in found:
        return True
    if not target.emulate:
        instead = f"only {', '.join(sorted(set(found)))}" if found else "nor any other accelerator"
        raise CannotRun(
            f"Target {target.name} expects {target.chip.name} ({target.chip.arch}), but {target.place} has none, "
            f"{instead}. Correct its `chip`, or set `emulate = true` to compile and emulate there."
        )
    return False


async def device_check(target: Target, workspace: Workspace) -> Evidence:
    if await has_device(target, workspace):
        return Evidence.skipped(
            "device", f"Results are compared in the emulator only. `run` uses the {target.chip.name}."
        )
    return Evidence.skipped("device", f"There is no {target.chip.name} on {target.place}.")
