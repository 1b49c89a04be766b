"""What all text reports have in common: CSV rows, and ways of being broken."""

import csv
from collections.abc import Iterable, Iterator


class BadReport(Exception):
    """The message is the rest of a sentence that starts with the file's name."""

    @classmethod
    def cut_off(cls, line: int) -> "BadReport":
        return cls(f"is cut off or damaged at line {line}. Copy it again once the profiler has ended")


def rows_of(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Each with its line number. No profiler writes a field over several lines, so a stray quote spoils only one."""
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield number, split_row(line, number)


def split_row(line: str, number: int) -> list[str]:
    try:
        return next(csv.reader([line], strict=True))
    except csv.Error:
        raise BadReport.cut_off(number) from None
