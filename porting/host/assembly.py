"""Inline PTX and AMD assembly as C++. What is not known stops the run only if it is reached."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from analyzers.cuda.tokens import Code
from analyzers.splices import Splice
from porting.host.declarations import Outline
from porting.host.editing import on_one_line, outermost, replacing
from porting.host.ptx import UnknownAssembly, translate

_KEYWORDS = frozenset({"asm", "__asm", "__asm__"})
_QUALIFIERS = frozenset({"volatile", "__volatile__", "__volatile", "inline"})
_LOOKS_LIKE_GPU = re.compile(r"\w\.(?:[bsuf]\d\d?|sync|async|gl|cta|sys)\b|\b[sv]_[a-z]\w+|%%(?:lane|warp|sm)")


@dataclass(frozen=True)
class _Operand:
    constraint: str
    expression: str
    name: str


def rewrite(outline: Outline) -> Iterator[Splice]:
    code = outline.code
    for index, token in enumerate(code.tokens):
        if token.text not in _KEYWORDS:
            continue
        opener = index + 1
        while code.at(opener) in _QUALIFIERS:
            opener += 1
        if code.at(opener) != "(" or opener not in code.partners:
            continue
        closer = code.partners[opener]
        is_on_device = any(index in function.body for function in outline.functions)
        has_directives = any(each.kind == "directive" for each in code.tokens[opener:closer])
        if is_on_device or (token.in_directive and _LOOKS_LIKE_GPU.search(code.spelling(range(opener, closer)))):
            try:
                if has_directives:
                    raise UnknownAssembly("inline assembly with directives inside it")
                statement = _statement(code, opener)
            except UnknownAssembly as unknown:
                statement = f"::lanewise::lacks({json.dumps(str(unknown))})"
            yield replacing(code, index, closer, statement)


def _sections(code: Code, opener: int) -> list[list[int]]:
    """The text, the outputs, the inputs and the clobbers."""
    sections: list[list[int]] = [[]]
    for index in outermost(code, opener + 1, code.partners[opener]):
        if code.at(index) in (":", "::"):
            sections += [[] for _ in code.at(index)]
        else:
            sections[-1].append(index)
    return [*sections, [], []]


def _operands(code: Code, section: list[int]) -> list[_Operand]:
    return [
        _Operand(
            code.at(index - 1),
            on_one_line(code, range(index, code.partners[index] + 1)),
            code.at(index - 3) if code.at(index - 2) == "]" else "",
        )
        for index in section
        if code.at(index) == "(" and index in code.partners
    ]


def _text(code: Code, section: list[int]) -> str:
    pieces = []
    for index in section:
        kind, literal = code.tokens[index][:2]
        if kind != "string":
            raise UnknownAssembly("inline assembly whose text comes from a macro")
        is_raw = literal.startswith("R")
        plain = literal[literal.index("(") + 1 : literal.rindex(")")] if is_raw else literal[1:-1]
        pieces.append(plain if is_raw else plain.replace("\\\n", "").replace("\\n", "\n").replace("\\t", " "))
    return "".join(pieces)


def _statement(code: Code, opener: int) -> str:
    sections = _sections(code, opener)
    outputs, inputs = _operands(code, sections[1]), _operands(code, sections[2])
    text = _text(code, sections[0])
    loads, stores = [], []
    for number, operand in enumerate(outputs + inputs):
        text = text.replace(f"%[{operand.name}]", f"%{number}")
        is_read = number >= len(outputs) or "+" in operand.constraint
        loads.append(f"uint64_t lanewise_{number} = {f'::lanewise::ptx::bits{operand.expression}' if is_read else 0};")
        if tied := re.fullmatch(r'"(\d+)"', operand.constraint):
            loads.append(f"lanewise_{tied[1]} = lanewise_{number};")
        if number < len(outputs):
            stores.append(f"::lanewise::ptx::put({operand.expression}, lanewise_{number});")
    body = f"{{ using namespace ::lanewise::ptx; {translate(text)} }}"
    return f"do {{ {' '.join(loads)} {body} {' '.join(stores)} }} while (0)"
