"""Calls: of the user's helpers, which are entered, and of what CUDA and HIP provide."""

import re
from abc import ABC
from collections import ChainMap
from collections.abc import Sequence

from tree_sitter import Node

from analyzers.cuda.behaviour import UNKNOWN, Buffer
from analyzers.cuda.expressions import BLOCK_SIZE, LANE, THREAD, Expression
from analyzers.cuda.syntax import field, parts, template_arguments, unwrapped
from analyzers.cuda.types import DOUBLE, FLOAT, INT, UNKNOWN_TYPE, Type, array_of
from analyzers.cuda.unit import Function
from analyzers.cuda.walking.operations import Operations, floating
from analyzers.cuda.walking.state import Target
from analyzers.cuda.walking.values import (
    NOTHING_KNOWN,
    Group,
    Lambda,
    Number,
    Operand,
    Place,
    Pointer,
    Scope,
    Value,
    Variable,
    apply,
    either,
    expression_of,
    opaque,
    unknown,
)

MAX_CALL_DEPTH = 12

_CASTS = frozenset({"static_cast", "reinterpret_cast", "const_cast"})
_BARRIERS = re.compile(r"__syncthreads(_and|_or|_count)?|__builtin_amdgcn_s_barrier")
_ATOMIC = re.compile(r"(atomic|unsafeAtomic)(Add|Sub|Min|Max|Inc|Dec|And|Or|Xor|Exch|CAS)(_block|_system)?")
_LOADS = frozenset({"__ldg", "__ldca", "__ldcg", "__ldcs", "__ldlu", "__ldcv", "__builtin_nontemporal_load"})
_STORES = frozenset({"__stwb", "__stcg", "__stcs", "__stwt"})
_PRODUCTS = frozenset({"__mul24", "__umul24"})
_MATH = re.compile(
    r"(?P<fast>__)?(a?(sin|cos|tan)h?|atan2|exp(2|10|m1)?|log(2|10|1p)?|pow|r?sqrt|cbrt|hypot|erfc?|fabs|abs|fm(in|ax|a|od)"
    r"|floor|ceil|round|rint|trunc|copysign|fdivide|saturate|min|max)(?P<single>f)?"
)
# These neither order a block's threads nor change their arguments.
_HARMLESS = re.compile(r"printf|assert|make_\w+|tex\w+|is(nan|inf|finite)|__(?!threadfence|.*(barrier|pipeline))\w+")

_RANK = apply("+", THREAD[0], apply("*", BLOCK_SIZE[0], apply("+", THREAD[1], apply("*", BLOCK_SIZE[1], THREAD[2]))))
_THREADS = apply("*", BLOCK_SIZE[0], apply("*", BLOCK_SIZE[1], BLOCK_SIZE[2]))


