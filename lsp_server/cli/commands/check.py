import asyncio
import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lanewise.findings import Finding
from lsp_server import reports
from lsp_server.cli.flags import Json, Python, Target, Trust
from lsp_server.cli.invocation import FINE, NOT_FINE, Invocation
from lsp_server.cli.terminal import show
from workflows import check as checking
from workflows.files import absolute
from workflows.includers import is_compiled_through_others
from workflows.together import together
from workflows.tree import Tree


def check(
    paths: Annotated[list[Path], Argument(help="Files or folders.")],
    deep: Annotated[bool, Option("--deep", help="Add what a save runs: the real compilers, and tracing.")] = False,
    target: Target = None,
    python: Python = "",
    trust: Trust = False,
    json: Json = False,
) -> None:
    """Report findings."""
    Invocation(trust, json, python).carry_out(lambda call: _check(call, paths, target, deep))


async def _check(call: Invocation, paths: list[Path], target: str | None, deep: bool) -> int:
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
