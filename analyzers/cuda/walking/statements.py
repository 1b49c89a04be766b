"""Statements: branches, loops and jumps."""

import re
from collections.abc import Iterable

from tree_sitter import Node

from analyzers.cuda.behaviour import UNKNOWN, Buffer, Loop
from analyzers.cuda.expressions import Expression, Symbol
from analyzers.cuda.names import Declaration
from analyzers.cuda.syntax import field, parts
from analyzers.cuda.types import INT, assumed_type
from analyzers.cuda.walking.calls import Calls
from analyzers.cuda.walking.state import Target, guards_for, negated
from analyzers.cuda.walking.values import (
    NOTHING_KNOWN,
    Number,
    Pointer,
    Value,
    Variable,
    apply,
    expression_of,
    unknown,
)

MAX_STATEMENTS = 5_000
"""For one kernel, with its helpers as often as they are called."""

_ASSIGNED = re.compile(r"(\w+)\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)|(?:\+\+|--|&)(\w+)")
_LOOPS = frozenset({"for_statement", "while_statement", "do_statement", "for_range_loop"})
_DECLARATIONS = frozenset({"declaration", "type_definition", "alias_declaration"})
_BLOCKS = frozenset({"compound_statement", "else_clause", "init_statement", "attributed_statement"})
_LEFT_BY = {
    "return_statement": ("kernel", "function"),
    "break_statement": ("loop", "switch"),
    "continue_statement": ("loop",),
}


