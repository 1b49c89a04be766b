"""Names and types: what a declaration makes, and what a name stands for."""

import math
import re
from abc import ABC, abstractmethod
from collections import ChainMap
from dataclasses import replace

from tree_sitter import Node

from analyzers.cuda.evaluation import Evaluator
from analyzers.cuda.names import Declaration
from analyzers.cuda.syntax import field, last_name, parts
from analyzers.cuda.types import INT, Type, array_of, plain_type, pointer_to, record_of
from analyzers.cuda.unit import Unit
from porting.from_cuda.refusal import Unsupported
from porting.from_cuda.running.memory import Memory
from porting.from_cuda.running.state import State
from porting.from_cuda.running.values import (
    Data,
    Known,
    Opaque,
    Operand,
    Place,
    Pointer,
    Record,
    Value,
    Variable,
    dtype_of,
    integer,
    scalar_of,
    type_of,
)

_UINT = plain_type("unsigned")
DIM3 = record_of("dim3", [(axis, _UINT) for axis in "xyz"])
_PAIR = re.compile(r"_*(?:hip_|nv_)?(half|bfloat16)2")
_ALIASES = {"at::Half": "half", "at::BFloat16": "__nv_bfloat16", "scalar_t": "float", "cuComplex": "float2"}
_LISTS = ("initializer_list", "argument_list", "parameter_list")
_MOST_SHARED_BYTES = 64 << 10
_REALS = {
    **dict.fromkeys(("INFINITY", "HUGE_VALF", "HUGE_VAL", "CUDART_INF_F", "DBL_MAX"), math.inf),
    "FLT_MAX": 3.4028234663852886e38,
    "FLT_MIN": 2.0**-126,
    "FLT_EPSILON": 2.0**-23,
    "NAN": math.nan,
    "M_PI": math.pi,
    "CUDART_PI_F": math.pi,
    "M_PI_2": math.pi / 2,
    "M_E": math.e,
    "M_LN2": math.log(2),
    "M_SQRT2": 2**0.5,
    "M_SQRT1_2": 0.5**0.5,
    "M_2_SQRTPI": 2 / math.pi**0.5,
    "M_LOG2E": 1 / math.log(2),
}
_INTEGERS = {
    **dict.fromkeys(("NULL", "cudaSuccess", "hipSuccess"), integer(0)),
    "INT_MAX": integer(2**31 - 1),
    "INT_MIN": integer(-(2**31)),
    "UINT_MAX": integer(2**32 - 1, "uint32"),
}


