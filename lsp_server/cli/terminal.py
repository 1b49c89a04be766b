"""Writes to the terminal. Text is never read as markup, since much of it is the user's own."""

import json
import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

_COLOURS = {
    "green": r"(?<=^  [a-z ]{9} )passed|(?<=: )verified\b[^,]*",
    "red": r"(?<=^  [a-z ]{9} )failed|(?<=: )(?:failed(?=,)|error(?=:))",
    "yellow": r"(?<=^  [a-z ]{9} )skipped|(?<=: )(?:unverified(?=,)|warning(?=:))",
}


def show(lines: Iterable[str], *, aside: bool = False) -> None:
    """What is shown `aside` goes to standard error, clear of a program's output or of JSON."""
    console = Console(stderr=aside, soft_wrap=True)
    for line in lines:
        text = Text(line)
        for colour, pattern in _COLOURS.items():
            text.highlight_regex(pattern, colour)
        console.print(text)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


def show_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def pass_on(stream: str, data: bytes) -> None:
    out = (sys.stdout if stream == "stdout" else sys.stderr).buffer
    out.write(data)
    out.flush()
