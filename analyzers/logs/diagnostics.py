"""Errors and warnings from nvcc, ptxas, clang, GCC and their linkers, placed on the user's lines."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from analyzers.logs.symbols import demangle
from lanewise.findings import Finding, Severity
from lanewise.programs import NativeProgram
from lanewise.spans import Span

_DIAGNOSTIC = re.compile(
    r"""^(?: (?P<path>[^\s:][^:\n]*?) (?: :(?P<line>\d+)(?::(?P<column>\d+))? | \((?P<line_in_brackets>\d+)\) ):[ ]
           | (?:[^\s:]+(?:[ ]\S+,[ ]line[ ]\d+;)?:?[ ]+)? )
         (?:fatal[ ]|catastrophic[ ])?(?P<level>error|warning|fatal)(?:[ ]\#[\w-]+)?[ ]*:[ ](?P<message>.*)$""",
    re.MULTILINE | re.VERBOSE,
)
_UNDEFINED = re.compile(r"^.*: (undefined reference to .*)", re.MULTILINE)
_MENTION = re.compile(r"(?P<path>/[^:\n()]+)[:(](?P<line>\d+)|at line (?P<at_line>\d+) of (?P<of_path>/.*)")
_INCLUDED_FROM = re.compile(r"^(?:In file included| +) from (/[^:\n]+):(\d+)", re.MULTILINE)
_MISSING_HEADER = re.compile(r"^'(.+)' file not found|^(\S+): No such file or directory")
_SUMMARY = re.compile(
    r"too many errors emitted|assembly aborted due to errors|command failed with exit code|ld returned"
)
# HIP marks its error codes `nodiscard`, so every unchecked call of the runtime would get a warning.
_NOISE = re.compile(r"ignoring return value of .* with '?nodiscard")
# ptxas gives no line, and names a kernel only as the linker does.
_MANGLED_NAME = re.compile(r"'(_Z\w+)'")


def read_diagnostics(log: str, program: NativeProgram) -> list[Finding]:
    """An error inside a library is placed on the user's line that led to it. A warning there is dropped."""
    log = _UNDEFINED.sub(r"ld: error: \1", log)
    users = {source.path for source in program.sources}
    matches = list(_DIAGNOSTIC.finditer(log))
    findings: dict[tuple[Span, str], Finding] = {}
    for match, end in zip(matches, [*(match.start() for match in matches[1:]), len(log)], strict=False):
        message = match["message"].strip()
        severity: Severity = "warning" if match["level"] == "warning" else "error"
        span = _stated_span(match)
        if severity == "warning" and _NOISE.match(message):
            continue
        if span is None or span.path not in users:
            if severity == "warning" or _SUMMARY.search(message):
                continue
            message += f" (in {span.brief})" if span else ""
            causes = (cause for cause in _causes(log, match, end) if cause.path in users)
            span = next(causes, None) or _named_function(message, program) or Span(program.main.path)
        finding = Finding(span, f"compile-{severity}", severity, "compiler", message)
        # The host pass and the device pass both report what is wrong in shared code.
        findings.setdefault((span, message), finding)
    return list(findings.values())


def missing_header(log: str) -> str | None:
    """The header that the compiler stopped for, as the `#include` names it."""
    found = (_MISSING_HEADER.match(match["message"]) for match in _DIAGNOSTIC.finditer(log))
    return next((name[1] or name[2] for name in found if name), None)


def _stated_span(match: re.Match[str]) -> Span | None:
    if not match["path"]:
        return None
    return _span(match["path"], match["line"] or match["line_in_brackets"], match["column"] or "1")


def _span(path: str, line: str, column: str = "1") -> Span:
    return Span(Path(os.path.normpath(path)), max(int(line), 1), max(int(column), 1))


def _causes(log: str, error: re.Match[str], end: int) -> Iterator[Span]:
    """The places in the notes after an error, and then the includes that led to it."""
    notes = log[error.end() : end].partition("In file included from")[0]
    for mention in _MENTION.finditer(notes):
        yield _span(mention["path"] or mention["of_path"], mention["line"] or mention["at_line"])
    for path, line in reversed(_INCLUDED_FROM.findall(log, 0, error.start())):
        yield _span(path, line)


def _named_function(message: str, program: NativeProgram) -> Span | None:
    mangled = _MANGLED_NAME.search(message)
    name = demangle(mangled[1]).name if mangled else ""
    for source in program.sources if name else ():
        if found := re.search(rf"\b{re.escape(name)}(?=\s*\()", source.text):
            return source.span(*found.span())
    return None
