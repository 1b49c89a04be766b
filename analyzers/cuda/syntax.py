"""The syntax tree of a preprocessed translation unit, with each node's place in the user's text."""

import re
from collections.abc import Iterator
from functools import cache

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser, Query, QueryCursor

from analyzers.cuda.expansion import Expansion
from lanewise.programs import NativeProgram
from lanewise.sources import Source
from lanewise.spans import Span

# Attributes that the grammar does not know, and that change nothing that is read here.
_UNKNOWN_ATTRIBUTES = (
    *(f"{name}(...)=" for name in ("__align__", "__builtin_align__", "__cluster_dims__", "__maxnreg__", "_Pragma")),
    *(f"{name}=" for name in ("__grid_constant__", "__managed__", "CUDART_CB", "__noinline__")),
)
_SPACED_LAUNCH = re.compile(rb"<< <|>> >(?= ?\()")


@cache
def _language() -> Language:
    return Language(tree_sitter_cuda.language())


@cache
def _query(types: tuple[str, ...]) -> Query:
    return Query(_language(), "[" + " ".join(f"({each})" for each in types) + "] @node")


class Syntax:
    def __init__(self, program: NativeProgram, unit: Source, predefined: tuple[str, ...]) -> None:
        self.expansion = Expansion(program, unit, (*predefined, *_UNKNOWN_ATTRIBUTES))
        # One byte a character, so that the tree's offsets are the text's.
        data = self.expansion.text.encode("ascii", "replace")
        data = _SPACED_LAUNCH.sub(lambda found: found[0].replace(b" ", b"") + b" ", data)
        self.root = Parser(_language()).parse(data).root_node

    def text(self, node: Node | None) -> str:
        """With macros expanded."""
        return self.expansion.text[node.start_byte : node.end_byte] if node else ""

    def as_written(self, node: Node) -> str:
        """The user's own text. For what came out of a macro's body, that is the macro's call."""
        source, start, end = self.expansion.origin(node.start_byte, node.end_byte)
        return source.text[start:end]

    def span(self, node: Node) -> Span:
        return self.expansion.span(node.start_byte, node.end_byte)


def find(root: Node, *types: str) -> list[Node]:
    """The nodes of these types within `root`, in the order of the text."""
    found = QueryCursor(_query(types)).captures(root).get("node", [])
    return sorted(found, key=lambda node: (node.start_byte, -node.end_byte))


def field(node: Node | None, *names: str) -> Node | None:
    """Follows a chain of fields."""
    for name in names:
        node = node.child_by_field_name(name) if node else None
    return node


def parts(node: Node | None) -> list[Node]:
    """The items of a list, such as arguments or statements."""
    return [child for child in node.named_children if child.type != "comment"] if node else []


def ancestors(node: Node) -> Iterator[Node]:
    parent = node.parent
    while parent:
        yield parent
        parent = parent.parent


def unwrapped(node: Node) -> Node:
    """Without parentheses."""
    while node.type in ("parenthesized_expression", "condition_clause") and len(inner := parts(node)) == 1:
        node = inner[0]
    return node


def last_name(node: Node | None) -> Node | None:
    """The `f` of `a::b::f<T>` and of `x.f`."""
    while node and (inner := field(node, "name") or field(node, "field")):
        node = inner
    return node


def template_arguments(name: Node | None) -> list[Node]:
    """Those of `a::f<T, 4>`."""
    while name and name.type in ("qualified_identifier", "field_expression"):
        name = field(name, "name") or field(name, "field")
    return parts(field(name, "arguments")) if name and name.type.startswith("template_") else []
