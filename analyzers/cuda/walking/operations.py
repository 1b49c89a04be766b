"""Expressions, but for calls."""

import re
from abc import ABC, abstractmethod

from tree_sitter import Node

from analyzers.cuda.arithmetic import BINARY, UNARY, integer_literal
from analyzers.cuda.behaviour import UNKNOWN, Buffer, Promotion
from analyzers.cuda.expressions import Expression, Symbol
from analyzers.cuda.syntax import field, find, parts, unwrapped
from analyzers.cuda.types import DOUBLE, FLOAT, INT, UNKNOWN_TYPE, Type, plain_type
from analyzers.cuda.walking.declarations import Declarations
from analyzers.cuda.walking.state import guards_for, negated
from analyzers.cuda.walking.values import (
    NOTHING_KNOWN,
    Group,
    Lambda,
    Member,
    Number,
    Operand,
    Place,
    Pointer,
    Value,
    Variable,
    apply,
    either,
    expression_of,
    opaque,
    unknown,
)

BOOL = plain_type("bool")
A_FLOAT = Symbol("a float")
"""Stands for any constant that is no integer."""

_BUILT_IN = re.compile(r"(threadIdx|blockIdx|blockDim|gridDim)|hip(ThreadIdx|BlockIdx|BlockDim|GridDim)_([xyz])")
_MATH_CONSTANT = re.compile(r"M_(PI|PI_2|PI_4|1_PI|2_PI|2_SQRTPI|E|LN2|LN10|LOG2E|LOG10E|SQRT2|SQRT1_2)")
_SPELLINGS = {"and": "&&", "or": "||", "not": "!", "not_eq": "!="}
_COMPARISONS = frozenset({"==", "!=", "<", "<=", ">", ">="})


