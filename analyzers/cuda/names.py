"""Declarations, and which one a name refers to."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from tree_sitter import Node

from analyzers.cuda.syntax import Syntax, ancestors, field, find, last_name, parts, unwrapped

Kind = Literal["variable", "parameter", "type_parameter", "alias", "enumerator"]

_KINDS: dict[str, Kind] = {
    "declaration": "variable",
    "field_declaration": "variable",
    "type_definition": "alias",
    "parameter_declaration": "parameter",
    "optional_parameter_declaration": "parameter",
    "variadic_parameter_declaration": "parameter",
}
_NAMES = frozenset({"identifier", "field_identifier", "type_identifier", "primitive_type"})
_NAMED_SCOPES = ("namespace_definition", "struct_specifier", "class_specifier", "enum_specifier")
_MAX_ALIASES = 16


@dataclass(frozen=True, eq=False)
class Declaration:
    kind: Kind
    name: str
    """Empty for a parameter that has none."""
    node: Node
    """The name, where there is one."""
    base: str = ""
    """The type without qualifiers, pointers or extents: the `float` of `const float* x`."""
    qualifiers: frozenset[str] = frozenset()
    """Such as `const`, `extern` and `__shared__`."""
    pointers: int = 0
    is_reference: bool = False
    extents: tuple[Node | None, ...] = ()
    """An array's sizes, outermost first."""
    value: Node | None = None
    """The initializer, or the default."""

    @property
    def type(self) -> str:
        """As C++, with an array decayed and without `&` or `__restrict__`."""
        return "const " * ("const" in self.qualifiers) + self.base + "*" * (self.pointers + bool(self.extents))

    @property
    def is_scalar(self) -> bool:
        return not self.pointers and not self.extents


