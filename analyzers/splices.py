"""Edits of a text by offset, which leave all else as it was written."""

from collections.abc import Iterable
from typing import NamedTuple


class Splice(NamedTuple):
    """`text` in place of the offsets from `start` to `end`. They are equal for an insertion."""

    start: int
    end: int
    text: str


def apply_splices(text: str, splices: Iterable[Splice], first: int = 0, stop: int | None = None) -> str:
    """The text from `first` up to `stop`, with splices whose offsets are those of the whole.

    Insertions at one offset keep their order, and precede a replacement that starts there.
    A splice that starts inside a replaced stretch is dropped, so the widest of nested replacements wins.
    """
    pieces, position = [], first
    for start, end, new in sorted(splices, key=lambda splice: (splice.start, splice.end > splice.start, -splice.end)):
        if start >= position:
            pieces += [text[position:start], new]
            position = end
    return "".join([*pieces, text[position:stop]])
