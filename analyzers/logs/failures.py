"""The places that a failed test command names: pytest, unittest, GoogleTest, Catch2, `assert` and compilers."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from lanewise.findings import Finding
from lanewise.spans import Span

_MAX_FINDINGS = 100
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_NAMED = re.compile(
    r"^(?:[^\s:]+: )?(?P<path>[^\s:][^:\n]*?\.\w+)(?::(?P<line>\d+)(?::\d+)?|\((?P<bracketed>\d+)\)): (?P<message>.*)"
    r"(?=\n(?P<next>.*)|)",
    re.MULTILINE,
)
_IS_BAD_NEWS = re.compile(r"error|fail|assert|exception|mismatch|wrong|expected", re.IGNORECASE)
_IS_AN_ASIDE = re.compile(r"(in \S+|(warning|note)\b.*|\w*Warning: .*)$")
_TRACEBACK = re.compile(r"^Traceback \(most recent call last\):\n((?: .*\n)+)(.*)", re.MULTILINE)
_FRAME = re.compile(r'^  File "(.*)", line (\d+)', re.MULTILINE)


def read_failures(output: str, folder: Path, is_the_users: Callable[[Path], bool]) -> list[Finding]:
    """Relative paths start at `folder`."""
    found: dict[Span, Finding] = {}
    for places, message in _failures(_COLOURS.sub("", output).replace("\r", "")):
        spans = (Span(Path(os.path.normpath(folder / path)), max(int(line), 1)) for path, line in places)
        if span := next((span for span in spans if is_the_users(span.path)), None):
            found.setdefault(span, Finding(span, "test-failed", "error", "run", message.strip()[:300]))
    return list(found.values())[:_MAX_FINDINGS]


def _failures(output: str) -> Iterator[tuple[list[tuple[str, str]], str]]:
    """Each with its places, the innermost first."""
    for match in _NAMED.finditer(output):
        message = match["message"]
        if _IS_BAD_NEWS.search(message) and not _IS_AN_ASIDE.match(message):
            # GoogleTest and Catch2 give the particulars on the next line.
            message += f" {(match['next'] or '').strip()}" if message in ("Failure", "FAILED:") else ""
            yield [(match["path"], match["line"] or match["bracketed"])], message
    for stack, message in _TRACEBACK.findall(output):
        yield _FRAME.findall(stack)[::-1], message
