"""Whether a kernel only folds its warps' partial results together, so that it cannot tell how many there are."""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from analyzers.cuda.scalars import integer_type
from analyzers.cuda.syntax import ancestors, field, find, parts, unwrapped
from analyzers.cuda.unit import Function, Unit

_FOLDS = {"+": "Add", "|": "Or", "&": "And", "^": "Xor", "max": "Max", "fmaxf": "Max", "min": "Min", "fminf": "Min"}
_FIRST_THREAD = re.compile(r"threadIdx\.x==0|!threadIdx\.x")


class PartialResults:
    def __init__(
        self, unit: Unit, functions: Sequence[Function], shuffles: Sequence[Node], divisions: Sequence[Node]
    ) -> None:
        """`divisions` are where a thread's number becomes a lane's or a warp's."""
        self._unit, self._functions, self._divisions = unit, functions, divisions
        self._steps = [
            next((each for each in ancestors(call) if each.type == "assignment_expression"), call) for call in shuffles
        ]
        self._folds = set(map(self._fold, self._steps, shuffles))
        self._reducers = {function.name for step in self._steps if (function := unit.enclosing(step))}

    @property
    def are_only_folded(self) -> bool:
        if len(self._folds) != 1 or None in self._folds:
            return False
        uses = [use for function in self._functions for use in self._uses(function)]
        guarded = [each for function in self._functions for each in self._under_lane_tests(function)]
        is_exact = self._folds != {"Add"} or all(map(self._is_integer, self._steps))
        # Floats that meet in an atomic were never added in any one order.
        is_unordered = any(map(self._is_atomic_fold, guarded))
        return (
            (is_exact or is_unordered)
            and all(map(self._is_passed_on, uses))
            and all(map(self._only_passes_on, guarded))
        )

    def _text(self, node: Node | None) -> str:
        return "".join(self._unit.syntax.text(node).split())

    def _fold(self, step: Node, shuffle: Node) -> str | None:
        """For `v += shuffle(v)`, `v = v + shuffle(v)` or `v = max(v, shuffle(v))`, the name that atomics give it."""
        value, operator, right = (
            self._text(field(step, "left")),
            self._text(field(step, "operator")),
            field(step, "right"),
        )
        if not right or value not in map(self._text, parts(field(shuffle, "arguments"))):
            return None
        if operator != "=":
            return _FOLDS.get(operator[:-1]) if right == shuffle else None
        operands = parts(field(right, "arguments") or right)
        is_plain = sorted(map(self._text, operands)) == sorted([value, self._text(shuffle)])
        return _FOLDS.get(self._text(field(right, "operator") or field(right, "function"))) if is_plain else None

    def _is_integer(self, step: Node) -> bool:
        variable = self._unit.names.resolve(field(step, "left") or step)
        return bool(variable and integer_type(self._unit.names.underlying_base(variable)))

    def _uses(self, function: Function) -> Iterator[Node]:
        """Where a partial result is read: a reducer's call, and a variable after it has been reduced."""
        calls = [each for each in self._unit.calls_in(function) if self._unit.callee_name(each) in self._reducers]
        yield from calls
        holders = [(field(step, "left"), step) for step in self._steps if self._unit.enclosing(step) is function]
        holders += [(field(each.parent, "left") or field(each.parent, "declarator"), each) for each in calls]
        for name in find(function.body, "identifier"):
            if any(
                self._text(holder) == self._text(name) and since.end_byte <= name.start_byte
                for holder, since in holders
            ):
                yield name

    def _is_passed_on(self, use: Node) -> bool:
        """To a variable, a caller or the next reduction; or by one thread for its warp or its block."""
        user = use.parent
        if user is None or user.type == "return_statement" or use == field(user, "left"):
            return user is not None and (
                user.type != "assignment_expression"
                or self._text(field(user, "operator")) == "="
                or user in self._steps
            )
        if (
            any(each in self._steps for each in ancestors(use))
            or self._unit.callee_name(user.parent or user) in self._reducers
        ):
            return True
        target = field(user, "left") or field(user, "declarator")
        if (
            use.type == "call_expression"
            and target
            and target.type == "identifier"
            and self._text(field(user, "operator")) in ("", "=")
        ):
            return True
        tests = [field(each, "condition") for each in ancestors(use) if each.type == "if_statement"]
        return any(self._is_lane_test(each) or self._is_first_thread(each) for each in tests if each)

    def _is_first_thread(self, test: Node) -> bool:
        """Its result is the block's only after a second reduction, of what the warps left in shared memory."""
        has_shared = any("__shared__" in self._unit.syntax.text(each.body) for each in self._functions)
        return has_shared and bool(_FIRST_THREAD.fullmatch(self._text(unwrapped(test))))

    def _is_lane_test(self, test: Node) -> bool:
        """Whether it depends on a lane's or a warp's number."""
        variables = filter(None, map(self._unit.names.resolve, find(test, "identifier")))
        holders = [test, *(each.value for each in variables if each.value)]
        return any(holder in (division, *ancestors(division)) for holder in holders for division in self._divisions)

    def _under_lane_tests(self, function: Function) -> Iterator[Node]:
        """The expressions that only some lanes or warps run."""
        for statement in find(function.body, "expression_statement"):
            tests = (field(each, "condition") for each in ancestors(statement) if each.type == "if_statement")
            if any(self._is_lane_test(each) for each in tests if each):
                yield from parts(statement)

    def _is_atomic_fold(self, expression: Node) -> bool:
        arguments = parts(field(expression, "arguments"))
        is_fold = self._unit.callee_name(expression) in (f"atomic{fold}" for fold in self._folds)
        return is_fold and arguments[-1] in (use for each in self._functions for use in self._uses(each))

    def _only_passes_on(self, expression: Node) -> bool:
        target, value = field(expression, "left"), field(expression, "right")
        if not target or not value:
            return self._is_atomic_fold(expression)
        if target.type == "identifier":
            return True
        array = self._unit.names.resolve(field(target, "argument") or target)
        if array and "__shared__" in array.qualifiers:
            return self._text(field(expression, "operator")) == "=" and value.type == "identifier"
        tests = (field(each, "condition") for each in ancestors(expression) if each.type == "if_statement")
        return sum(self._is_lane_test(each) for each in tests if each) > 1
