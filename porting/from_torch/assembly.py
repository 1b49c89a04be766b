"""Puts a port's file together: the user's code, its imports, and the part of the library that it needs."""

import ast
import re
import sys
from collections.abc import Collection, Iterator, Mapping

from analyzers.python.statements import (
    read_names,
)
from analyzers.splices import Splice, apply_splices
from porting.from_torch import library
from porting.from_torch.draft import DROPPED, Draft
from porting.from_torch.facts import Function, local_names
from porting.from_torch.text import Text
from porting.python.formatting import WIDTH, formatted

_HEADING = "# PyTorch's layers and functions in JAX, with PyTorch's arguments, defaults and weight layouts."


def users_code(draft: Draft, left_out: Collection[ast.stmt], replaced: Mapping[ast.AST, str]) -> str:
    text, tree = draft.text, draft.facts.tree
    edits = [Splice(text.start(node), text.end(node), code) for node, code in replaced.items()]
    edits += [Splice(text.start(node), text.end(node), DROPPED) for node in left_out]
    code = _without_dropped(apply_splices(text.text, edits + draft.part_edits(tree, edits)))
    return _wrapped(code, set(text.text.split("\n")))


def _without_dropped(code: str) -> str:
    """A block that loses its only statement gets `pass`."""
    lines = code.split("\n")
    kept: list[str] = []
    is_after_gap = False
    for number, line in enumerate(lines):
        if not line.lstrip().startswith(DROPPED):
            if line.strip() or not is_after_gap:
                kept.append(line.replace(DROPPED, "pass"))
            is_after_gap &= not line.strip()
            continue
        margin = line[: line.index(DROPPED)]
        before = next((each for each in reversed(kept) if _is_code(each)), margin + "_")
        after = next((each for each in lines[number + 1 :] if _is_code(each)), "")
        opens_block = not before.startswith(margin) or len(before) - len(before.lstrip()) < len(margin)
        if margin and opens_block and re.search(r":\s*(#.*)?$", before) and not after.startswith(margin):
            kept.append(f"{margin}pass")
        is_after_gap = not kept or not kept[-1].strip() or (opens_block and after.startswith(margin))
    return "\n".join(kept)


def _is_code(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith("#")


def _wrapped(code: str, own_lines: Collection[str]) -> str:
    """Wraps the one-line statements that the translation made too long."""
    text, lines, edits = Text(code), code.split("\n"), []
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Assign | ast.Return | ast.Expr) and node.lineno == node.end_lineno:
            line = lines[node.lineno - 1]
            if len(line) > WIDTH and line not in own_lines and line.strip() == text.of(node):
                edits.append(
                    Splice(
                        text.start(node), text.end(node), "\n".join(formatted(line.strip(), text.margin(node))).lstrip()
                    )
                )
    return apply_splices(code, edits)


def library_code(names: Collection[str], renames: Mapping[str, str]) -> tuple[str, set[str]]:
    """With the modules that it needs imported."""
    needed = library.needed_for(name for name in names if name in library.definitions())
    modules = {use.id for each in needed for use in library.global_uses(each.node)} & library.IMPORTS.keys()
    return "\n\n\n".join([_HEADING, *(each.renamed(renames) for each in needed)]), modules


def with_imports(code: str, modules: Collection[str], renames: Mapping[str, str], more: str = "") -> str:
    """They go after the imports that open the file."""
    tree, text = ast.parse(code), Text(code)
    present = set(map(ast.unparse, tree.body))
    lines = [
        f"{line.partition(' as ')[0]} as {renames[name]}" if name in renames else line
        for name, line in library.IMPORTS.items()
        if name in modules
    ]
    lines = [line for line in lines if line not in present]
    standard = [line for line in lines if _is_standard(line)]
    groups = standard, [line for line in lines if line not in standard], [more] if more else []
    added = "\n\n".join("\n".join(group) for group in groups if group)
    head = _head(tree)
    end = text.text.find("\n", text.end(head[-1])) % (len(code) + 1) if head else 0
    before, after = code[:end], code[end:].lstrip("\n")
    joint = "\n" if standard and head and _is_standard(ast.unparse(head[-1])) else "\n\n"
    return (f"{before}{joint}{added}" if added else before).lstrip("\n") + f"\n\n\n{after}".rstrip() + "\n"


def _is_standard(line: str) -> bool:
    return line.startswith(("import ", "from ")) and line.split()[1].partition(".")[0] in sys.stdlib_module_names


def _head(tree: ast.Module) -> list[ast.stmt]:
    count = int(ast.get_docstring(tree) is not None)
    while count < len(tree.body) and isinstance(tree.body[count], ast.Import | ast.ImportFrom):
        count += 1
    return tree.body[:count]


def with_library(code: str, ours: str) -> str:
    """The library comes last, so that the user's code opens the file, unless importing the file would need it."""
    tree, text = ast.parse(code), Text(code)
    defined = local_names(ast.parse(ours)) - local_names(tree)
    functions = {node.name: node for node in tree.body if isinstance(node, Function | ast.ClassDef)}
    for number, node in enumerate(tree.body):
        parts = list(_run_on_import(node))
        reached = set().union(*map(read_names, parts))
        has_call = any(isinstance(each, ast.Call) for part in parts for each in ast.walk(part))
        called = list(reached) if has_call else []
        for name in called:
            called += read_names(functions.get(name, ast.Pass())).difference(called)
        if defined & reached.union(called):
            end = text.text.index("\n", text.end(tree.body[number - 1]))
            return f"{code[:end]}\n\n\n{ours}\n\n\n{code[end:].lstrip()}"
    return f"{code}\n\n{ours}\n"


def _run_on_import(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            yield from (node.args, *node.decorator_list, *filter(None, [node.returns]))
        case ast.ClassDef():
            yield from (*node.bases, *node.decorator_list)
            yield from (part for each in node.body for part in _run_on_import(each))
        case _:
            yield node
