"""Where in the user's source an equation came from, and what they called its result."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax

from lanewise.sources import Source
from lanewise.spans import Span
from lanewise.traced import Operation

_NOT_USERS = (*jax.__path__, str(Path(__file__).parents[2]), str(Path(ast.__file__).with_name("contextlib.py")), "<")


def is_users_file(name: str) -> bool:
    """Whether it is neither JAX's nor ours."""
    return not name.startswith(_NOT_USERS)


def users_stack(equation: Any, tree: Path | None) -> tuple[Span, ...]:
    """The user's lines that were running when `equation` was traced, innermost first.

    With no `tree`, all that is not JAX's or ours is the user's.
    """
    traceback = equation.source_info.traceback
    if traceback is None:
        return ()
    places = (
        (code.co_filename, traceback.code_addr2location(code, offset))
        for code, offset in zip(*traceback.raw_frames(), strict=True)
        if (code.co_filename.startswith(f"{tree}/") if tree else is_users_file(code.co_filename))
    )
    return tuple(Span(Path(file), line, start + 1, last, end + 1) for file, (line, start, last, end) in places)


def users_line(equations: Iterable[Any], tree: Path | None) -> Span | None:
    """From an equation and those that it is nested in, innermost first. Its own stack stops at the jaxpr around it."""
    return next((stack[0] for equation in equations if (stack := users_stack(equation, tree))), None)


def kernel_origin(call: Any, body: Any, tree: Path) -> tuple[str, Span | None]:
    """A kernel's name, and its definition if that is the user's."""
    info = body.debug_info
    if (info.func_filename or "").startswith(f"{tree}/"):
        return info.func_name, Span(Path(info.func_filename), info.func_lineno)
    return call.params.get("name") or info.func_name, None


@dataclass(frozen=True)
class _Assignment:
    names: tuple[str, ...]
    start: tuple[int, int]
    end: tuple[int, int]


class Assignments:
    def __init__(self, sources: Iterable[Source]) -> None:
        self._texts = {source.path: source.text for source in sources}
        self._parsed: dict[Path, list[_Assignment]] = {}
        self._found: dict[Span, _Assignment | None] = {}

    def names(self, operations: list[Operation]) -> dict[int, str]:
        """The last operation of an assignment's right side gets its name. A caller's name beats a helper's."""
        names: dict[int, str] = {}
        for operation, following in zip(operations, [*operations[1:], None], strict=False):
            unfinished = set(self._running(following.stack)) if following else set()
            for running in self._running(operation.stack):
                assigned = running[0].names
                if running not in unfinished and len(assigned) == len(operation.results):
                    names.update((value.id, name) for value, name in zip(operation.results, assigned, strict=True))
        return names

    def _running(self, stack: tuple[Span, ...]) -> Iterator[tuple[_Assignment, tuple[Span, ...]]]:
        for depth, span in enumerate(stack):
            if span not in self._found:
                self._found[span] = self._around(span)
            if assignment := self._found[span]:
                yield assignment, stack[depth + 1 :]

    def _around(self, span: Span) -> _Assignment | None:
        if span.path not in self._parsed:
            self._parsed[span.path] = list(_assignments(ast.parse(self._texts.get(span.path, ""))))
        end = (span.end_line, span.end_column - 1)
        return next((found for found in self._parsed[span.path] if found.start < end <= found.end), None)


def _assignments(module: ast.Module) -> Iterator[_Assignment]:
    for node in ast.walk(module):
        match node:
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                for target, value in zip(targets, values, strict=False):
                    yield _assignment([target], value)
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=value):
                yield _assignment(targets, value)
            case ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=ast.expr() as value):
                yield _assignment([target], value)
            case ast.AugAssign(target=target, value=value):
                yield replace(_assignment([target], value), start=(node.lineno, node.col_offset))


def _assignment(targets: list[ast.expr], value: ast.expr) -> _Assignment:
    names = tuple(target.id.strip("_") if isinstance(target, ast.Name) else "" for target in targets)
    return _Assignment(names, (value.lineno, value.col_offset), (value.end_lineno or 0, value.end_col_offset or 0))