class Names:
    def __init__(self, syntax: Syntax) -> None:
        self._syntax = syntax
        self._tables: dict[Node, dict[str, list[Declaration]]] = {}
        self._declared: dict[Node, list[Declaration]] = {}
        self._changed: dict[Node, dict[str, list[tuple[Node, Node]]]] = {}
        self._named_scopes: dict[str, list[Node]] | None = None

    def resolve(self, name: Node) -> Declaration | None:
        """What an identifier, plain or qualified, refers to. None if that is a library's, or is in doubt."""
        wanted = self._syntax.text(last_name(name))
        if name.type == "qualified_identifier" and field(name, "scope"):
            while (inner := field(name, "name")) and inner.type == "qualified_identifier":
                name = inner
            scopes = self._scopes_named(self._syntax.text(last_name(field(name, "scope"))))
            found = [each for scope in scopes for each in self._table(scope).get(wanted, [])]
            return found[0] if len(found) == 1 else None
        for scope in ancestors(name):
            in_any_order = scope.type == "field_declaration_list"
            for declaration in reversed(self._table(scope).get(wanted, [])):
                if in_any_order or declaration.node.start_byte <= name.start_byte:
                    return declaration
        # `using namespace`, or another block of the same namespace, brings it here.
        found = [each for scope in self._namespaces for each in self._table(scope).get(wanted, [])]
        return found[0] if len(found) == 1 else None

    @cached_property
    def _namespaces(self) -> list[Node]:
        return list(filter(None, (field(each, "body") for each in find(self._syntax.root, "namespace_definition"))))

    def declared_by(self, node: Node) -> list[Declaration]:
        """Each declaration is made once, so that it can be told by identity."""
        if node not in self._declared:
            self._declared[node] = list(self._read(node))
        return self._declared[node]

    def changes(self, declaration: Declaration) -> list[Node]:
        """The expressions in its function that assign to a variable, or that take its address."""
        function = next((each for each in ancestors(declaration.node) if each.type == "function_definition"), None)
        if function is None:
            return []
        if function not in self._changed:
            self._changed[function] = self._changes_by_name(function)
        namesakes = self._changed[function].get(declaration.name, [])
        return [change for name, change in namesakes if self.resolve(name) is declaration]

    def underlying(self, type_name: Node | None) -> str:
        """A type's spelling, seen through aliases and with single spaces."""
        for _ in range(_MAX_ALIASES):
            is_name = type_name and type_name.type in ("type_identifier", "qualified_identifier")
            alias = self.resolve(type_name) if type_name and is_name else None
            if alias is None or alias.kind != "alias" or not alias.is_scalar:
                break
            type_name = alias.value
        return " ".join(self._syntax.text(type_name).split())

    def underlying_base(self, declaration: Declaration) -> str:
        written = next((found for each in ancestors(declaration.node) if (found := field(each, "type"))), None)
        return self.underlying(written)

    def _changes_by_name(self, function: Node) -> dict[str, list[tuple[Node, Node]]]:
        changed: dict[str, list[tuple[Node, Node]]] = {}
        kinds = ("assignment_expression", "update_expression", "pointer_expression", "gnu_asm_output_operand")
        for node in find(function, *kinds):
            target = field(node, "left") or field(node, "argument") or field(node, "value")
            if target and self._syntax.text(field(node, "operator")) != "*":
                name = unwrapped(target)
                while name.type == "field_expression" and (owner := field(name, "argument")):
                    name = owner
                changed.setdefault(self._syntax.text(name), []).append((name, node))
        return changed

    def _scopes_named(self, name: str) -> list[Node]:
        if self._named_scopes is None:
            self._named_scopes = {}
            for scope in find(self._syntax.root, *_NAMED_SCOPES):
                if body := field(scope, "body"):
                    self._named_scopes.setdefault(self._syntax.text(last_name(field(scope, "name"))), []).append(body)
        return self._named_scopes.get(name, [])

    def _table(self, scope: Node) -> dict[str, list[Declaration]]:
        if scope not in self._tables:
            table: dict[str, list[Declaration]] = {}
            for declaration in (each for member in self._members(scope) for each in self.declared_by(member)):
                table.setdefault(declaration.name, []).append(declaration)
            self._tables[scope] = table
        return self._tables[scope]

    def _members(self, scope: Node) -> Iterator[Node]:
        """The nodes that may declare a name directly in `scope`."""
        if scope.type in ("function_definition", "lambda_expression"):
            yield from parts(field(signature(scope), "parameters"))
        elif scope.type == "template_declaration":
            yield from parts(field(scope, "parameters"))
        elif not scope.type.endswith("expression"):
            for member in parts(scope):
                yield member
                enumeration = member if member.type == "enum_specifier" else field(member, "type")
                if enumeration and enumeration.type == "enum_specifier":
                    yield from parts(field(enumeration, "body"))
                is_open = member.type == "linkage_specification" or member.type == "namespace_definition"
                if is_open and not field(member, "name") and (body := field(member, "body")):
                    yield from parts(body)

    def _read(self, node: Node) -> Iterator[Declaration]:
        text = self._syntax.text
        if node.type.endswith("type_parameter_declaration"):
            name = field(node, "name") or next(iter(parts(node)), None)
            yield Declaration("type_parameter", text(name), name or node, value=field(node, "default_type"))
        elif node.type == "enumerator" and (name := field(node, "name")):
            yield Declaration("enumerator", text(name), name, "int", frozenset({"const"}), value=field(node, "value"))
        elif node.type == "alias_declaration" and (name := field(node, "name")):
            pointers, aliased = text(field(node, "type", "declarator")).count("*"), field(node, "type", "type")
            yield Declaration("alias", text(name), name, text(aliased), pointers=pointers, value=aliased)
        elif kind := _KINDS.get(node.type):
            declarators = node.children_by_field_name("declarator")
            if kind == "parameter" and not declarators and text(node) != "void":
                yield Declaration(kind, "", node, text(field(node, "type")))
            yield from (self._read_declarator(kind, node, declarator) for declarator in declarators)

    def _read_declarator(self, kind: Kind, whole: Node, declarator: Node) -> Declaration:
        text = self._syntax.text
        value = field(whole, "type" if kind == "alias" else "default_value") or field(declarator, "value")
        layers = [declarator]
        while layers[-1].type not in _NAMES and (inner := _inner_declarator(layers[-1])):
            layers.append(inner)
        if kind == "variable" and declarator.type == "function_declarator":
            # The grammar reads `dim3 grid(n, m);` as a function.
            value = field(declarator, "parameters")
        return Declaration(
            kind,
            text(layers[-1]) if layers[-1].type in _NAMES else "",
            layers[-1],
            base=" ".join(text(field(whole, "type")).split()),
            qualifiers=frozenset(text(child) for child in whole.children if text(child).isidentifier()),
            pointers=sum(layer.type.endswith("pointer_declarator") for layer in layers),
            is_reference=any(layer.type.endswith("reference_declarator") for layer in layers),
            extents=tuple(field(each, "size") for each in reversed(layers) if each.type.endswith("array_declarator")),
            value=value,
        )


def signature(function: Node) -> Node | None:
    """The declarator that holds a function's name and parameters."""
    declarator = field(function, "declarator")
    while declarator and not field(declarator, "parameters"):
        declarator = _inner_declarator(declarator)
    return declarator


def _inner_declarator(declarator: Node) -> Node | None:
    wraps_one = declarator.type in ("reference_declarator", "parenthesized_declarator", "variadic_declarator")
    return field(declarator, "declarator") or (next(iter(parts(declarator)), None) if wraps_one else None)
