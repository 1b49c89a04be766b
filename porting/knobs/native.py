"""A CUDA or HIP file's knobs: whole numbers that reach a launch's block, a shared array's size or an unroll count."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from analyzers.cuda.tokens import Code
from analyzers.reaching import reachable
from lanewise.chips import Gpu
from lanewise.sources import Source
from porting.knobs.knob import Knob, Literal, doublings

_WHOLE = re.compile(r"[1-9]\d*(?=[uUlL]*$)")
_REACH = 8
"""How many times smaller or larger a knob may become."""


def native_knobs(source: Source, chip: Gpu) -> list[Knob]:
    code = Code(source.text)
    definitions = list(_definitions(code))
    made_from: dict[str, set[str]] = defaultdict(set)
    for name, value in definitions:
        made_from[name] |= _words(code, [value])
    launches = [shape for shape in _launch_shapes(code) if len(shape) > 1]
    in_blocks = reachable(_words(code, (shape[1] for shape in launches)), made_from.get)
    # What the host allocates by is the problem's size.
    sizes = reachable(_words(code, _allocation_sizes(code)), made_from.get)
    tiles = (in_blocks | reachable(_words(code, _tile_sizes(code)), made_from.get)) - (sizes - in_blocks)

    def knob(name: str, value: int, literals: Iterable[Literal], is_tile: bool) -> Knob:
        most = min(value * _REACH, chip.threads_per_block)
        return Knob(name, value, tuple(literals), doublings(value, value // _REACH, most) if is_tile else ())

    by_name: dict[tuple[str, int], list[Literal]] = defaultdict(list)
    for name, value in definitions:
        if len(value) == 1 and (number := _number(code, value[0])):
            by_name[name, number].append(_literal(code, value[0]))
    found = [knob(name, number, literals, name in tiles) for (name, number), literals in by_name.items()]
    for grid, block, *_ in launches:
        if len(block) == 1 and (threads := _number(code, block[0])) and (literals := _dividing(code, grid, threads)):
            line = source.span(code.tokens[block[0]].start, code.tokens[block[0]].end).line
            found.append(knob(f"threads@{line}", threads, [_literal(code, block[0]), *literals], True))
    return found


def _definitions(code: Code) -> Iterator[tuple[str, range]]:
    """Each name with the tokens of a value that it is given."""
    for directive in code.directives:
        if directive.name == "define":
            yield code.at(directive.first + 2), _unbracketed(code, range(directive.first + 3, directive.last))
    for index, token in enumerate(code.tokens):
        if token.kind != "word" or token.in_directive:
            continue
        if code.at(index - 1) == "dim3" and code.at(index + 1) in ("(", "{"):
            for axis, value in zip("xyz", code.arguments(index + 1), strict=False):
                yield token.text, range(value.start, value.stop + 1)
                yield f"{token.text}.{axis}", value
        elif code.at(index + 1) == "=" and code.at(index - 1) not in (".", "->"):
            end = index + 2
            while code.at(end) not in ("", ";", ",", ")", "}"):
                end = max(end, code.partners.get(end, end)) + 1
            yield token.text, _unbracketed(code, range(index + 2, end))


def _unbracketed(code: Code, value: range) -> range:
    return value[1:-1] if value and code.partners.get(value[0]) == value[-1] else value


def _words(code: Code, values: Iterable[range]) -> set[str]:
    """A `dim3` stands for its axes too."""
    words = {code.at(index) for value in values for index in value if code.tokens[index].kind == "word"}
    return words | {f"{word}.{axis}" for word in words for axis in "xyz"}


def _launch_shapes(code: Code) -> Iterator[list[range]]:
    for index, token in enumerate(code.tokens):
        if token.kind == "launch_open":
            yield code.arguments(index)
        elif token.text == "hipLaunchKernelGGL":
            yield code.arguments(index + 1)[1:]


def _allocation_sizes(code: Code) -> Iterator[range]:
    for index, token in enumerate(code.tokens):
        if re.match("(cuda|hip)Malloc", token.text) and code.at(index + 1) == "(":
            yield from code.arguments(index + 1)[1:]


def _tile_sizes(code: Code) -> Iterator[range]:
    for index, token in enumerate(code.tokens):
        if token.text == "unroll" and code.at(index - 1) == "pragma":
            yield range(index + 1, index + 2)
        elif token.text == "__shared__":
            ends = (at for at in range(index, len(code.tokens)) if code.at(at) == ";")
            openers = (at for at in range(index, next(ends, index)) if code.at(at) == "[")
            yield from (range(at, code.partners.get(at, at)) for at in openers)


def _dividing(code: Code, grid: range, threads: int) -> list[Literal]:
    """Where a grid is worked out from a block that is written as a number."""
    offsets = ((index, (_number(code, index) or 0) - threads) for index in grid)
    literals = [_literal(code, index, offset) for index, offset in offsets if offset in (0, -1)]
    return literals if any(literal.offset == 0 for literal in literals) else []


def _number(code: Code, index: int) -> int | None:
    return int(found[0]) if (found := _WHOLE.match(code.at(index))) else None


def _literal(code: Code, index: int, offset: int = 0) -> Literal:
    start = code.tokens[index].start
    return Literal(start, start + len(str(_number(code, index))), offset)