class Declarations(State, ABC):
    def __init__(self, unit: Unit, lanes: int) -> None:
        super().__init__()
        self.unit, self.text, self.lanes = unit, unit.syntax.text, lanes
        self.builtins: dict[str, Operand] = {}
        self.shared: dict[object, Memory] = {}
        self.symbols: dict[Declaration, Memory] = {}
        """The `__constant__` and `__device__` variables that were used."""
        self._outer: dict[Declaration, Value] = {}

    @abstractmethod
    def operand(self, node: Node | None) -> Operand: ...

    def value(self, node: Node | None) -> Value:
        return self.read(self.operand(node))

    def whole_number(self, node: Node | None) -> int:
        value = self.value(node)
        if not isinstance(value, Known) or not isinstance(value.data, int):
            raise Unsupported(f"`{self.text(node)}` must be one integer for all threads.")
        return value.data

    def declare(self, declaration: Declaration) -> None:
        if declaration.kind == "alias":
            self.scope[declaration.name] = self._aliased(declaration)
            return
        kind, initializer = self.declared_type(declaration), declaration.value
        if "block_tile_memory" in kind.name:
            self.scope[declaration.name] = Opaque(declaration.name)
        elif "__shared__" in declaration.qualifiers:
            self.scope[declaration.name] = self.in_shared_memory(declaration.name, kind, declaration)
        elif initializer and initializer.type in _LISTS:
            self.bind(declaration, self.built(kind, parts(initializer)))
        else:
            self.bind(declaration, self.operand(initializer) if initializer else None)

    def in_shared_memory(self, name: str, kind: Type, declaration: Declaration | None) -> Place:
        """All that is of unknown size is the launch's dynamic shared memory."""
        key = declaration if kind.size else None
        if key not in self.shared:
            scalar = scalar_of(kind)
            dtype, unit = (dtype_of(scalar), scalar.size or 0) if kind.size else ("", 0)
            self.shared[key] = Memory(name, "shared", dtype, unit, kind.size or _MOST_SHARED_BYTES)
        return Place(Pointer(self.shared[key], kind), self.active)

    def bind(self, declaration: Declaration, given: Operand | None) -> None:
        """Gives a variable or a parameter its first value."""
        name, kind = declaration.name, self.declared_type(declaration)
        if declaration.is_reference and isinstance(given, Place | Variable) and "const" not in declaration.qualifiers:
            self.scope[name] = given
            return
        value = self.read(given) if given else None
        if kind.kind == "array" and kind.element and declaration.kind == "parameter":
            kind = pointer_to(kind.element)
        if value and (declaration.base == "auto" or kind.kind == "unknown"):
            kind = type_of(value)
        if kind.kind == "array" or (kind.fields and kind != DIM3):
            scalar = scalar_of(kind)
            memory = Memory(name, "local", dtype_of(scalar), scalar.size or 0, kind.size or 0)
            self.scope[name] = place = Place(Pointer(memory, kind), self.active)
            if value:
                self._fill(place.pointer, self.converted(value, kind))
            return
        self.scope[name] = variable = Variable(name, kind, self.active)
        value = self.converted(value or integer(1), kind) if value or kind == DIM3 else None
        if isinstance(value, Known) and not self.is_on_host and self.unit.names.changes(declaration):
            value = replace(value, size=None)  # It counts something, and only starts from a size.
        if isinstance(value, Known) and value.size and value.size.names and not value.size.name:
            self.derived.setdefault(value.size, name)
        if isinstance(value, Data):
            self.graph.christen(value.ids, name)
        variable.value = value

    def _fill(self, pointer: Pointer, value: Value) -> None:
        element = pointer.element.element
        if pointer.element.kind == "array" and element and isinstance(value, Record):
            for at, each in enumerate(value.fields):
                self._fill(Pointer(pointer.memory, element, pointer.offset + at * (element.size or 0)), each)
        else:
            self.store(pointer, value)

    def built(self, kind: Type, items: list[Node]) -> Value:
        """From a list in braces or brackets. What the list leaves out is zero."""

        def item(at: int, its: Type) -> Value:
            if at >= len(items):
                return self.built(its, []) if kind != DIM3 else integer(1, "uint32")
            is_list = items[at].type == "initializer_list"
            return self.built(its, parts(items[at])) if is_list else self.converted(self.value(items[at]), its)

        if kind.kind == "array" and (element := kind.element) and element.size:
            count = kind.size // element.size if kind.size else len(items)
            return Record(array_of(element, count), tuple(item(at, element) for at in range(count)))
        if kind.fields and not (len(items) == 1 and isinstance(self.value(items[0]), Record)):
            return Record(kind, tuple(item(at, its) for at, (_, _, its) in enumerate(kind.fields)))
        return self.converted(self.value(items[0]) if items else integer(0), kind)

    def converted(self, value: Value, kind: Type) -> Value:
        if kind.kind == "pointer" and kind.element and isinstance(value, Pointer):
            return replace(value, element=kind.element)
        if kind.name == "bool" and isinstance(value, Pointer):
            return integer(1, "bool")
        if isinstance(value, Known | Data) and kind == DIM3:
            return Record(DIM3, (self.convert(value, "uint32"), integer(1, "uint32"), integer(1, "uint32")))
        if isinstance(value, Known | Data) and kind.kind in ("integer", "float"):
            number = self.convert(value, dtype_of(kind))
            if kind.kind == "float" and kind.size == 8 and not self.graph.is_setting(self.ids(number)):
                raise Unsupported("This computes in `double`, and a TPU has no 64-bit floats. Make it `float`.")
            return number
        return value

    def named(self, node: Node) -> Operand:
        name = self.text(node)
        found = self.scope.get(name) or self.builtins.get(name)
        if found is not None:
            return Opaque(name) if isinstance(found, Type) else found
        declaration = self.unit.names.resolve(node)
        if declaration and declaration.kind in ("variable", "enumerator"):
            return self._outer_name(declaration, node)
        if name == "warpSize":
            return integer(self.lanes)
        return self.real(_REALS[name]) if name in _REALS else _INTEGERS.get(name, Opaque(name))

    def _outer_name(self, declaration: Declaration, node: Node) -> Operand:
        if declaration.kind == "enumerator":
            return integer(Evaluator(self.unit).constant(node) or 0)
        inside, self.scope = self.scope, ChainMap()
        kind, given = self.declared_type(declaration), declaration.value
        if given and declaration not in self._outer:
            is_list = given.type in _LISTS
            self._outer[declaration] = self.built(kind, parts(given) if is_list else [given])
        self.scope = inside
        if given and declaration.is_scalar and not declaration.qualifiers.isdisjoint({"const", "constexpr"}):
            return self._outer[declaration]
        if "__shared__" in declaration.qualifiers:
            return self.in_shared_memory(declaration.name, kind, declaration)
        is_table = (
            given
            and declaration.extents
            and not declaration.qualifiers.isdisjoint({"const", "constexpr", "__constant__"})
        )
        if not is_table and declaration.qualifiers.isdisjoint({"__constant__", "__device__"}):
            raise Unsupported(f"`{declaration.name}` is a variable outside the function. Make it a parameter.")
        if declaration not in self.symbols:
            scalar = scalar_of(kind)
            memory = Memory(declaration.name, "global", dtype_of(scalar), scalar.size or 0, is_scratch=bool(is_table))
            self.symbols[declaration] = memory
            if is_table:
                with self.only(self.active[:1]):
                    self._fill(Pointer(memory, type_of(self._outer[declaration])), self._outer[declaration])
        return Place(Pointer(self.symbols[declaration], kind), self.active)

    def declared_type(self, declaration: Declaration) -> Type:
        declarator, whole = declaration.node, declaration.node.parent
        while whole and whole.type.endswith("declarator"):
            declarator, whole = whole, whole.parent
        return self._derived(self.type_named(field(whole, "type")), declarator)

    def type_named(self, node: Node | None) -> Type:
        if node is None:
            return Type("void")
        if node.type == "type_descriptor":
            return self._derived(self.type_named(field(node, "type")), field(node, "declarator"))
        name = " ".join(self.text(node).split())
        if (known := self.type_spelt(name)).kind != "unknown":
            return known
        if node.type == "enum_specifier":
            return INT
        if node.type in ("struct_specifier", "class_specifier") and (body := field(node, "body")):
            members = (each for member in parts(body) for each in self.unit.names.declared_by(member))
            return record_of(
                self.text(field(node, "name")), [(each.name, self.declared_type(each)) for each in members]
            )
        alias = self.unit.names.resolve(node if node.type == "qualified_identifier" else last_name(node) or node)
        if alias and alias.kind == "alias" and self.text(alias.value) != name:
            return self._aliased(alias)
        record = self.unit.records.get(self.text(last_name(node))) if node.type != "template_type" else None
        return self.type_named(record) if record else Type(name)

    def type_spelt(self, name: str) -> Type:
        """One that is in scope, or that C, CUDA or PyTorch provides."""
        if isinstance(found := self.scope.get(name), Type):
            return found
        if pair := _PAIR.fullmatch(name):
            element = plain_type("half" if pair[1] == "half" else "__nv_bfloat16")
            return record_of(name, [("x", element), ("y", element)])
        return DIM3 if name == "dim3" else plain_type(_ALIASES.get(name, name))

    def _aliased(self, alias: Declaration) -> Type:
        whole = alias.node.parent
        is_using = whole and whole.type == "alias_declaration"
        return self.type_named(field(whole, "type")) if is_using else self.declared_type(alias)

    def _derived(self, kind: Type, declarator: Node | None) -> Type:
        while declarator and declarator.type.endswith("declarator"):
            if declarator.type.endswith("pointer_declarator"):
                kind = pointer_to(kind)
            elif declarator.type.endswith("array_declarator"):
                count = field(declarator, "size")
                given = declarator.parent and field(declarator.parent, "value")
                kind = array_of(kind, self.whole_number(count) if count else len(parts(given)))
            is_wrapper = declarator.type.endswith(("parenthesized_declarator", "reference_declarator"))
            declarator = next(iter(parts(declarator)), None) if is_wrapper else field(declarator, "declarator")
        return kind
