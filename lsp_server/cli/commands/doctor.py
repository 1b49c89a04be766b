from dataclasses import asdict
from pathlib import Path

from lanewise import __version__
from lsp_server import reports
from lsp_server.cli.flags import Json, Python, Target, Trust
from lsp_server.cli.invocation import FINE, Invocation
from workflows.doctor import examine


def doctor(target: Target = None, python: Python = "", trust: Trust = False, json: Json = False) -> None:
    """Show the devices and tools that were found, and how to install the rest."""
    Invocation(trust, json, python).carry_out(lambda call: _doctor(call, target))


async def _doctor(call: Invocation, name: str | None) -> int:
    workspace = call.workspace(Path.cwd())
    target = workspace.settings.named(name) if name else workspace.settings.target("pallas")
    devices, tools = await examine(target, workspace)
    lines = [
        f"Lanewise {__version__}, on {target.place}",
        f"  settings  {workspace.settings.path or 'defaults'}",
        f"  devices   {', '.join(devices) or 'none, so kernels are cross-compiled and emulated'}",
    ]
    for tool in tools:
        state = f"{tool.found.version} at {tool.found.path}" if tool.found else f"missing: {tool.remedy}"
        lines.append(f"  {tool.name:<9} ({tool.purpose}) {state}")
    call.report(reports.document(version=__version__, devices=devices, tools=list(map(asdict, tools))), lines)
    return FINE
