"""The part of the source that a port keeps: the entry point, what it calls, and what makes its example inputs."""

import ast
import re
from dataclasses import dataclass

from analyzers.python.outline import outline
from analyzers.python.statements import (
    DEFINITIONS,
    bound_names,
    imported_module,
    is_main_guard,
    read_names,
)
from lanewise.errors import CannotRun
from lanewise.programs import CaseConvention, CaseFunction, Module, PythonProgram

_Import = ast.Import | ast.ImportFrom


@dataclass(frozen=True)
class Original:
    entry: ast.stmt
    names: frozenset[str]
    """Everything that the module binds."""
    imports: list[ast.Import | ast.ImportFrom]
    statements: list[str]
    """With the entry point under the name of the reference."""


def read_original(program: PythonProgram, reference: str, *, is_beside: bool) -> Original:
    source, name, case = program.main, program.entry.name, program.entry.case
    if "." in name:
        raise CannotRun(f"A port needs a function or a class of the module itself. Wrap `{name}` in a function.")
    module = ast.parse(source.text)
    body = [node for node in module.body[ast.get_docstring(module) is not None :] if not is_main_guard(node)]
    entry = next((node for node in reversed(body) if name in bound_names(node)), None)
    if entry is None or isinstance(entry, _Import):
        raise CannotRun(f"`{name}` is not defined in {source.path}. Port it in the file that defines it.")
    wanted = {name, "create_inputs", "get_inputs", "get_init_inputs", "load_torch_state"}
    wanted |= {case.name} if isinstance(case, CaseFunction | CaseConvention) else set()
    kept = _needed(body, entry, wanted)
    imports = [
        node if is_beside else _absolute(node, program.entry.module) for node in kept if isinstance(node, _Import)
    ]
    lines = source.text.split("\n")
    for found in outline(source).definitions:
        if found.inputs:
            span = found.inputs.span
            for number in range(span.line - 1, max(span.line, span.end_line)):
                lines[number] = "\0" if lines[number].lstrip().startswith("#") else lines[number]
    _rename(lines, entry, name, reference)
    statements = [_text(node, lines) for node in kept if not isinstance(node, _Import)]
    return Original(entry, frozenset().union(*map(bound_names, body)), imports, list(dict.fromkeys(statements)))


def _needed(body: list[ast.stmt], entry: ast.stmt, wanted: set[str]) -> list[ast.stmt]:
    """Definitions are kept if they are reached, and other statements unless they use the entry point or only print."""
    after_entry = bound_names(entry)
    setup = []
    for node in body:
        if isinstance(node, (*DEFINITIONS, ast.Import, ast.ImportFrom)) or node is entry:
            continue
        if read_names(node) & {*after_entry, "print"} and not bound_names(node) & read_names(entry):
            after_entry |= bound_names(node)
        elif not isinstance(node, ast.Assign | ast.AnnAssign) or not bound_names(node):
            setup.append(node)
    kept = set(setup)
    while True:
        wanted = wanted.union(*map(read_names, kept))
        reached = {node for node in body if bound_names(node) & wanted or _has_hidden_effect(node)}
        if reached <= kept:
            return [node for node in body if node in kept]
        kept |= reached


def _has_hidden_effect(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and (node.module == "__future__" or node.names[0].name == "*")


def _absolute(node: _Import, importer: Module) -> _Import:
    return node if isinstance(node, ast.Import) else ast.ImportFrom(imported_module(node, importer), node.names, 0)


def _rename(lines: list[str], entry: ast.stmt, name: str, reference: str) -> None:
    uses = [
        (node.lineno, node.col_offset) for node in ast.walk(entry) if isinstance(node, ast.Name) and node.id == name
    ]
    for line, column in sorted(uses, reverse=True):
        text = lines[line - 1].encode()
        lines[line - 1] = (text[:column] + reference.encode() + text[column + len(name.encode()) :]).decode()
    if isinstance(entry, DEFINITIONS):
        lines[entry.lineno - 1] = re.sub(
            rf"\b(def|class)\s+{name}\b", rf"\1 {reference}", lines[entry.lineno - 1], count=1
        )


def _text(node: ast.stmt, lines: list[str]) -> str:
    """With the comments just above it."""
    start = min(inner.lineno for inner in (node, *getattr(node, "decorator_list", ()))) - 1
    while start and lines[start - 1].startswith(("#", "\0")) and not lines[start - 1].startswith("#!"):
        start -= 1
    return "\n".join(line for line in lines[start : node.end_lineno] if line != "\0")
