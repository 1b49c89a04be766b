"""`unknown-code`: an ignore comment that names no code."""

from analyzers.ignores import ignores
from analyzers.rules.catalogue import may_be_named, no_such_code
from analyzers.rules.rule import Rule
from lanewise.findings import Finding
from lanewise.sources import Source

RULE = Rule(
    "unknown-code",
    "warning",
    "An ignore comment names a code that does not exist",
    "A misspelt code in `lanewise: ignore[...]` silences nothing. The message gives the nearest codes.",
)


def unknown_codes(source: Source) -> list[Finding]:
    return [RULE.finding(each.span, no_such_code(each.code)) for each in ignores(source) if not may_be_named(each.code)]