class Operations(Declarations, ABC):
    @abstractmethod
    def call(self, node: Node) -> Operand: ...

    def operand(self, node: Node | None) -> Operand:
        if node is None:
            return NOTHING_KNOWN
        handler = getattr(self, f"_{node.type}", None)
        if handler:
            result: Operand = handler(node)
            return result
        for part in parts(node):
            self.value(part)
        return NOTHING_KNOWN

    def condition(self, node: Node | None) -> Expression:
        value = self.value(node)
        return UNKNOWN if isinstance(value, Pointer) else expression_of(value)

    def arithmetic(self, operator: str, a: Value, b: Value) -> Value:
        if isinstance(b, Pointer) and operator == "+":
            a, b = b, a
        if isinstance(a, Pointer) and isinstance(b, Number) and operator in "+-":
            step = apply("*", b.expression, a.element.size) if a.element.size else UNKNOWN
            return a._replace(offset=a.offset if b.expression == 0 else apply(operator, a.offset, step))
        if not isinstance(a, Number) or not isinstance(b, Number) or operator not in BINARY:
            return NOTHING_KNOWN
        if "float" in (a.type.kind, b.type.kind):
            result = floating(a, b)
            return self.converted(result, BOOL) if operator in _COMPARISONS else result
        if operator in _COMPARISONS:
            return Number(apply(operator, a.expression, b.expression), BOOL)
        return Number(
            apply(operator, a.expression, b.expression),
            INT if a.type.kind == b.type.kind == "integer" else UNKNOWN_TYPE,
        )

    def _identifier(self, node: Node) -> Operand:
        name = self.text(node)
        if name not in self.scope:
            if _MATH_CONSTANT.fullmatch(name):
                return Number(A_FLOAT, DOUBLE, Promotion((node,), 0))
            if (found := _BUILT_IN.fullmatch(name)) and found[2]:
                return Number(Symbol(f"{found[2][0].lower()}{found[2][1:]}.{found[3]}"), INT)
        return self.named(node)

    _qualified_identifier = _type_identifier = _identifier

    def _number_literal(self, node: Node) -> Operand:
        text = self.text(node)
        if (value := integer_literal(text.lstrip("+-"))) is not None:
            return Number(-value if text[0] == "-" else value, INT)
        if text[-1] in "0123456789.":
            return Number(A_FLOAT, DOUBLE, Promotion((node,), 0))
        return Number(A_FLOAT, FLOAT) if text[-1] in "fF" else NOTHING_KNOWN

    def _true(self, node: Node) -> Operand:
        return Number(int(node.type == "true"), BOOL)

    _false = _true

    def _parenthesized_expression(self, node: Node) -> Operand:
        inner = parts(node)
        for each in inner[:-1]:
            self.statement(each)
        return self.operand(inner[-1] if inner else None)

    _condition_clause = _comma_expression = _parenthesized_expression

    def _type_descriptor(self, node: Node) -> Operand:
        """A template's argument that is a value, and was read as a type."""
        return self.operand(field(node, "type"))

    def _binary_expression(self, node: Node) -> Operand:
        operator = self.text(field(node, "operator"))
        operator = _SPELLINGS.get(operator, operator)
        if operator in ("&&", "||"):
            left = self.condition(field(node, "left"))
            right = self._under(left if operator == "&&" else negated(left), field(node, "right"), node)
            return Number(apply(operator, left, expression_of(right)), BOOL)
        return self.arithmetic(operator, self.value(field(node, "left")), self.value(field(node, "right")))

    def _unary_expression(self, node: Node) -> Operand:
        operator, value = self.text(field(node, "operator")), self.value(field(node, "argument"))
        operator = _SPELLINGS.get(operator, operator)
        if not isinstance(value, Number) or operator not in UNARY:
            return NOTHING_KNOWN
        if operator == "!":
            return Number(negated(value.expression), BOOL)
        return value if value.type.kind == "float" else Number(apply(operator, value.expression), value.type)

    def _conditional_expression(self, node: Node) -> Operand:
        condition = self.condition(field(node, "condition"))
        a = self._under(condition, field(node, "consequence"), node)
        b = self._under(negated(condition), field(node, "alternative"), node)
        if isinstance(condition, int):
            return a if condition else b
        result = either(condition, a, b)
        if isinstance(a, Number) and isinstance(b, Number) and DOUBLE in (a.type, b.type):
            return floating(a, b, operations=0)._replace(expression=expression_of(result))
        return result

    def _under(self, condition: Expression, node: Node | None, whole: Node) -> Value:
        if condition == 0:
            return Number(0, INT)
        outer, before = self.guards, dict(self.values)
        self.guards += tuple(guards_for(condition, "branch", whole))
        value = self.value(node)
        self.guards = outer
        self.merge(condition, self.values, before)
        return value

    def merge(self, condition: Expression, taken: dict[Variable, Value], other: dict[Variable, Value]) -> None:
        self.values = {name: either(condition, taken.get(name, value), value) for name, value in other.items()}

    def _assignment_expression(self, node: Node) -> Operand:
        left, operator = field(node, "left"), self.text(field(node, "operator"))
        value = self.value(field(node, "right"))
        if isinstance(value, Group) and left and self.text(left) not in self.scope:
            # The grammar reads `thread_block_tile<32> tile = ...` as a comparison with an assignment.
            self.scope[self.text(left)] = value
            return value
        target = self.operand(left)
        if operator != "=":
            value = self.arithmetic(operator[:-1], self.read(target, left), value)
        value = self.converted(value, _type_of(target))
        self.write(target, value, left or node)
        return value

    def _update_expression(self, node: Node) -> Operand:
        argument, operator = field(node, "argument"), self.text(field(node, "operator"))
        target = self.operand(argument)
        old = self.read(target, argument)
        new = self.arithmetic(operator[:1], old, Number(1, INT))
        self.write(target, new, argument or node)
        return new if self.text(node).startswith(operator) else old

    def _subscript_expression(self, node: Node) -> Operand:
        base, index = self.value(field(node, "argument")), self.value(next(iter(parts(field(node, "indices"))), None))
        element = self.arithmetic("+", base, index)
        return Place(element) if isinstance(element, Pointer) else NOTHING_KNOWN

    def _pointer_expression(self, node: Node) -> Operand:
        argument = field(node, "argument")
        if self.text(field(node, "operator")) == "*":
            pointer = self.value(argument)
            return Place(pointer) if isinstance(pointer, Pointer) else NOTHING_KNOWN
        target = self.operand(argument)
        variable = target.variable if isinstance(target, Member) else target
        if isinstance(variable, Variable) and not variable.is_constant:
            variable.has_escaped = True
        return target.pointer if isinstance(target, Place) else NOTHING_KNOWN

    def _field_expression(self, node: Node) -> Operand:
        argument, name = field(node, "argument"), self.text(field(node, "field"))
        written = self.text(argument)
        if (found := _BUILT_IN.fullmatch(written)) and found[1] and written not in self.scope:
            return Number(Symbol(f"{written}.{name}"), INT)
        owner = self.operand(argument)
        if self.text(field(node, "operator")) == "->":
            pointer = self.read(owner, argument)
            owner = Place(pointer) if isinstance(pointer, Pointer) else NOTHING_KNOWN
        if isinstance(owner, Place):
            buffer, offset, kind = owner.pointer
            at, member = kind.field(name) or (UNKNOWN, UNKNOWN_TYPE)
            return Place(Pointer(buffer, apply("+", offset, at), member))
        value = _member_of(self.read(owner, argument), name)
        variable = owner.variable if isinstance(owner, Member) else owner
        return Member(variable, value) if isinstance(variable, Variable) else value

    def _cast_expression(self, node: Node) -> Operand:
        described, value = field(node, "type"), field(node, "value")
        if isinstance(self.scope.get(self.text(described)), Variable):
            return NOTHING_KNOWN  # The grammar took `(n) * x` for a cast.
        return self.cast(described, value)

    def cast(self, described: Node | None, value: Node | None) -> Operand:
        kind = self.type_named(described)
        if self.text(described).endswith("&"):
            target = self.operand(value)
            if isinstance(target, Variable) and not target.is_constant:
                target.has_escaped = True
            return Place(target.pointer._replace(element=kind)) if isinstance(target, Place) else unknown(kind)
        return self.converted(self.value(value), kind)

    def _sizeof_expression(self, node: Node) -> Operand:
        inner = unwrapped(parts(node)[0]) if parts(node) else node
        found = self.scope.get(self.text(inner))
        kind = self.type_named(inner) if found is None or isinstance(found, Type) else _type_of(found)
        return Number(kind.size or UNKNOWN, INT)

    def _call_expression(self, node: Node) -> Operand:
        return self.call(node)

    def _lambda_expression(self, node: Node) -> Operand:
        for variable in self.changed_in(node):
            variable.has_escaped = True
        return Lambda(node, self.scope)

    def _gnu_asm_expression(self, node: Node) -> Operand:
        for variable in self.changed_in(node):
            self.forget(variable)
        self.behaviour.reached.append(node)
        self.barrier(node, is_certain=False)
        return NOTHING_KNOWN

    def changed_in(self, node: Node) -> list[Variable]:
        """The variables in scope that something under `node` assigns to."""
        changed: dict[Variable, None] = {}
        for change in find(node, "assignment_expression", "update_expression", "gnu_asm_output_operand"):
            target = field(change, "left") or field(change, "argument") or field(change, "value")
            while target and (target := unwrapped(target)).type == "field_expression" and "->" not in self.text(target):
                target = field(target, "argument")
            if isinstance(variable := self.scope.get(self.text(target)), Variable) and not variable.is_constant:
                changed[variable] = None
        return list(changed)


