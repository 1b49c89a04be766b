"""Edits by token that leave every line where it was."""

from collections.abc import Iterable, Iterator

from analyzers.cuda.tokens import Code
from analyzers.splices import Splice


def before(code: Code, index: int, text: str) -> Splice:
    start = code.tokens[index].start
    return Splice(start, start, f" {text} ")


def after(code: Code, index: int, text: str) -> Splice:
    end = code.tokens[index].end
    return Splice(end, end, f" {text} ")


def replacing(code: Code, first: int, last: int, text: str) -> Splice:
    start, end = code.tokens[first].start, code.tokens[last].end
    line_end = "\\\n" if code.tokens[first].in_directive else "\n"
    return Splice(start, end, text + line_end * code.text.count("\n", start, end))


def on_one_line(code: Code, indices: Iterable[int]) -> str:
    return " ".join(code.at(index) for index in indices)


def onward(code: Code, first: int, end: int | None = None) -> Iterator[int]:
    """The tokens from `first` on: to the end of its directive if it is in one, and otherwise past all directives."""
    in_directive = first < len(code.tokens) and code.tokens[first].in_directive
    for index in range(first, len(code.tokens) if end is None else end):
        token = code.tokens[index]
        if in_directive and token.kind == "directive_end":
            return
        if token.in_directive == in_directive:
            yield index


def outermost(code: Code, first: int, end: int | None = None) -> Iterator[int]:
    """As `onward`, but of a pair of brackets only the opener."""
    resume = first
    for index in onward(code, first, end):
        if index >= resume:
            yield index
            resume = max(index, code.partners.get(index, index)) + 1
