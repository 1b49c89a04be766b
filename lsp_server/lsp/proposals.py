"""A change to the user's own file. It is offered as a quick fix, so that nothing changes until they have seen it."""

import difflib
from collections.abc import Iterator

from lanewise.findings import Edit, Finding, Fix
from lanewise.sources import Source
from lanewise.spans import Span


def proposal(old: Source, text: str, title: str, message: str) -> list[Finding]:
    edits = tuple(_edits(old, text))
    spans = [Span(old.path, edit.span.line) for edit in edits[:1]]
    return [Finding(span, "proposed-change", "info", "port", message, (Fix(title, edits),)) for span in spans]


def _edits(old: Source, text: str) -> Iterator[Edit]:
    before, after = (
        [f"{line}\n" for line in each.split("\n")[:-1]] + each.split("\n")[-1:] for each in (old.text, text)
    )
    for change, start, end, first, last in difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if change != "equal":
            yield Edit(old.span(len("".join(before[:start])), len("".join(before[:end]))), "".join(after[first:last]))