class Calls(Operations, ABC):
    def call(self, node: Node) -> Operand:
        name, arguments = self.unit.callee_name(node), parts(field(node, "arguments"))
        callee = unwrapped(field(node, "function") or node)
        if name in _CASTS and len(arguments) == 1:
            return self.cast(next(iter(template_arguments(callee)), None), arguments[0])
        if callee.type == "field_expression":
            owner = self.operand(field(callee, "argument"))
            if isinstance(owner, Variable | Group) and isinstance(group := self.read(owner, None), Group):
                return self._of_group(group, name, node)
            if isinstance(owner, Variable):
                self.forget(owner)
        elif len(arguments) == 1 and (kind := self._conversion(callee)):
            return self.converted(self.value(arguments[0]), kind)
        operands = [self.operand(argument) for argument in arguments]
        named = self.scope.get(self.text(callee))
        if isinstance(named, Variable) and isinstance(closure := self.read(named, None), Lambda):
            return self._enter_lambda(closure, operands, arguments)
        function = self.unit.callee(node)
        if function and not function.is_kernel and not re.match(r"(std|cg|cooperative_groups)\b", self.text(callee)):
            if function not in self.stack and len(self.stack) < MAX_CALL_DEPTH:
                return self._enter(function, template_arguments(callee), operands, arguments)
            self.behaviour.is_whole = False
        values = [self.read(operand, argument) for operand, argument in zip(operands, arguments, strict=True)]
        result = self._memory(name, values, node) or self._cooperative(name, values, node) or self._math(name, values)
        if result:
            return result
        self.behaviour.reached.append(node)
        if not _HARMLESS.fullmatch(name):
            self.barrier(node, is_certain=False)
        # Methods, overloads and `swap` may take a reference. A library's plain functions take a pointer.
        if callee.type == "field_expression" or name == "swap" or self.unit.defines(name):
            for operand in operands:
                if isinstance(operand, Variable) and isinstance(self.values.get(operand), Number):
                    self.forget(operand)
        return NOTHING_KNOWN

    def _conversion(self, callee: Node) -> Type | None:
        """For `float(x)`, and for `(T)(x)`, which the grammar takes for a call."""
        kind = self.type_named(callee) if not self.unit.defines(self.text(callee)) else UNKNOWN_TYPE
        return kind if kind.size and kind.kind != "record" else None

    def _enter(self, function: Function, templates: list[Node], operands: list[Operand], nodes: list[Node]) -> Operand:
        inner: dict[str, Operand | Type] = {}
        for parameter, given in zip(function.template_parameters, templates, strict=False):
            inner[parameter.name] = self.type_named(given) if parameter.kind == "type_parameter" else self.value(given)
        for parameter in function.template_parameters[len(templates) :]:
            is_type = parameter.kind == "type_parameter"
            inner[parameter.name] = self._deduced(parameter.name, function, operands) if is_type else NOTHING_KNOWN
        return self._run(function, ChainMap(inner), operands, nodes)

    def _enter_lambda(self, closure: Lambda, operands: list[Operand], nodes: list[Node]) -> Operand:
        node, listed = closure.node, parts(field(closure.node, "declarator", "parameters"))
        if len(self.stack) >= MAX_CALL_DEPTH:
            self.behaviour.is_whole = False
            return NOTHING_KNOWN
        parameters = tuple(each for parameter in listed for each in self.unit.names.declared_by(parameter))
        function = Function("", "", False, (), parameters, node, node, field(node, "body") or node)
        return self._run(function, closure.scope.new_child(), operands, nodes)

    def _run(self, function: Function, scope: Scope, operands: list[Operand], nodes: list[Node]) -> Operand:
        outer, self.scope = self.scope, scope
        self.stack.append(function)
        for index, parameter in enumerate(function.parameters):
            is_given = index < len(operands)
            operand = operands[index] if is_given else self.operand(parameter.value)
            self.bind(parameter, operand, nodes[index] if is_given else None)
        self.targets.append(target := Target("function", len(self.guards)))
        self.statement(function.body)
        result = self.result(function, target.results)
        self.targets.pop()
        self.stack.pop()
        self.scope = outer
        return result

    def _deduced(self, name: str, function: Function, operands: list[Operand]) -> Type:
        for parameter, operand in zip(function.parameters, operands, strict=False):
            if parameter.base == name:
                kind = self.read(operand, None).type
                for _ in range(parameter.pointers + len(parameter.extents)):
                    kind = kind.element or UNKNOWN_TYPE
                return kind
        return UNKNOWN_TYPE

    def result(self, function: Function, results: Sequence[tuple[Expression, Value]]) -> Value:
        written = self.text(field(function.node, "declarator")).lstrip()
        if not results or written.startswith("&"):
            return NOTHING_KNOWN
        kind = self.type_named(field(function.node, "type"))
        is_as_given = written.startswith("*") or kind.kind == "unknown"
        values = [value if is_as_given else self.converted(value, kind) for _, value in results]
        result = values[-1]
        for (condition, _), value in zip(results[-2::-1], values[-2::-1], strict=True):
            result = either(condition, value, result)
        return result

    def _memory(self, name: str, values: list[Value], node: Node) -> Operand | None:
        if _BARRIERS.fullmatch(name):
            self.barrier(node, is_certain=True)
            return Number(self.symbol(name), INT)
        record = self.unit.records.get(name) if not values else None
        if record and re.search(r"extern\s+__shared__", self.text(record)):
            # The usual way to give dynamic shared memory a template's type.
            element = self.type_named(next(iter(template_arguments(field(node, "function"))), None))
            self.use_shared(buffer := Buffer(name, "shared", array_of(element, None)))
            return Pointer(buffer, 0, element)
        pointer = values[0] if values and isinstance(values[0], Pointer) else None
        if pointer and name in _LOADS:
            return self.read(Place(pointer), node)
        if pointer and (name in _STORES or _ATOMIC.fullmatch(name)):
            is_result_used = bool(node.parent and node.parent.type != "expression_statement")
            self.access(node, pointer, "write" if name in _STORES else "atomic", is_result_used)
            return unknown(pointer.element)
        return None

    def _cooperative(self, name: str, values: list[Value], node: Node) -> Operand | None:
        if name == "this_thread_block":
            return Group()
        if not values or not isinstance(group := values[0], Group):
            return None
        if name == "tiled_partition":
            sizes = [*map(self.value, template_arguments(field(node, "function"))), *values[1:]]
            size = expression_of(sizes[0]) if sizes else None
            return Group(size) if isinstance(size, int) and size > 0 else NOTHING_KNOWN
        return self._of_group(group, name, node) if name == "sync" else None

    def _of_group(self, group: Group, name: str, node: Node) -> Operand:
        if name == "sync" and (group.threads is None or group.threads > self.lanes):
            self.barrier(node, is_certain=group.threads is None)
        elif name == "thread_rank":
            return Number(apply("%", _RANK, group.threads) if group.threads else _RANK, INT)
        elif name in ("size", "num_threads"):
            return Number(group.threads or _THREADS, INT)
        elif name not in ("sync", "thread_index", "group_index"):
            for argument in parts(field(node, "arguments")):
                self.value(argument)
            if group.threads is None:
                self.barrier(node, is_certain=False)
        return NOTHING_KNOWN

    def _math(self, name: str, values: list[Value]) -> Operand | None:
        numbers = [value for value in values if isinstance(value, Number)]
        if name == "__lane_id":
            return Number(LANE, INT)
        are_integers = len(numbers) == 2 and all(each.type.kind != "float" for each in numbers)
        if are_integers and (name in _PRODUCTS or name in ("min", "max")):
            expression = apply("*" if name in _PRODUCTS else name, *(each.expression for each in numbers))
            return Number(expression, numbers[0].type)
        if not numbers or not (found := _MATH.fullmatch(name)):
            return None
        if found["single"] and name != "erf":
            return Number(opaque(*(expression_of(self.converted(each, FLOAT)) for each in numbers)), FLOAT)
        if all(each.type.kind != "float" for each in numbers):
            kind = numbers[0].type if name == "abs" else DOUBLE if numbers[0].type.kind == "integer" else UNKNOWN_TYPE
            return Number(
                opaque(*(each.expression for each in numbers)) if len(numbers) == len(values) else UNKNOWN, kind
            )
        # A function is many operations, and no compiler narrows it back.
        return floating(*numbers, operations=2)
