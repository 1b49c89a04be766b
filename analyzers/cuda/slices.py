"""Each declaration with only what it depends on, as a small source of its own.

Whatever is worked out from a slice can be kept by the slice's text, so an edit redoes only the slices that hold it.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from analyzers.cuda.pieces import Piece, pieces
from analyzers.cuda.preprocessor import Preprocessor
from analyzers.cuda.unit import Function, Unit, predefined_for
from lanewise.chips import Gpu
from lanewise.findings import Edit, Finding
from lanewise.programs import Flags, NativeProgram
from lanewise.sources import Source
from lanewise.spans import Span

_SMALL_FUNCTION = 400
"""In characters. A longer host function is never evaluated, so nothing depends on it."""
_MENTIONED_LINE = re.compile(r"\b(?<=on line )\d+")


class Placed(NamedTuple):
    """A piece where the preprocessor comes to it."""

    piece: Piece
    source: Source
    offset: int
    namespaces: tuple[str, ...]


class Text(NamedTuple):
    """All that a slice means, and nothing of where it stands."""

    parts: tuple[str, ...]
    root: int
    """The part that it was cut for."""
    is_hip: bool
    defines: tuple[str, ...]

    def parse(self, chip: Gpu) -> tuple[Unit, list[Function]]:
        """The unit, and the functions of the root."""
        source = Source(Path("/slice.hip" if self.is_hip else "/slice.cu"), "\n".join(self.parts))
        unit = Unit(NativeProgram((source,), (), Flags(defines=self.defines)), chip)
        lines = range(*self.first_lines()[self.root : self.root + 2])
        return unit, [each for each in unit.functions if unit.syntax.span(each.name_node).line in lines]

    def first_lines(self) -> list[int]:
        return list(accumulate((part.count("\n") + 1 for part in self.parts), initial=1))


@dataclass(frozen=True)
class Slice:
    text: Text
    places: tuple[Placed, ...]
    """For each part of the text."""

    def span(self, span: Span) -> Span:
        """From the slice to the user's file."""
        part = min(bisect_right(self._first_lines, span.line), len(self.places)) - 1
        place, first = self.places[part], self._first_lines[part]
        start = place.source.span(place.offset, place.offset)

        def moved(line: int, column: int) -> tuple[int, int]:
            return start.line + line - first, column + (start.column - 1 if line == first else 0)

        return Span(start.path, *moved(span.line, span.column), *moved(span.end_line, span.end_column))

    def finding(self, finding: Finding) -> Finding:
        """From the slice to the user's file, with its fixes and any "on line 12" in its message."""
        span = self.span(finding.span)

        def mentioned(number: re.Match[str]) -> str:
            other = self.span(replace(finding.span, line=int(number[0])))
            return f"{other.line} of {other.path.name}" if other.path != span.path else str(other.line)

        fixes = tuple(
            replace(fix, edits=tuple(Edit(self.span(edit.span), edit.text) for edit in fix.edits))
            for fix in finding.fixes
        )
        message = _MENTIONED_LINE.sub(mentioned, finding.message)
        return Finding(span, finding.code, finding.severity, finding.origin, message, fixes)

    @cached_property
    def _first_lines(self) -> list[int]:
        return self.text.first_lines()