class Statements(Calls):
    _walked = 0

    def start(self) -> None:
        function, configuration = self.behaviour.function, self.behaviour.configuration
        self.stack.append(function)
        given = dict(zip(function.template_parameters, configuration.template_arguments, strict=False))
        arguments = dict(zip(function.parameters, configuration.arguments, strict=False))
        for parameter in function.template_parameters:
            pointed_at = (value for each, value in arguments.items() if each.base == parameter.name and each.pointers)
            self._template_parameter(parameter, given[parameter] if parameter in given else next(pointed_at, None))
        for parameter in function.parameters:
            value = dict(configuration.named_arguments).get(parameter.name, arguments.get(parameter))
            self.bind(parameter, self._argument(parameter, value), None)
        self.targets.append(target := Target("kernel" if function.is_kernel else "function", 0))
        self.statement(function.body)
        self.result(function, target.results)
        self.behaviour.is_whole &= not function.node.has_error

    def _template_parameter(self, parameter: Declaration, given: int | str | None) -> None:
        left_out = self.behaviour.function.template_parameters[len(self.behaviour.configuration.template_arguments) :]
        has_default = parameter.value and parameter in left_out
        if parameter.kind == "type_parameter":
            kind = self.type_spelt(given) if isinstance(given, str) else None
            kind = kind or (self.type_named(parameter.value) if has_default else None)
            self.scope[parameter.name] = kind if kind and kind.size else assumed_type(parameter.name)
        elif isinstance(given, int) or has_default:
            self.scope[parameter.name] = Number(given, INT) if isinstance(given, int) else self.value(parameter.value)
        else:
            self.behaviour.unbound.add(symbol := Symbol(parameter.name, parameter))
            self.scope[parameter.name] = Number(symbol, INT)

    def _argument(self, parameter: Declaration, given: int | str | None) -> Value:
        kind = self.declared_type(parameter)
        if not self.behaviour.function.is_kernel:
            return unknown(kind)
        if kind.element:
            return Pointer(Buffer(parameter.name, "global", kind, parameter), 0, kind.element)
        if isinstance(given, int) and kind.kind == "integer":
            return Number(given, kind)
        return Number(Symbol(parameter.name, parameter), kind)

    def statement(self, node: Node | None) -> bool:
        if node is None:
            return True
        self._walked += 1
        kind = node.type
        if self._walked > MAX_STATEMENTS:
            self.behaviour.is_whole = False
        elif kind in _BLOCKS:
            return self._block(parts(node), is_scope=kind != "init_statement")
        elif kind == "if_statement":
            return self._if(node)
        elif kind in _LOOPS or kind == "switch_statement":
            self.scope = self.scope.new_child()
            (self._loop if kind in _LOOPS else self._switch)(node)
            self.scope = self.scope.parents
        elif node.has_error or kind in ("goto_statement", "labeled_statement"):
            self._pass_over(node)
        elif kind in _LEFT_BY:
            self._jump(node)
            return False
        elif kind in _DECLARATIONS:
            self.declare(node)
        elif kind == "expression_statement":
            self.operand(next(iter(parts(node)), None))
        elif kind.endswith("expression"):
            self.operand(node)
        return True

    def _block(self, statements: list[Node], *, is_scope: bool = True) -> bool:
        outer = self.scope
        self.scope = outer.new_child() if is_scope else outer
        goes_on = all(map(self.statement, statements))
        self.scope = outer
        return goes_on

    def _pass_over(self, node: Node) -> None:
        self.behaviour.is_whole = False
        for name in _ASSIGNED.findall(self.text(node)):
            if isinstance(variable := self.scope.get("".join(name)), Variable):
                self.forget(variable)

    def _test(self, node: Node | None) -> Expression:
        return UNKNOWN if node and node.has_error else self.condition(node)

    def _if(self, node: Node) -> bool:
        test, sides = field(node, "condition"), (field(node, "consequence"), field(node, "alternative"))
        condition = self._test(test)
        if isinstance(condition, int):
            return self.statement(sides[not condition])
        before, outer, ends = self.values, self.guards, []
        for holds, side in zip((condition, negated(condition)), sides, strict=True):
            self.values, self.guards = dict(before), (*outer, *guards_for(holds, "branch", test or node))
            ends.append(self.values if self.statement(side) else None)
        self.guards = outer
        taken, other = ends
        if taken is not None and other is not None:
            self.merge(condition, taken, other)
        else:
            self.values = taken or other or before
        return taken is not None or other is not None

    def _switch(self, node: Node) -> None:
        """Each case is walked as if control came to it only through its own label."""
        test = field(node, "condition") or node
        chosen, changed, outer = self._test(test), self.changed_in(node), self.guards
        cases = parts(field(node, "body"))
        labels = {case: expression_of(self.value(field(case, "value"))) for case in cases if field(case, "value")}
        others = _all_of(apply("!=", chosen, each) for each in labels.values())
        for case in cases:
            holds = apply("==", chosen, labels[case]) if case in labels else others
            self.targets.append(Target("switch", len(outer)))
            self.guards = (*outer, *guards_for(holds, "branch", test))
            if holds != 0:
                self._block(parts(case)[case in labels :], is_scope=False)
            self.targets.pop()
            for variable in changed:
                self.forget(variable)
        self.guards = outer

    def _loop(self, node: Node) -> None:
        test, body, outer = field(node, "condition"), field(node, "body"), self.guards
        if node.type == "do_statement" and self.text(test).strip("( )") in ("0", "false"):
            self.targets.append(Target("loop", len(outer)))
            self.statement(body)
            self.targets.pop()
            return
        self.statement(field(node, "initializer"))
        if node.type == "for_range_loop":
            self.scope[self.text(field(node, "declarator")).lstrip("& ")] = NOTHING_KNOWN
        loop = Loop(node)
        carried = {variable: self._carry(variable, loop) for variable in self.changed_in(node)}
        self.loops += (loop,)
        # A `do` loop's test decides on the next turn, so it is carried like a variable.
        goes_on = self.symbol("goes on") if node.type == "do_statement" else None
        condition = goes_on or (self._test(test) if test else UNKNOWN if node.type == "for_range_loop" else 1)
        self.guards += tuple(guards_for(condition, "loop", test or body or node))
        self.targets.append(Target("loop", len(self.guards)))
        self.statement(body)
        self.statement(field(node, "update"))
        if goes_on:
            loop.carried[goes_on] = 1, self._test(test)
        self.targets.pop()
        self.guards, self.loops = outer, self.loops[:-1]
        for variable, (symbol, start) in carried.items():
            end = self.read(variable, None)
            stays = isinstance(start, Pointer) and isinstance(end, Pointer) and start.buffer is end.buffer
            following = end.offset if stays and isinstance(end, Pointer) else expression_of(end)
            loop.carried[symbol] = loop.carried[symbol][0], following
            self.forget(variable)
        self.behaviour.carried |= loop.carried

    def _carry(self, variable: Variable, loop: Loop) -> tuple[Symbol, Value]:
        symbol, start = self.symbol(variable.name), self.read(variable, None)
        loop.carried[symbol] = start.offset if isinstance(start, Pointer) else expression_of(start), UNKNOWN
        self.values[variable] = (
            start._replace(offset=symbol) if isinstance(start, Pointer) else Number(symbol, start.type)
        )
        return symbol, start

    def _jump(self, node: Node) -> None:
        target = next((each for each in reversed(self.targets) if each.kind in _LEFT_BY[node.type]), None)
        if target is None:
            return
        guards = self.guards[target.depth :]
        taken = _all_of(guard.condition for guard in guards)
        if node.type == "return_statement" and parts(node):
            target.results.append((taken, self.value(parts(node)[0])))
        if guards:
            target.escapes += guards_for(
                negated(taken), "exit" if target.kind == "kernel" else "branch", guards[-1].node
            )


def _all_of(conditions: Iterable[Expression]) -> Expression:
    result: Expression = 1
    for condition in conditions:
        result = condition if result == 1 else apply("&&", result, condition)
    return result
