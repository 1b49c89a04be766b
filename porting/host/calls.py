"""Library calls that mean something else in device code, and hints that a host compiler would misread."""

from collections.abc import Iterator

from analyzers.splices import Splice
from porting.host.declarations import Outline
from porting.host.editing import before, replacing

_ON_DEVICE = {name: f"::lanewise::device_{name}" for name in ("memcpy", "memset", "malloc", "free", "clock")}
_ON_DEVICE |= {"__builtin_memcpy": _ON_DEVICE["memcpy"], "abort": "::lanewise::trap"}
_STARTS_EXPRESSION = frozenset({"return", "else", "do"})


def redirect(outline: Outline) -> Iterator[Splice]:
    code = outline.code
    own_functions = {outline.name_of(function) for function in outline.functions}
    for index in outline.device_tokens:
        text, previous = code.at(index), code.tokens[index - 1]
        if text in _ON_DEVICE and code.at(index + 1) == "(" and text not in own_functions:
            is_declared = previous.kind == "word" and previous.text not in _STARTS_EXPRESSION
            if previous.text == "::" and code.at(index - 2) == "std":
                yield replacing(code, index - 2, index, _ON_DEVICE[text])
            elif previous.text not in (".", "->", "::") and not is_declared:
                yield replacing(code, index, index, _ON_DEVICE[text])
        elif text == "new" and code.at(index + 1) != "(" and previous.text not in ("operator", "::"):
            yield replacing(code, index, index, "new (::lanewise::DeviceHeap{})")
        elif text == "__builtin_trap":
            yield before(code, index, "::lanewise::trap(),")
    yield from _without_unroll_hints(outline)


def _without_unroll_hints(outline: Outline) -> Iterator[Splice]:
    """clang obeys them, and refuses one whose loop has been marked as a scope."""
    code = outline.code
    for name, first, last in code.directives:
        if name == "pragma" and code.at(first + 2) in ("unroll", "nounroll", "clang"):
            yield replacing(code, first + 2, last - 1, "")
    for index, token in enumerate(code.tokens):
        closer = code.partners.get(index + 1) if token.text == "_Pragma" else None
        if closer and "unroll" in code.spelling(range(index, closer)):
            yield replacing(code, index, closer, "")
