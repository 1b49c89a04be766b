"""What the user wants to hear of: their ignore comments and the `[severity]` table."""

from collections.abc import Iterable
from dataclasses import replace

from analyzers.ignores import ignores
from lanewise.findings import Finding
from workflows.workspace import Workspace


def as_configured(findings: Iterable[Finding], workspace: Workspace) -> list[Finding]:
    kept = []
    for finding in findings:
        severity = workspace.settings.values.severity.get(finding.code, finding.severity)
        source = workspace.files.find(finding.span.path)
        if severity != "off" and not (source and any(each.covers(finding) for each in ignores(source))):
            kept.append(replace(finding, severity=severity))
    return kept