class Outline:
    """The declarations and macros that the compiler sees in a program's main unit. Each is known by its index."""

    def __init__(self, program: NativeProgram, chip: Gpu) -> None:
        self._is_hip, self._defines = program.main.language == "hip", program.flags.defines
        self.placed = list(_compiled(program, chip))
        self._macros = [each.piece for each in self.placed if each.piece.kind == "directive"]
        self.kernels = self.having("__global__")
        self.device_code = self.having("__device__", "constexpr")
        self._providers: dict[str, list[int]] = {}
        for index, (piece, *_) in enumerate(self.placed):
            is_host_code = piece.is_function and index not in self.device_code and len(piece.text) > _SMALL_FUNCTION
            for name in piece.macros if is_host_code or index in self.kernels else piece.names:
                self._providers.setdefault(name, []).append(index)
        self._provided = frozenset(self._providers)

    def having(self, *words: str) -> set[int]:
        """The declarations that have one of these words, if only through a macro."""
        signs = set(words)
        for define in self._defines:
            name, _, body = define.partition("=")
            signs.update([name.partition("(")[0]] if any(word in body for word in words) else ())
        while (
            more := {name for each in self._macros if not signs.isdisjoint(each.words) for name in each.macros} - signs
        ):
            signs |= more
        return {
            index
            for index, (piece, *_) in enumerate(self.placed)
            if piece.kind == "declaration" and not signs.isdisjoint(piece.words)
        }

    def needs(self, indices: Iterable[int]) -> set[int]:
        """These pieces, and all that they depend on."""
        pending = list(indices)
        found, asked = set(pending), set[str]()
        for index in pending:
            names = (self.placed[index].piece.words & self._provided) - asked
            asked |= names
            fresh = {provider for name in names for provider in self._providers[name]} - found
            found |= fresh
            pending += fresh
        return found

    def slice(self, root: int, indices: Iterable[int]) -> Slice:
        parts: list[str] = []
        places: list[Placed] = []
        inside: tuple[str, ...] = ()
        root_part = 0
        for index in sorted(indices):
            place = self.placed[index]
            if place.namespaces != inside:
                parts.append(_between(inside, place.namespaces))
                places.append(place)
                inside = place.namespaces
            root_part = len(parts) if index == root else root_part
            parts.append(place.piece.text)
            places.append(place)
        return Slice(Text((*parts, "}" * len(inside)), root_part, self._is_hip, self._defines), tuple(places))


def _between(old: tuple[str, ...], new: tuple[str, ...]) -> str:
    """Closes and opens namespaces."""
    shared = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    return "}" * (len(old) - shared) + " ".join(new[shared:])


def _compiled(program: NativeProgram, chip: Gpu) -> Iterator[Placed]:
    sources = {source.path: source for source in (program.main, *program.headers)}
    zones = {path: _zones(pieces(source)) for path, source in sources.items()}
    directives = tuple((path, tuple(zone[-1][0].text for zone in some[:-1])) for path, some in zones.items())
    opened: list[str] = []
    namespaces: tuple[str, ...] = ()
    for path, number in _zones_in_order(directives, program.flags, predefined_for(program, chip)):
        source = sources[path]
        for piece, offset in zones[path][number]:
            if piece.kind in ("open", "close"):
                opened = [*opened, " ".join(piece.code.split())] if piece.kind == "open" else opened[:-1]
                namespaces = tuple(each for each in opened if "namespace" in each)
            elif piece.kind == "declaration" or (piece.kind == "directive" and piece.macros):
                yield Placed(piece, source, offset, namespaces)


def _zones(cut: tuple[Piece, ...]) -> list[list[tuple[Piece, int]]]:
    """The runs of pieces up to and including each directive, and after the last, with their offsets."""
    zones: list[list[tuple[Piece, int]]] = [[]]
    offset = 0
    for piece in cut:
        if piece.kind != "space":
            zones[-1].append((piece, offset))
            if piece.kind == "directive":
                zones.append([])
        offset += len(piece.text)
    return zones


@lru_cache(maxsize=64)
def _zones_in_order(
    directives: tuple[tuple[Path, tuple[str, ...]], ...], flags: Flags, predefined: tuple[str, ...]
) -> list[tuple[Path, int]]:
    """Preprocesses the directives alone, with each zone's number in place of its code."""
    main, *headers = (
        Source(path, "".join(f"{number}\n{text}\n" for number, text in enumerate((*texts, ""))))
        for path, texts in directives
    )
    stretches = Preprocessor(NativeProgram((main,), tuple(headers), flags), predefined).stretches(main)
    numbers = ((each.source.path, each.code.at(each.tokens.start)) for each in stretches if each.tokens)
    return [(path, int(number)) for path, number in numbers if number.isdecimal()]
