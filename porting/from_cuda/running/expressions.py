"""Expressions, apart from calls."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from tree_sitter import Node

from analyzers.cuda.arithmetic import integer_literal
from analyzers.cuda.syntax import field, parts, unwrapped
from analyzers.cuda.types import Type, plain_type
from analyzers.cuda.unit import Unit
from porting.from_cuda.refusal import CannotLift, Unsupported
from porting.from_cuda.running.arithmetic import OPERATORS, common_dtype
from porting.from_cuda.running.declarations import Declarations
from porting.from_cuda.running.values import (
    Address,
    Data,
    Known,
    Number,
    Opaque,
    Operand,
    Place,
    Pointer,
    Record,
    Value,
    Variable,
    integer,
    is_varied,
    type_of,
)

_BOOL = plain_type("bool")
_WORDS = {"and": "&&", "or": "||", "not": "!"}
_WRAPPERS = ("parenthesized_expression", "condition_clause", "type_descriptor", "subscript_argument_list")


class Expressions(Declarations, ABC):
    def __init__(self, unit: Unit, lanes: int) -> None:
        super().__init__(unit, lanes)
        self.sites: dict[Node, int] = {}
        """Each expression that has run, with the number by which the graph knows it."""
        self._literals: dict[Node, Value] = {}
        self._handlers: dict[str, Callable[[Node], Operand]] = {
            **dict.fromkeys(("identifier", "qualified_identifier", "type_identifier"), self.named),
            **dict.fromkeys(("number_literal", "char_literal", "true", "false", "null"), self._literal),
            **dict.fromkeys(("string_literal", "concatenated_string", "template_function"), lambda node: Opaque()),
            **dict.fromkeys((*_WRAPPERS, "parameter_declaration"), lambda node: self.operand(parts(node)[-1])),
            "binary_expression": self._binary,
            "unary_expression": self._unary,
            "update_expression": self._update,
            "assignment_expression": self._assignment,
            "conditional_expression": self._conditional,
            "subscript_expression": self._subscript,
            "pointer_expression": self._pointer,
            "field_expression": self._field,
            "cast_expression": lambda node: self.cast(self.type_named(field(node, "type")), field(node, "value")),
            "compound_literal_expression": self._compound,
            "sizeof_expression": self._sizeof,
            "comma_expression": lambda node: [*map(self.value, parts(node))][-1],
            "call_expression": self.call,
            "lambda_expression": self.closure,
        }

    @abstractmethod
    def call(self, node: Node) -> Operand: ...

    @abstractmethod
    def applied(self, callee: Node, templates: list[Node], arguments: list[Node], *, is_used: bool) -> Operand: ...

    @abstractmethod
    def closure(self, node: Node) -> Operand: ...

    @abstractmethod
    def overloaded(self, symbol: str, operands: list[Operand]) -> Operand: ...

    def operand(self, node: Node | None) -> Operand:
        if node is None or node.type not in self._handlers:
            raise Unsupported(f"`{self.text(node)[:40]}` is a kind of expression that cannot be lifted.")
        outer, self.graph.site = self.graph.site, self.sites.setdefault(node, len(self.sites))
        try:
            return self._handlers[node.type](node)
        except CannotLift as refusal:
            refusal.span = refusal.span or self.unit.syntax.span(node)
            raise
        finally:
            self.graph.site = outer

    def truth(self, node: Node | None) -> Number:
        return self.number(self.converted(self.value(node), _BOOL))

    def cast(self, kind: Type, node: Node | None) -> Value:
        return self.converted(self.value(node), kind)

    def _literal(self, node: Node) -> Value:
        if node not in self._literals:
            self._literals[node] = self._parsed(self.text(node).replace("'", "" if node.type[0] == "n" else "'"))
        return self._literals[node]

    def _parsed(self, text: str) -> Value:
        if text in ("true", "false", "NULL", "nullptr"):
            return integer(int(text == "true"), "bool")
        whole = integer_literal(text.lstrip("+-"))
        if whole is None:
            return self.real(float.fromhex(text.rstrip("fFlL")) if "x" in text else float(text.rstrip("fFlL")))
        suffix = "" if text[0] == "'" else re.sub(r".*?([ul]*)$", r"\1", text.lower(), count=1)
        is_unsigned = "u" in suffix or (text[:2].lower() == "0x" and 2**31 <= whole < 2**32)
        is_long = "l" in suffix or whole >= (2**32 if is_unsigned else 2**31)
        whole = (whole + 2**63) % 2**64 - 2**63
        return integer(-whole if text[0] == "-" else whole, f"{'u' * is_unsigned}int{64 if is_long else 32}")

    def _symbol(self, node: Node) -> str:
        symbol = self.text(field(node, "operator"))
        return _WORDS.get(symbol, symbol)

    def _binary(self, node: Node) -> Operand:
        symbol, left, right = self._symbol(node), field(node, "left"), field(node, "right")
        name = field(left, "left")
        if symbol == ">" and left and name and right and right.type == "parenthesized_expression":
            # The grammar may read `f<32>(x)` as two comparisons.
            is_name = name.type.endswith("identifier") and self._symbol(left) == "<"
            if is_name and isinstance(self.named(name), Opaque):
                return self.applied(name, parts(left)[1:], parts(right), is_used=True)
        if symbol not in ("&&", "||"):
            return self.combined(symbol, self.value(left), self.value(right))
        first, decided = self.truth(left), integer(int(symbol == "||"), "bool")
        if isinstance(first, Data):
            return self.binary("and" if symbol == "&&" else "or", first, self.truth(right))
        arms = (lambda: self.truth(right)), (lambda: decided)
        return self._chosen(first, *(arms if symbol == "&&" else arms[::-1]))

    def combined(self, symbol: str, left: Value, right: Value) -> Value:
        match left, right:
            case Known() | Data(), Known() | Data():
                return self.binary(OPERATORS[symbol], left, right)
            case Pointer(), Known() | Data() if symbol in "+-":
                return self.moved(left, self.unary("-", self.convert(right, "int64")) if symbol == "-" else right)
            case Known() | Data(), Pointer() if symbol == "+":
                return self.moved(right, left)
            case Pointer(shift=None), Pointer(shift=None) if left.memory is right.memory:
                first, second = (Known("int64", each.offset // (each.element.size or 1)) for each in (left, right))
                return self.binary(OPERATORS[symbol], first, second)
            case Pointer(), Known(data=0) if symbol in ("==", "!="):
                return integer(int(symbol == "!="), "bool")
        return self.read(self.overloaded(symbol, [left, right]))

    def moved(self, pointer: Pointer, by: Number) -> Pointer:
        step, memory = pointer.element.size or 1, pointer.memory
        if isinstance(by, Known):
            return Pointer(memory, pointer.element, pointer.offset + by.data * step, pointer.shift)
        memory.unit = memory.unit or step
        shift = self.convert(by, "int32")
        shift = shift if step == memory.unit else self.binary("mul", shift, integer(step // memory.unit))
        shift = self.binary("add", pointer.shift, shift) if pointer.shift else shift
        return replace(pointer, shift=Data("int32", self.ids(shift)))

    def _unary(self, node: Node) -> Value:
        symbol, argument = self._symbol(node), field(node, "argument")
        return self.unary(symbol, self.truth(argument) if symbol == "!" else self.number(self.value(argument)))

    def _update(self, node: Node) -> Value:
        target, symbol = self.operand(field(node, "argument")), self._symbol(node)
        before = self.read(target)
        after = self._assign(target, self.combined(symbol[0], before, integer(1)))
        return after if self.text(node).startswith(symbol) else before

    def _assignment(self, node: Node) -> Operand:
        symbol, right = self._symbol(node)[:-1], field(node, "right")
        if right and right.type == "initializer_list":
            target = self.operand(field(node, "left"))
            return self._assign(target, self.built(self._type_at(target), parts(right)))
        value, left = self.value(right), field(node, "left")
        owner = self.scope.get(self.text(field(left, "argument"))) if field(left, "field") else None
        if isinstance(owner, Variable) and isinstance(owner.value, Record):
            # A `dim3` is no memory, so that its sizes keep their formulas.
            axes = list(owner.value.fields)
            at = "xyz".index(self.text(field(left, "field")))
            axes[at] = self.convert(self.number(self.combined(symbol, axes[at], value) if symbol else value), "uint32")
            return self._assign(owner, Record(owner.type, tuple(axes)))
        target = self.operand(left)
        if not symbol:
            return self._assign(target, value)
        before = self.read(target)
        if isinstance(before, Record):
            return self.overloaded(f"{symbol}=", [target, value])
        if symbol == "-" and isinstance(value, Data):
            symbol, value = "+", self.unary("-", value)  # So that a running difference is a sum.
        return self._assign(target, self.combined(symbol, before, value))

    def _type_at(self, target: Operand) -> Type:
        if isinstance(target, Place):
            return target.pointer.element
        return target.type if isinstance(target, Variable) else type_of(target)

    def _assign(self, target: Operand, value: Value) -> Value:
        self.write(target, value := self.converted(value, self._type_at(target)))
        return value

    def _conditional(self, node: Node) -> Value:
        test, chosen, other = (field(node, name) for name in ("condition", "consequence", "alternative"))
        return self._chosen(self.truth(test), lambda: self.value(chosen), lambda: self.value(other))

    def _chosen(self, test: Number, first: Callable[[], Value], second: Callable[[], Value]) -> Value:
        if isinstance(test, Data):
            return self.either(test, *self.both_ways(test, first, second))
        if np.all(test.data) or not np.any(test.data):
            value = first() if np.all(test.data) else second()
            return replace(value, size=None) if isinstance(value, Known) and is_varied(test.data) else value
        threads, arms = self.active, []
        sides = np.flatnonzero(test.data), np.flatnonzero(test.data == 0)
        for positions, arm in zip(sides, (first, second), strict=True):
            with self.only(threads[positions]):
                arms.append(arm())
        numbers = [each for each in arms if isinstance(each, Known | Data)]
        if len(numbers) == 2 and numbers[0].dtype != numbers[1].dtype:
            arms = [self.convert(each, common_dtype(numbers[0].dtype, numbers[1].dtype)) for each in numbers]
        return self.merged(self.merged(None, arms[0], sides[0], len(threads)), arms[1], sides[1], len(threads))

    def _subscript(self, node: Node) -> Operand:
        base = self.value(field(node, "argument"))
        return self.dereferenced(self.combined("+", base, self.value(field(node, "indices"))))

    def dereferenced(self, pointer: Value) -> Operand:
        if isinstance(pointer, Address):
            return pointer.variable
        if not isinstance(pointer, Pointer):
            raise Unsupported("This follows a pointer that is none of the function's buffers.")
        return Place(pointer, self.active)

    def _pointer(self, node: Node) -> Operand:
        operand = self.operand(field(node, "argument"))
        if self._symbol(node) == "*":
            return self.dereferenced(self.read(operand))
        if isinstance(operand, Place):
            return self.pointer_to(operand)
        return Address(operand) if isinstance(operand, Variable) else Opaque()

    def _field(self, node: Node) -> Operand:
        owner, name = self.operand(field(node, "argument")), self.text(field(node, "field"))
        if self._symbol(node) == "->":
            owner = self.dereferenced(self.read(owner))
        if isinstance(owner, Place):
            return Place(self.member(self.pointer_to(owner), name), self.active)
        whole = owner.value if isinstance(owner, Variable) else owner
        names = [each for each, _, _ in whole.type.fields] if isinstance(whole, Record) else []
        if not isinstance(whole, Record) or name not in names:
            raise Unsupported(f"`{self.text(node)}` is not known until the program runs. Make it a parameter.")
        value = whole.fields[names.index(name)]
        return self.narrowed(value, owner.threads) if isinstance(owner, Variable) else value

    def _compound(self, node: Node) -> Value:
        return self.built(self.type_named(field(node, "type")), parts(field(node, "value")))

    def _sizeof(self, node: Node) -> Value:
        inner = unwrapped(parts(node)[0])
        size = self.type_named(inner).size or self._type_at(self.operand(inner)).size
        if not size:
            raise Unsupported(f"`{self.text(node)}` is not known.")
        return integer(size, "uint64")
