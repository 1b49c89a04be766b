"""Whether a function reads as if it gathered or scattered. Only tracing can tell for sure."""

import ast

from analyzers.python.outline import outline, syntax_tree
from lanewise.sources import Source

_CALLS = frozenset({"take", "gather", "segment_sum", "scatter_add", "Embed"})


def may_gather(source: Source, entry: str) -> bool:
    tree, reached = syntax_tree(source), {found.name for found in outline(source).reached_from(entry)}
    definitions = [node for node in tree.body if getattr(node, "name", None) in reached] if tree else []
    for node in (each for definition in definitions for each in ast.walk(definition)):
        match node:
            case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)) if name in _CALLS:
                return True
            case ast.Subscript(slice=ast.Tuple(elts=[index, *_]) | index) if _may_be_an_array(index):
                return True
    return False


def _may_be_an_array(index: ast.expr) -> bool:
    return not isinstance(index, ast.Constant | ast.Slice | ast.UnaryOp | ast.Tuple)
