"""`check`: what is said of a file while it is typed, and what a save adds."""

import asyncio

from analyzers.python.outline import outline
from analyzers.rules.cuda import analyze
from analyzers.rules.unknown_code import unknown_codes
from lanewise.chips import Gpu
from lanewise.errors import CannotRun
from lanewise.findings import Finding
from lanewise.sources import Source
from lanewise.spans import Span
from lanewise.verdicts import Evidence
from workflows.native import compiling as native_compiling
from workflows.native import loading as native_loading
from workflows.python import compiling as python_compiling
from workflows.python import loading as python_loading
from workflows.python.inputs import missing_inputs
from workflows.requests import Options
from workflows.severities import as_configured
from workflows.workspace import Workspace

SKIPPED = "check-skipped"
"""The code for trouble with the set-up, as opposed to a fault in the file."""


def quick_check(source: Source, chosen: str | None, workspace: Workspace) -> list[Finding]:
    """Reads the source and runs nothing. CUDA is judged for a chosen AMD chip, to show what a port faces."""
    if source.language is None:
        return []
    if source.language == "python":
        return as_configured(missing_inputs(source, workspace) + unknown_codes(source), workspace)
    chip = workspace.settings.named(chosen).chip if chosen else None
    if not isinstance(chip, Gpu):
        chip = workspace.settings.target(source.language).gpu
    findings = analyze(native_loading.load_program(source, workspace), chip)
    return as_configured(findings + unknown_codes(source), workspace)


async def deep_check(source: Source, chosen: str | None, workspace: Workspace) -> list[Finding]:
    """Asks the real compiler. For Python that runs the user's code, so the caller must have their trust."""
    if source.language is None:
        return []
    if source.language == "python":
        evidence = await _compile_python(source, chosen, workspace)
    else:
        program = await asyncio.to_thread(native_loading.load_program, source, workspace)
        target = workspace.settings.fitting(source.language, chosen)
        evidence = await native_compiling.compile_check(program, target, workspace)
    skipped = (check.detail for check in evidence.checks if check.result == "skipped")
    trouble = (Finding(Span(source.path), SKIPPED, "info", "compiler", why) for why in skipped)
    return as_configured([*evidence.findings, *trouble], workspace)


def syntax_errors(source: Source) -> list[Finding]:
    """For the command line. In an editor this is the business of the user's Python tools."""
    error = outline(source).syntax_error if source.language == "python" else None
    return [Finding(error[0], "syntax-error", "error", "analysis", f"{error[1].capitalize()}.")] if error else []


async def _compile_python(source: Source, chosen: str | None, workspace: Workspace) -> Evidence:
    evidence = Evidence()
    for entry in python_loading.entries_with_inputs(source, workspace):
        try:
            program = python_loading.load_program(source, Options(entry=entry), workspace)
        except CannotRun as error:
            evidence += Evidence.skipped("compile", str(error))
        else:
            target = workspace.settings.fitting("pallas", chosen)
            evidence += await python_compiling.compile_check(program, target, workspace)
    return evidence
