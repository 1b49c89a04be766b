"""Names and types: what a declaration makes, and what a name stands for."""

from abc import ABC
from collections import ChainMap
from collections.abc import Iterator

from tree_sitter import Node

from analyzers.cuda.behaviour import UNKNOWN, Behaviour, Buffer, Space
from analyzers.cuda.evaluation import Evaluator
from analyzers.cuda.expressions import Symbol
from analyzers.cuda.names import Declaration
from analyzers.cuda.scalars import integer_type
from analyzers.cuda.syntax import ancestors, field, last_name, parts
from analyzers.cuda.types import DOUBLE, INT, UNKNOWN_TYPE, Type, array_of, plain_type, pointer_to, record_of
from analyzers.cuda.walking.state import State
from analyzers.cuda.walking.values import (
    NOTHING_KNOWN,
    Group,
    Lambda,
    Number,
    Operand,
    Place,
    Pointer,
    Value,
    Variable,
    apply,
    opaque,
    unknown,
)

_CONSTANT = frozenset({"const", "constexpr"})
_LISTS = ("initializer_list", "argument_list", "parameter_list", "parameter_declaration")


class Declarations(State, ABC):
    def __init__(self, behaviour: Behaviour, lanes: int) -> None:
        super().__init__(behaviour, lanes)
        self._buffers: dict[Declaration, Buffer] = {}
        self._outer_names: dict[tuple[str, object], Operand] = {}
        self._outer_types: dict[Node, Type] = {}

    def declare(self, node: Node) -> None:
        for declaration in self.unit.names.declared_by(node):
            if declaration.kind == "alias":
                self.scope[declaration.name] = self._aliased(declaration)
                continue
            initializer = declaration.value
            while initializer and initializer.type in _LISTS and len(inner := parts(initializer)) == 1:
                initializer = inner[0]
            if not declaration.qualifiers.isdisjoint({"__shared__", "__device__"}) or declaration.extents:
                kind = self.declared_type(declaration)
                if kind.kind != "pointer" or "__shared__" in declaration.qualifiers:
                    self.value(initializer)
                    self.scope[declaration.name] = self._in_memory(declaration, kind)
                    continue
            self.bind(declaration, self.operand(initializer), initializer)

    def bind(self, declaration: Declaration, given: Operand, node: Node | None) -> None:
        """Gives a variable or a parameter its first value."""
        is_constant = not _CONSTANT.isdisjoint(declaration.qualifiers) and declaration.is_scalar
        if declaration.is_reference and not is_constant and isinstance(given, Place | Variable):
            if isinstance(given, Variable) and not given.is_constant:
                given.has_escaped = True
            self.scope[declaration.name] = given
            return
        kind = self.declared_type(declaration)
        if kind.kind == "array" and kind.element:
            kind = pointer_to(kind.element)
        value = self.read(given, node)
        kind = value.type if declaration.base == "auto" else kind
        self.scope[declaration.name] = variable = Variable(declaration.name, kind, is_constant)
        self.values[variable] = self.converted(value, kind)

    def converted(self, value: Value, kind: Type) -> Value:
        if isinstance(value, Group | Lambda):
            return value
        if kind.kind == "pointer" and kind.element:
            return value._replace(element=kind.element) if isinstance(value, Pointer) else unknown(kind)
        if isinstance(value, Pointer):
            return value if kind.kind == "unknown" else unknown(kind)
        if value.promotion and value.promotion.operations and kind.kind in ("float", "integer") and kind != DOUBLE:
            self.behaviour.promotions.append(value.promotion)
        expression, bits = value.expression, integer_type(kind.name)
        if (kind.kind == "float") != (value.type.kind == "float"):
            expression = opaque(expression)
        elif kind.name == "bool" and value.type.name != "bool":
            expression = apply("!=", expression, 0)
        elif bits and (isinstance(expression, int) or int(bits[1:]) < 32):
            # An index that is not yet known is taken to fit in 32 bits.
            expression = apply(bits, expression)
        return Number(expression, kind)

    def named(self, node: Node) -> Operand:
        name = self.text(node)
        found = self.scope.get(name)
        if found is None:
            key = name, self.stack[-1] if self.stack else None
            if key not in self._outer_names:
                self._outer_names[key] = self._outer_name(node)
            found = self._outer_names[key]
        if isinstance(found, Place) and found.pointer.buffer.space == "shared":
            self.use_shared(found.pointer.buffer)
        return NOTHING_KNOWN if isinstance(found, Type) else found

    def use_shared(self, buffer: Buffer) -> None:
        if buffer not in self.behaviour.shared:
            self.behaviour.shared.append(buffer)

    def constant(self, node: Node | None) -> int | None:
        value = self.value(node)
        return value.expression if isinstance(value, Number) and isinstance(value.expression, int) else None

    def declared_type(self, declaration: Declaration) -> Type:
        declarator, whole = declaration.node, declaration.node.parent
        while whole and whole.type.endswith("declarator"):
            declarator, whole = whole, whole.parent
        return self._derived(self.type_named(field(whole, "type")), declarator)

    def type_named(self, node: Node | None) -> Type:
        if node is None:
            return UNKNOWN_TYPE
        if node.type == "type_descriptor":
            return self._derived(self.type_named(field(node, "type")), field(node, "declarator"))
        name = " ".join(self.text(node).split())
        if isinstance(found := self.scope.get(name), Type):
            return found
        if found or node.type == "placeholder_type_specifier":
            return UNKNOWN_TYPE
        if (plain := plain_type(name)).size:
            return plain
        if node not in self._outer_types:
            self._outer_types[node] = UNKNOWN_TYPE  # A record may point at its own kind.
            inside, self.scope = self.scope, ChainMap()
            self._outer_types[node] = self._outer_type(node, name)
            self.scope = inside
        return self._outer_types[node]

    def type_spelt(self, name: str) -> Type:
        """As a launch names it."""
        record = self.unit.records.get(name)
        return self.type_named(record) if record else plain_type(name)

    def _outer_type(self, node: Node, name: str) -> Type:
        body = field(node, "body")
        if node.type in ("struct_specifier", "class_specifier") and body:
            is_derived = any(each.type == "base_class_clause" for each in parts(node))
            return UNKNOWN_TYPE if is_derived else record_of(self.text(field(node, "name")), self._members(body))
        if node.type == "template_type":
            return Type(name)
        alias = self.unit.names.resolve(node if node.type == "qualified_identifier" else last_name(node) or node)
        if alias and alias.kind == "alias" and (aliased := self._aliased(alias)).kind != "unknown":
            return aliased
        record = None if alias and alias.kind != "alias" else self.unit.records.get(self.text(last_name(node)))
        return self.type_named(record) if record else Type(name)

    def _members(self, body: Node) -> Iterator[tuple[str, Type]]:
        for member in parts(body):
            declared = self.unit.names.declared_by(member) if member.type == "field_declaration" else []
            if member.type == "field_declaration" and (not declared or parts(member)[-1].type == "bitfield_clause"):
                yield "", UNKNOWN_TYPE
            for each in declared:
                is_method = each.node.parent and each.node.parent.type == "function_declarator"
                if "static" not in each.qualifiers and not is_method:
                    yield each.name, self.declared_type(each)

    def _aliased(self, alias: Declaration) -> Type:
        whole = alias.node.parent
        is_using = whole and whole.type == "alias_declaration"
        return self.type_named(field(whole, "type")) if is_using else self.declared_type(alias)

    def _derived(self, kind: Type, declarator: Node | None) -> Type:
        """Declarators read from the outside in: `*p[4]` is an array of pointers."""
        while declarator and declarator.type.endswith("declarator"):
            if declarator.type.endswith("pointer_declarator"):
                kind = pointer_to(kind)
            elif declarator.type.endswith("array_declarator"):
                kind = array_of(kind, self.constant(field(declarator, "size")))
            is_wrapper = declarator.type.endswith(("parenthesized_declarator", "reference_declarator"))
            declarator = next(iter(parts(declarator)), None) if is_wrapper else field(declarator, "declarator")
        return kind

    def _in_memory(self, declaration: Declaration, kind: Type) -> Place:
        words = declaration.qualifiers
        space: Space = "shared" if "__shared__" in words else "global" if "__device__" in words else "other"
        space = "other" if "__constant__" in words else space
        buffer = self._buffers.setdefault(declaration, Buffer(declaration.name, space, kind, declaration))
        return Place(Pointer(buffer, 0, kind))

    def _outer_name(self, node: Node) -> Operand:
        if self.text(node) == "warpSize":
            return Number(self.lanes, INT)
        declaration = self.unit.names.resolve(node)
        if declaration is None or declaration.kind not in ("variable", "enumerator"):
            return NOTHING_KNOWN
        inside, self.scope = self.scope, ChainMap()
        kind = INT if declaration.kind == "enumerator" else self.declared_type(declaration)
        self.scope = inside
        if declaration.is_scalar and not _CONSTANT.isdisjoint(declaration.qualifiers):
            value = Evaluator(self.unit).constant(node)
            if value is not None:
                return Number(value, kind if kind.kind == "integer" else INT)
            return Number(Symbol(declaration.name, declaration) if kind.kind == "float" else UNKNOWN, kind)
        if "__constant__" in declaration.qualifiers and declaration.is_scalar:
            return Number(Symbol(declaration.name, declaration), kind)
        is_field = any(each.type == "field_declaration" for each in ancestors(declaration.node))
        return unknown(kind) if is_field else self._in_memory(declaration, kind)
