"""Calls of the user's functions, with their templates and overloads."""

import re
from abc import ABC
from collections import ChainMap
from collections.abc import Sequence

from tree_sitter import Node

from analyzers.cuda.syntax import field, find, last_name, parts, template_arguments, unwrapped
from analyzers.cuda.types import Type, array_of, pointer_to
from analyzers.cuda.unit import Function
from porting.from_cuda.refusal import Unsupported
from porting.from_cuda.running.state import Scope
from porting.from_cuda.running.statements import Statements
from porting.from_cuda.running.values import (
    Closure,
    Data,
    Opaque,
    Operand,
    Place,
    Record,
    Value,
    Variable,
    type_of,
)

_CASTS = frozenset({"static_cast", "reinterpret_cast", "const_cast"})
_LIBRARY = re.compile(r"(std|cg|cooperative_groups)\s*::|::")
_MOST_CALLS_DEEP = 40


class Calls(Statements, ABC):
    def call(self, node: Node) -> Operand:
        callee = unwrapped(field(node, "function") or node)
        is_used = bool(node.parent and node.parent.type != "expression_statement")
        return self.applied(callee, template_arguments(callee), parts(field(node, "arguments")), is_used=is_used)

    def applied(self, callee: Node, templates: list[Node], arguments: list[Node], *, is_used: bool) -> Operand:
        name = self.text(last_name(callee))
        if name in _CASTS:
            return self._cast(templates[0], arguments[0])
        if (made := self._constructed(callee, name, arguments)) is not None:
            return made
        operands = [self.operand(each) for each in arguments]
        if callee.type == "field_expression":
            operands.insert(0, self.operand(field(callee, "argument")))
        elif isinstance(held := self.scope.get(name), Variable) and isinstance(held.value, Closure):
            return self.enter(held.value.function, [], operands, held.value.scope.new_child())
        elif not _LIBRARY.match(self.text(callee)) and (function := self.resolved(name, operands)):
            return self.enter(function, templates, operands)
        given = [self.value(each) for each in templates if not self.type_named(each).size]
        values = [*map(self.read, operands)]
        if re.match(r"std\s*::\s*(min|max)\b", self.text(callee)) and any(isinstance(each, Data) for each in values):
            return self._by_comparison(name, values)
        try:
            result = self.provided(name, values, given, is_used)
        except (IndexError, TypeError, ValueError):
            raise Unsupported(f"`{name}` cannot be lifted with these arguments.") from None
        if result is None:
            raise Unsupported(f"`{name}` has no counterpart that Lanewise knows in JAX.")
        return result

    def _by_comparison(self, name: str, values: list[Value]) -> Value:
        """`std::max` keeps its first argument when either is NaN, unlike CUDA's own `max`."""
        if len(values) != 2:
            raise Unsupported(f"`std::{name}` cannot be lifted with these arguments.")
        first, second = map(self.number, values)
        test = self.binary("gt" if name == "max" else "lt", second, first)
        assert isinstance(test, Data)
        return self.select(test, second, first)

    def _cast(self, written: Node, argument: Node) -> Operand:
        kind = self.type_named(written)
        if self.text(written).rstrip().endswith("&") and isinstance(place := self.operand(argument), Place):
            return self.dereferenced(self.converted(self.pointer_to(place), pointer_to(kind)))
        return self.cast(kind, argument)

    def _constructed(self, callee: Node, name: str, arguments: list[Node]) -> Value | None:
        """For `float(x)`, `make_float2(x, y)`, `std::numeric_limits<T>::max()` and the like."""
        if "numeric_limits" in self.text(callee):
            scope = callee
            while not field(scope, "scope", "arguments") and (inner := field(scope, "name")):
                scope = inner
            return self.limit(self.type_named(parts(field(scope, "scope", "arguments"))[0]), name)
        record = self.unit.records.get(name) if not arguments else None
        if record and re.search(r"extern\s+__shared__", self.text(record)):
            # The usual way to give dynamic shared memory a template's type.
            element = self.type_named(next(iter(template_arguments(callee)), None))
            return self.read(self.in_shared_memory(name, array_of(element, None), None))
        if callee.type == "field_expression" or (self.unit.defines(name) and not name.startswith("make_")):
            return None
        kind = self.type_spelt(name.removeprefix("make_")) if name.startswith("make_") else self.type_named(callee)
        is_whole = not name.startswith("make_") or len(arguments) == len(kind.fields)
        return self.built(kind, arguments) if kind.size and is_whole else None

    def closure(self, node: Node) -> Operand:
        listed = parts(field(node, "declarator", "parameters"))
        parameters = tuple(each for parameter in listed for each in self.unit.names.declared_by(parameter))
        return Closure(Function("", "", False, (), parameters, node, node, field(node, "body") or node), self.scope)

    def overloaded(self, symbol: str, operands: list[Operand]) -> Operand:
        if function := self.resolved(f"operator{symbol}", operands):
            return self.enter(function, [], operands)
        first, second = map(self.read, operands)
        if isinstance(first, Record) and isinstance(second, Record) and first.type.size == 4:
            # CUDA gives only its pairs of 16-bit floats their arithmetic.
            pairs = zip(first.fields, second.fields, strict=True)
            result = Record(first.type, tuple(self.combined(symbol[0], a, b) for a, b in pairs))
            if symbol.endswith("="):
                self.write(operands[0], result)
            return result
        name = next((f"`{each.name}`" for each in (first, second) if isinstance(each, Opaque) and each.name), None)
        raise Unsupported(f"{name or f'An operand of `{symbol}`'} does not follow from the function's arguments.")

    def resolved(self, name: str, operands: Sequence[Operand]) -> Function | None:
        """Of the overloads, the one whose parameters have most of the arguments' own types."""
        fitting = [
            function
            for function in self.unit.overloads(name)
            if sum(each.value is None for each in function.parameters) <= len(operands) <= len(function.parameters)
        ]
        if not fitting:
            return None
        types = [self._type_of(each) for each in operands]

        def likeness(function: Function) -> float:
            generic = {each.name for each in function.template_parameters}
            score = 0.0
            for parameter, given in zip(function.parameters, types, strict=False):
                kind = given if parameter.base in generic else self.declared_type(parameter)
                if bool(kind.fields) != bool(given.fields) or (kind.fields and kind.name != given.name):
                    return -1
                score += ((kind.kind, kind.size) == (given.kind, given.size)) - 0.1 * (parameter.base in generic)
            return score

        best = max(fitting, key=likeness)
        return best if likeness(best) > -1 else None

    def _type_of(self, operand: Operand) -> Type:
        if isinstance(operand, Place):
            kind = operand.pointer.element
            return pointer_to(kind.element) if kind.kind == "array" and kind.element else kind
        return operand.type if isinstance(operand, Variable) else type_of(operand)

    def enter(
        self, function: Function, templates: Sequence[Node], operands: Sequence[Operand], scope: Scope | None = None
    ) -> Value:
        if len(self.targets) > _MOST_CALLS_DEEP:
            raise Unsupported(f"`{function.name}` calls itself too deeply.")
        if function.body.has_error:
            broken = next(iter(find(function.body, "ERROR")), function.name_node)
            raise Unsupported("The syntax here could not be read.", self.unit.syntax.span(broken))
        inner: Scope = ChainMap() if scope is None else scope
        for parameter, given in zip(function.template_parameters, templates, strict=False):
            is_type = parameter.kind == "type_parameter"
            inner[parameter.name] = self.type_named(given) if is_type else self.value(given)
        outer, self.scope = self.scope, inner
        for parameter in function.template_parameters[len(templates) :]:
            is_type = parameter.kind == "type_parameter"
            deduced = self._deduced(parameter.name, function, operands) if is_type else None
            inner[parameter.name] = deduced or (self.type_named if is_type else self.value)(parameter.value)
        for at, parameter in enumerate(function.parameters):
            self.bind(parameter, operands[at] if at < len(operands) else self.operand(parameter.value))
        kind = self.type_named(field(function.node, "type"))
        is_pointer = self.text(field(function.node, "declarator")).lstrip().startswith("*")
        result = self.run_body(function.body, pointer_to(kind) if is_pointer else kind).value
        self.scope = outer
        return result or Opaque()

    def _deduced(self, name: str, function: Function, operands: Sequence[Operand]) -> Type | None:
        for parameter, operand in zip(function.parameters, operands, strict=False):
            if parameter.base == name:
                kind = self._type_of(operand)
                for _ in range(parameter.pointers + len(parameter.extents)):
                    kind = kind.element or kind
                return kind
        return None