def floating(*operands: Number, operations: int = 1) -> Number:
    """The result of arithmetic on floats. It is a promotion if literals alone make it a double."""
    is_constant = all(each.expression is A_FLOAT or isinstance(each.expression, int) for each in operands)
    expression = A_FLOAT if is_constant else opaque(*(each.expression for each in operands))
    if any(each.type.kind not in ("float", "integer") for each in operands):
        return Number(expression, UNKNOWN_TYPE)
    kind = max((each.type for each in operands if each.type.kind == "float"), key=lambda each: each.size or 0)
    if kind != DOUBLE or any(each.type == DOUBLE and not each.promotion for each in operands):
        return Number(expression, kind)
    promotions = [each.promotion for each in operands if each.promotion]
    so_far = sum(each.operations for each in promotions)
    # An integer times a double may need all 53 bits, so that alone is taken to be meant.
    meets_float = any(each.type == FLOAT or (each.promotion and each.expression is not A_FLOAT) for each in operands)
    if not meets_float and not is_constant:
        return Number(expression, kind)
    is_folded = (is_constant and operations > 0) or any(each.is_folded for each in promotions)
    literals = tuple(literal for each in promotions for literal in each.literals)
    return Number(expression, kind, Promotion(literals, so_far + (0 if is_constant else operations), is_folded))


def _member_of(owner: Value, name: str) -> Value:
    """A field of a kernel's parameter is a symbol of its own, or a buffer."""
    _, kind = owner.type.field(name) or (0, UNKNOWN_TYPE)
    whole = expression_of(owner)
    if not isinstance(whole, Symbol) or whole.declaration is None or kind.kind == "array":
        return unknown(kind) if kind.element else Number(opaque(whole), kind)
    if kind.element:
        return Pointer(Buffer(f"{whole.name}.{name}", "global", kind), 0, kind.element)
    return Number(Symbol(f"{whole.name}.{name}", whole.declaration), kind)


def _type_of(operand: Operand) -> Type:
    if isinstance(operand, Place):
        return operand.pointer.element
    return operand.value.type if isinstance(operand, Member) else operand.type
