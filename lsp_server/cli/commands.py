"""Each command's work: call the workflow, show the result, and choose the exit status."""

import asyncio
import json
import os
from dataclasses import asdict
from pathlib import Path

from lanewise import __version__
from lanewise.errors import CannotRun
from lanewise.findings import Finding
from lanewise.verdicts import Outcome
from lsp_server import reports
from lsp_server.cli.invocation import FINE, NOT_FINE, Invocation
from lsp_server.cli.terminal import pass_on, show, show_json, show_table
from workflows import check as checking
from workflows import port as porting
from workflows.doctor import examine
from workflows.files import Files, absolute
from workflows.includers import is_compiled_through_others
from workflows.requests import Options, PortRequest
from workflows.run import run as run_program
from workflows.settings import trust as approvals
from workflows.settings.reading import FILE_NAME, nearest_path, read_settings
from workflows.together import together
from workflows.tree import Tree
from workflows.verify import verify as verify_candidate


async def check(call: Invocation, paths: list[Path], target: str | None, deep: bool) -> int:
    cores = asyncio.Semaphore(os.cpu_count() or 1)

    async def check_file(path: Path, is_named: bool) -> list[Finding]:
        workspace = call.workspace(path)
        source = workspace.files.read(path) if is_named else workspace.files.find(path)
        if source is None:
            return []
        if is_named and (source.language is None or not source.text.strip()):
            show([f"{reports.short(path)} holds no CUDA, HIP or Python, so there is nothing to check."], aside=True)
        findings = checking.syntax_errors(source) if is_named else []
        findings += checking.quick_check(source, target, workspace)
        if deep and (is_named or not is_compiled_through_others(path, trees)):
            async with cores:
                findings += await checking.deep_check(source, target, workspace)
        return findings

    if target:
        call.workspace(paths[0]).settings.named(target)
    trees = [Tree(absolute(path)) for path in paths if path.is_dir()]
    files = {path: False for tree in trees for path in tree.sources()}
    files |= {absolute(path): True for path in paths if not path.is_dir()}
    found = await together(*(check_file(path, is_named) for path, is_named in files.items()))
    findings = sorted(
        {finding for some in found for finding in some}, key=lambda one: (one.span, one.code, one.message)
    )
    lines = [*map(reports.finding_line, findings)] or ["No findings."]
    call.report(reports.document(findings=reports.findings_json(findings)), lines)
    return NOT_FINE if any(finding.severity == "error" for finding in findings) else FINE


async def port(call: Invocation, request: PortRequest, force: bool) -> int:
    outcome = await porting.port(request, call.workspace(request.path))
    porting.write(outcome, force=force)
    return _report(call, outcome, [f"  Also wrote {reports.short(file.path)}" for file in outcome.files[1:]])


async def verify(call: Invocation, original: Path, candidate: Path, options: Options) -> int:
    return _report(call, await verify_candidate(original, candidate, options, call.workspace(original)), [])


def _report(call: Invocation, outcome: Outcome, more: list[str]) -> int:
    lines = [*reports.evidence_lines(outcome.evidence), *more, reports.outcome_headline(outcome)]
    call.report(reports.outcome_json(outcome), lines)
    return FINE if outcome.evidence.status == "verified" else NOT_FINE


async def run(call: Invocation, path: Path, options: Options) -> int:
    kept = {"stdout": bytearray(), "stderr": bytearray()}
    workspace = call.workspace(path, (lambda stream, data: kept[stream].extend(data)) if call.json else pass_on)
    result = await run_program(path, options, workspace)
    call.settle()
    if call.json:
        show_json(reports.run_json(result) | {stream: data.decode(errors="replace") for stream, data in kept.items()})
    else:
        show([*reports.evidence_lines(result.evidence), reports.run_headline(result)], aside=True)
    if result.exit_status:
        return result.exit_status if result.exit_status > 0 else 128 - result.exit_status
    return FINE if result.is_clean else NOT_FINE


async def doctor(call: Invocation, name: str | None) -> int:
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


async def targets(call: Invocation, name: str | None) -> int:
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


async def trust(call: Invocation, near: Path, revoke: bool) -> int:
    files, near = Files(), absolute(near)
    path = nearest_path(near if near.is_dir() else near.parent, files)
    if path is None:
        raise CannotRun(f"There is no {FILE_NAME} in {near} or above it, so there is nothing to trust.")
    if revoke:
        approvals.revoke(path)
        call.report(reports.document(path=str(path), approved={}), [f"{path} is no longer trusted."])
        return FINE
    file = read_settings(files.read(path))
    approvals.approve(path, file)
    approved = approvals.guarded_settings(file)
    lines = [f"  {key} = {json.dumps(value, ensure_ascii=False)}" for key, value in approved.items()]
    heading = f"Trusted {path}, until any of these changes:" if approved else f"Nothing in {path} needs trust."
    call.report(reports.document(path=str(path), approved=approved), [heading, *lines])
    return FINE
