from pathlib import Path

from lsp_server import reports
from lsp_server.cli.flags import Json, Target, Trust
from lsp_server.cli.invocation import FINE, Invocation
from lsp_server.cli.terminal import show_json, show_table


def targets(target: Target = None, trust: Trust = False, json: Json = False) -> None:
    """List the targets."""
    Invocation(trust, json).carry_out(lambda call: _targets(call, target))


async def _targets(call: Invocation, name: str | None) -> int:
    settings = call.workspace(Path.cwd()).settings
    listed = [settings.named(name)] if name else list(settings.targets.values())
    defaults = settings.values.defaults.model_dump()
    if call.json:
        show_json(reports.targets_json(settings, listed))
        return FINE
    show_table(
        ("Target", "Chip", "Runs", "Where", "Without the device"),
        (
            (
                target.name + (" (default)" if target.name in defaults.values() else ""),
                f"{target.chip.name} ({target.chip.arch})",
                target.chip.dialect,
                str(target.place),
                "emulates" if target.emulate else "an error",
            )
            for target in listed
        ),
    )
    return FINE
