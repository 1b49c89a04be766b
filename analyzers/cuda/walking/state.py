"""Where a walk stands: its variables, the conditions that led there, and the loops that it is in."""

from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from tree_sitter import Node

from analyzers.cuda.behaviour import OF_THE_THREAD, UNKNOWN, Access, Barrier, Behaviour, Buffer, Guard, Loop
from analyzers.cuda.expressions import Expression, Operation, Symbol, leaves
from analyzers.cuda.unit import Function
from analyzers.cuda.walking.values import (
    Member,
    Number,
    Operand,
    Place,
    Pointer,
    Scope,
    Value,
    Variable,
    apply,
    unknown,
)

_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}


@dataclass
class Target:
    """What `return`, `break` or `continue` leaves."""

    kind: Literal["kernel", "function", "loop", "switch"]
    depth: int
    """How many guards stood outside it."""
    escapes: list[Guard] = field(default_factory=list)
    """What holds for the threads that have not left it."""
    results: list[tuple[Expression, Value]] = field(default_factory=list)


class State(ABC):
    def __init__(self, behaviour: Behaviour, lanes: int) -> None:
        self.behaviour, self.unit, self.lanes = behaviour, behaviour.unit, lanes
        self.text = self.unit.syntax.text
        self.scope: Scope = ChainMap()
        self.values: dict[Variable, Value] = {}
        self.guards: tuple[Guard, ...] = ()
        self.loops: tuple[Loop, ...] = ()
        self.targets: list[Target] = []
        self.stack: list[Function] = []
        self._symbols = 0

    @abstractmethod
    def operand(self, node: Node | None) -> Operand:
        """Evaluates an expression, short of reading what it names."""

    @abstractmethod
    def statement(self, node: Node | None) -> bool:
        """Whether control can go on to the next."""

    def value(self, node: Node | None) -> Value:
        return self.read(self.operand(node), node)

    def read(self, operand: Operand, node: Node | None) -> Value:
        if isinstance(operand, Variable):
            is_known = not operand.has_escaped and operand in self.values
            return self.values[operand] if is_known else unknown(operand.type)
        if isinstance(operand, Member):
            return operand.value
        if not isinstance(operand, Place):
            return operand
        buffer, offset, kind = pointer = operand.pointer
        if kind.kind == "array" and kind.element:
            return Pointer(buffer, offset, kind.element)
        if node:
            self.access(node, pointer, "read")
        if kind.kind == "pointer" and kind.element and buffer.space == "global" and self.is_uniform(offset):
            return Pointer(Buffer(self.text(node), "global", kind), 0, kind.element)
        if buffer.space == "other" or kind.kind == "pointer":
            return unknown(kind)
        return Number(Operation("load", (Symbol(buffer.name, buffer.declaration), offset)), kind)

    def write(self, operand: Operand, value: Value, node: Node) -> None:
        if isinstance(operand, Variable):
            self.values[operand] = value
        elif isinstance(operand, Member):
            self.forget(operand.variable)
        elif isinstance(operand, Place):
            self.access(node, operand.pointer, "write")

    def forget(self, variable: Variable) -> None:
        if not variable.is_constant:
            value = self.values.get(variable)
            self.values[variable] = unknown(value.type if value else variable.type)

    def access(
        self, node: Node, pointer: Pointer, action: Literal["read", "write", "atomic"], is_result_used: bool = True
    ) -> None:
        if pointer.buffer.space != "other":
            self.behaviour.events.append(Access(node, self._all_guards(), self.loops, *pointer, action, is_result_used))

    def barrier(self, node: Node, *, is_certain: bool) -> None:
        self.behaviour.events.append(Barrier(node, self._all_guards(), self.loops, is_certain))

    def symbol(self, name: str) -> Symbol:
        """One that is like no other."""
        self._symbols += 1
        return Symbol(f"{name}#{self._symbols}")

    def is_uniform(self, expression: Expression) -> bool:
        found = leaves(expression)
        in_loops = any(not found.isdisjoint(loop.carried) for loop in self.loops)
        return found.isdisjoint(OF_THE_THREAD) and UNKNOWN not in found and not in_loops

    def _all_guards(self) -> tuple[Guard, ...]:
        return (*(guard for target in self.targets for guard in target.escapes), *self.guards)


def guards_for(condition: Expression, kind: Literal["branch", "loop", "exit"], node: Node) -> Iterator[Guard]:
    """One for each side of an `&&`, so that an unknown side does not hide a known one."""
    if isinstance(condition, Operation) and condition.operator == "&&":
        for side in condition.operands:
            yield from guards_for(side, kind, node)
    elif not (isinstance(condition, int) and condition):
        yield Guard(condition, kind, node)


def negated(condition: Expression) -> Expression:
    match condition:
        case Operation("||" | "&&" as operator, (a, b)):
            return apply("&&" if operator == "||" else "||", negated(a), negated(b))
        case Operation(operator, (a, b)) if operator in _OPPOSITES:
            return apply(_OPPOSITES[operator], a, b)
    return apply("==", condition, 0)
