"""From syntax to expressions: through constants, variables that never change, template arguments and helpers."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from tree_sitter import Node

from analyzers.cuda.arithmetic import BINARY, UNARY, integer_literal
from analyzers.cuda.expressions import LANE, Bindings, Expression, Operation, Symbol, operate, substitute
from analyzers.cuda.names import Declaration
from analyzers.cuda.scalars import integer_type, size_of
from analyzers.cuda.syntax import ancestors, field, parts, template_arguments, unwrapped
from analyzers.cuda.unit import Function, Launch, Unit

Frame: TypeAlias = Mapping[Declaration, Expression]
"""What the parameters of the function in hand were given."""
Dim3: TypeAlias = tuple[Expression, Expression, Expression]

MAX_DEPTH = 100
MAX_SIZE = 300
"""An expression that is nested deeper, or has more terms, becomes a symbol."""
MAX_CALLS = 2_000
MAX_ITERATIONS = 1_024

_NAME_TYPES = ("identifier", "qualified_identifier", "type_identifier")


class Evaluator:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._text = unit.syntax.text
        self._known: dict[tuple[Declaration, frozenset[tuple[Declaration, Expression]]], Expression] = {}
        self._depth = self._steps = 0

    def expression(self, node: Node, frame: Frame | None = None) -> Expression:
        self._steps = self._steps + 1 if self._depth else 0
        self._depth += 1
        try:
            within_limits = self._depth < MAX_DEPTH and self._steps < MAX_SIZE * 10
            result = self._evaluate(unwrapped(node), frame or {}) if within_limits else None
        finally:
            self._depth -= 1
        if result is None or (isinstance(result, Operation) and result.size > MAX_SIZE):
            return Symbol("".join(self._text(node).split()))
        return result

    def constant(self, node: Node, frame: Frame | None = None) -> int | None:
        value = self.expression(node, frame)
        return value if isinstance(value, int) else None

    def dim3(self, node: Node, frame: Frame | None = None) -> Dim3:
        """A launch's grid or block."""
        node = unwrapped(node)
        declaration = self._unit.names.resolve(node) if node.type == "identifier" else None
        is_deduced = declaration and declaration.base == "auto" and self._text(declaration.value).startswith("dim3")
        if declaration and (declaration.base == "dim3" or is_deduced):
            return self._dim3_variable(declaration, node, frame)
        if self._text(field(node, "function")) == "dim3" or node.type == "compound_literal_expression":
            node = field(node, "arguments") or field(node, "value") or node
        x, y, z, *_ = [*(self.expression(size, frame) for size in (parts(node) if _is_list(node) else [node])), 1, 1, 1]
        return x, y, z

    def _dim3_variable(self, variable: Declaration, use: Node, frame: Frame | None) -> Dim3:
        """It may be assigned to, as a whole or by axis, in statements of its own block."""
        unknown = Symbol(f"{variable.name}.x"), Symbol(f"{variable.name}.y"), Symbol(f"{variable.name}.z")
        changes = self._unit.names.changes(variable)
        block = next((each for each in ancestors(variable.node) if each.type == "compound_statement"), None)
        if variable.kind != "variable" or (not variable.value and not changes) or self._depth > MAX_DEPTH:
            return unknown
        if any(
            self._text(field(each, "operator")) != "=" or not each.parent or each.parent.parent != block
            for each in changes
        ):
            return unknown
        self._depth += 1
        sizes = dict(zip("xyz", self.dim3(variable.value, frame) if variable.value else (1, 1, 1), strict=True))
        for change in (each for each in changes if each.end_byte <= use.start_byte):
            axis, value = self._text(field(change, "left", "field")), field(change, "right") or change
            sizes |= {axis: self.expression(value, frame)} if axis else zip("xyz", self.dim3(value, frame), strict=True)
        self._depth -= 1
        return sizes["x"], sizes["y"], sizes["z"]

    def block_shape(self, launch: Launch) -> tuple[int, int, int] | None:
        return self.known_shape(launch.configuration[1], {})

    def known_shape(self, node: Node, frame: Frame) -> tuple[int, int, int] | None:
        match self.dim3(node, frame):
            case int(x), int(y), int(z) if min(x, y, z) > 0:
                return x, y, z
        return None

    def enter(self, function: Function, callee: Node | None, arguments: list[Node], frame: Frame) -> Frame:
        """The frame of a call or a launch. `callee` is the name as it was called, with any template arguments."""
        entered: dict[Declaration, Expression] = {}
        lists = (function.template_parameters, template_arguments(callee)), (function.parameters, arguments)
        for parameters, given in lists:
            for index, parameter in enumerate(parameters):
                if parameter.kind == "parameter" and index < len(given):
                    entered[parameter] = self.expression(given[index], frame)
                elif parameter.kind == "parameter" and parameter.value:
                    entered[parameter] = self.expression(parameter.value, entered)
        return entered

    def reach(self, function: Function, frame: Frame) -> Iterator[tuple[Function, Frame]]:
        """The function, and each that it calls with the frame of that call."""
        pending: list[tuple[Function, Frame, tuple[Function, ...]]] = [(function, frame, ())]
        for current, its_frame, callers in pending:
            yield current, its_frame
            for call in self._unit.calls_in(current):
                callee = self._unit.callee(call)
                if callee and not callee.is_kernel and callee not in (current, *callers) and len(pending) < MAX_CALLS:
                    entered = self.enter(callee, field(call, "function"), parts(field(call, "arguments")), its_frame)
                    pending.append((callee, entered, (current, *callers)))

    def counter_values(self, counter: Declaration, frame: Frame, bindings: Bindings) -> list[int] | None:
        """What a `for` loop's counter goes through, if only the loop's header changes it."""
        changes = self._unit.names.changes(counter)
        loops = {each.parent for each in changes if each.parent and each.parent.type == "for_statement"}
        if len(loops) != 1 or any(each.parent not in loops for each in changes) or not (loop := loops.pop()):
            return None
        start = field(loop, "initializer", "right") or counter.value
        condition, update = field(loop, "condition"), field(loop, "update")
        if not start or not condition or not update or update not in changes:
            return None
        symbol, values = Symbol(counter.name, counter), list[int]()
        test, step = self.expression(condition, frame), self._updated(symbol, update, frame)
        value = substitute(self.expression(start, frame), bindings)
        while isinstance(value, int) and len(values) < MAX_ITERATIONS:
            goes_on = substitute(test, {**bindings, symbol: value})
            if not isinstance(goes_on, int) or not goes_on:
                return values if goes_on == 0 else None
            values.append(value)
            value = substitute(step, {**bindings, symbol: value})
        return None

    def _updated(self, counter: Symbol, update: Node, frame: Frame) -> Expression:
        operator, right = self._text(field(update, "operator")), field(update, "right")
        if right is None:
            return operate(operator[0], counter, 1)
        value = self.expression(right, frame)
        return value if operator == "=" else operate(operator[:-1], counter, value)

    def _evaluate(self, node: Node, frame: Frame) -> Expression | None:
        operator, inner = self._text(field(node, "operator")), parts(node)
        match node.type:
            case "number_literal" | "char_literal":
                magnitude = integer_literal(self._text(node).lstrip("+-"))
                return -magnitude if magnitude and self._text(node).startswith("-") else magnitude
            case "true" | "false":
                return int(node.type == "true")
            case kind if kind in _NAME_TYPES:
                return self._name(node, frame)
            case "binary_expression" if operator in BINARY and len(inner) == 2:
                return operate(operator, *(self.expression(each, frame) for each in inner))
            case "unary_expression" if operator in UNARY and len(inner) == 1:
                return operate(operator, self.expression(inner[0], frame))
            case "conditional_expression" if len(inner) == 3:
                return operate("?:", *(self.expression(each, frame) for each in inner))
            case "cast_expression" if len(inner) == 2:
                return self._converted(inner[0], inner[1], frame)
            case "sizeof_expression" if len(inner) == 1:
                return size_of(self._type_name(unwrapped(inner[0])))
            case "field_expression":
                return self._member(node, frame)
            case "call_expression":
                return self._call(node, frame)
            # A template argument, a constructor's argument that was read as a type, or `{4}`.
            case "type_descriptor" | "parameter_declaration" | "initializer_list" | "argument_list" if len(inner) == 1:
                return self.expression(inner[0], frame)
        return None

    def _name(self, node: Node, frame: Frame) -> Expression | None:
        declaration = self._unit.names.resolve(node)
        if declaration is None:
            return None
        key = declaration, frozenset(frame.items())
        if key not in self._known:
            self._known[key] = Symbol(declaration.name, declaration)
            if (value := self._value(declaration, frame)) is not None:
                self._known[key] = value
        return self._known[key]

    def _value(self, declaration: Declaration, frame: Frame) -> Expression | None:
        if not declaration.is_scalar or self._unit.names.changes(declaration):
            return None
        if declaration.kind == "parameter":
            return frame.get(declaration)
        if declaration.kind == "enumerator" and not declaration.value:
            return self._enumerator(declaration, frame)
        is_local = any(scope.type == "function_definition" for scope in ancestors(declaration.node))
        if not declaration.value or (not is_local and declaration.qualifiers.isdisjoint({"const", "constexpr"})):
            return None
        kind = (
            "i32" if declaration.kind == "enumerator" else integer_type(self._unit.names.underlying_base(declaration))
        )
        if kind is None and declaration.base not in ("auto", "bool"):
            return None
        return _narrowed(self.expression(declaration.value, frame), kind)

    def _enumerator(self, declaration: Declaration, frame: Frame) -> Expression:
        earlier, distance = declaration.node.parent, 0
        while earlier and not field(earlier, "value"):
            distance += earlier.type == "enumerator"
            earlier = earlier.prev_named_sibling
        value = field(earlier, "value")
        return operate("+", self.expression(value, frame), distance) if value else distance - 1

    def _member(self, node: Node, frame: Frame) -> Expression | None:
        owner, axis = field(node, "argument"), self._text(field(node, "field"))
        declaration = self._unit.names.resolve(owner) if owner and owner.type == "identifier" else None
        if owner and declaration and declaration.base == "dim3" and axis in ("x", "y", "z"):
            return self.dim3(owner, frame)["xyz".index(axis)]
        return None

    def _call(self, call: Node, frame: Frame) -> Expression | None:
        name, callee, arguments = self._unit.callee_name(call), field(call, "function"), parts(field(call, "arguments"))
        if function := self._unit.callee(call):
            *before, last = parts(function.body) or [function.body]
            if last.type == "return_statement" and parts(last) and all(each.type == "declaration" for each in before):
                return self.expression(parts(last)[0], self.enter(function, callee, arguments, frame))
        elif name in ("min", "max") and len(arguments) == 2:
            return operate(name, *(self.expression(argument, frame) for argument in arguments))
        elif name == "__lane_id":
            return LANE
        elif callee and len(arguments) == 1:
            types = template_arguments(callee) if name == "static_cast" else [callee]
            return self._converted(types[0], arguments[0], frame) if types else None
        return None

    def _converted(self, type_name: Node, value: Node, frame: Frame) -> Expression | None:
        kind = integer_type(self._type_name(type_name))
        return _narrowed(self.expression(value, frame), kind) if kind else None

    def _type_name(self, node: Node) -> str:
        return "void*" if field(node, "declarator") else self._unit.names.underlying(field(node, "type") or node)


def _is_list(node: Node) -> bool:
    return node.type in ("argument_list", "initializer_list", "parameter_list")


def _narrowed(value: Expression, kind: str | None) -> Expression:
    """An index that is not yet known is taken to fit in 32 bits."""
    return operate(kind, value) if kind and (isinstance(value, int) or int(kind[1:]) < 32) else value
