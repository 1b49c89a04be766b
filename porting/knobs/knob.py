"""One number that may be varied."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from analyzers.splices import Splice, apply_splices
from lanewise.errors import CannotRun
from lanewise.sources import Source

MEASURED = "lanewise: measured on"
_MARK = re.compile(rf"\s*(?:#|//) {MEASURED} (\S+)")


@dataclass(frozen=True)
class Literal:
    """Where a knob is written. In `(n + 255) / 256`, the first is one less than its value."""

    start: int
    end: int
    offset: int = 0


@dataclass(frozen=True)
class Knob:
    name: str
    value: int
    literals: tuple[Literal, ...]
    choices: tuple[int, ...] = ()
    """In order, with `value` among them. Empty for a number that is varied only if the user asks."""

    def measured_on(self, source: Source) -> str | None:
        """The chip, if a comment on its line says that the value came from a device."""
        marks = (_MARK.search(source.line(source.span(each.start, each.end).line)) for each in self.literals)
        return next((mark[1] for mark in marks if mark), None)


def doublings(value: int, least: int, most: int) -> tuple[int, ...]:
    powers = (1 << bits for bits in range(most.bit_length()))
    return tuple(sorted({value, *(power for power in powers if least <= power <= most)}))


def divisors(value: int, choices: Sequence[int]) -> tuple[int, ...]:
    """For a number that sizes must be multiples of. Whatever was a multiple of it is a multiple of these."""
    return tuple(each for each in choices if value % each == 0)


def with_ranges(knobs: Sequence[Knob], ranges: Sequence[str], source: Source) -> list[Knob]:
    """Those that the user names, as in `BLOCK=64,128` or `BLOCK=64..512`, or with no names those that have choices."""
    chosen = []
    for text in ranges:
        found = re.fullmatch(r"([^=]+)=(?:([1-9]\d*)\.\.([1-9]\d*)|(\d+(?:,\d+)*))", text.replace(" ", ""))
        if not found:
            raise CannotRun(f"Cannot read the range `{text}`. Write `BLOCK=64,128,192`, or `BLOCK=64..512` to double.")
        if not (named := [knob for knob in knobs if knob.name == found[1]]):
            names = ", ".join(dict.fromkeys(knob.name for knob in knobs)) or "none"
            raise CannotRun(f"{source.path.name} sets no whole number named {found[1]}. It has: {names}.")
        if found[4]:
            values = set(map(int, found[4].split(",")))
        else:
            values = {int(found[2]) << bits for bits in range((int(found[3]) // int(found[2])).bit_length())}
        chosen += [replace(knob, choices=tuple(sorted({knob.value, *values}))) for knob in named]
    return chosen if ranges else [knob for knob in knobs if len(knob.choices) > 1]


def splices(knobs: Sequence[Knob], values: Sequence[int]) -> list[Splice]:
    return [
        Splice(literal.start, literal.end, str(value + literal.offset))
        for knob, value in zip(knobs, values, strict=True)
        for literal in knob.literals
        if value != knob.value
    ]


def turned(source: Source, knobs: Sequence[Knob], values: Sequence[int], measured_on: str = "") -> str:
    """With `measured_on`, each knob's line says so, and later estimates leave it alone."""
    text = apply_splices(source.text, splices(knobs, values))
    if not measured_on:
        return text
    lines = text.split("\n")
    comment = "  # " if source.language == "python" else "  // "
    for number in {source.span(each.start, each.end).line - 1 for knob in knobs for each in knob.literals}:
        if not lines[number].endswith("\\"):
            lines[number] = f"{_MARK.sub('', lines[number])}{comment}{MEASURED} {measured_on}"
    return "\n".join(lines)
