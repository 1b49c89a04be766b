"""CUDA and HIP, while you type."""

from analyzers.cuda.unit import Unit
from analyzers.rules.cuda import wavefront_width
from lanewise.chips import Gpu
from lanewise.findings import Finding
from lanewise.programs import NativeProgram

_MODULES = (wavefront_width,)


def analyze(program: NativeProgram, chip: Gpu) -> list[Finding]:
    """Findings in the main file and its headers. Nothing is parsed unless some rule could apply."""
    rules = [rule for rule in _MODULES if rule.could_apply(program, chip)]
    if not rules:
        return []
    unit = Unit(program, chip)
    findings = {(finding.span, finding.code): finding for rule in rules for finding in rule.check(unit, chip)}
    return [findings[key] for key in sorted(findings)]
