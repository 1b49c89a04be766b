"""Statements. Threads that jump are set aside, and join the others again where they were going."""

import re
from abc import ABC
from dataclasses import dataclass
from dataclasses import field as made

import numpy as np
from tree_sitter import Node

from analyzers.cuda.syntax import field, find, parts, unwrapped
from analyzers.cuda.types import Type
from analyzers.cuda.unit import Unit
from porting.from_cuda.refusal import CannotLift, TooLarge, Unsupported
from porting.from_cuda.running.graph import Ids
from porting.from_cuda.running.library import Library
from porting.from_cuda.running.values import Data, Known, Variable, integer, type_of

# The grammar may read `tile<32> warp = ...` as two comparisons.
_TEMPLATED_DECLARATION = re.compile(r"[\w:]+\s*<[\w\s]+>\s*(\w+)\s*=(?!=)")
_MOST_STATEMENTS = 150_000
_LOOPS = ("for_statement", "while_statement", "do_statement")
_JUMPS = ("return_statement", "break_statement", "continue_statement")
_IGNORED = ("using_declaration", "static_assert_declaration", "namespace_alias_definition", "struct_specifier")


@dataclass
class Target:
    """A function, a loop or a switch, which statements inside it may leave."""

    kind: str
    guards: int
    """How many conditions on data stood around it."""
    tails: int
    result: Variable | None = None
    left: list[Ids] = made(default_factory=list)
    continued: list[Ids] = made(default_factory=list)


class Statements(Library, ABC):
    def __init__(self, unit: Unit, lanes: int) -> None:
        super().__init__(unit, lanes)
        self.targets: list[Target] = []
        self.steps = 0
        self._tails: list[Node | None] = []
        """For each branch on data that is being run, the block whose remainder its arms take with them."""

    def run(self, node: Node | None) -> None:
        if node is None or not len(self.active) or node.type in _IGNORED:
            return
        self.steps += 1
        try:
            if self.steps > _MOST_STATEMENTS:
                raise TooLarge(f"This still runs after {_MOST_STATEMENTS:,} statements.")
            self._run(node)
        except CannotLift as refusal:
            refusal.span = refusal.span or self.unit.syntax.span(node)
            raise

    def _run(self, node: Node) -> None:
        match node.type:
            case "expression_statement" if found := _TEMPLATED_DECLARATION.match(self.text(node)):
                value = self.value(field(find(node, "assignment_expression")[0], "right"))
                self.scope[found[1]] = Variable(found[1], type_of(value), self.active, value)
            case "expression_statement":
                for expression in parts(node):
                    self.operand(expression)
            case "declaration" | "type_definition" | "alias_declaration":
                for declaration in self.unit.names.declared_by(node):
                    self.declare(declaration)
            case "compound_statement" | "else_clause" | "attributed_statement":
                self.scope = self.scope.new_child()
                self._block([each for each in parts(node) if not each.type.startswith("attribute")], node)
                self.scope = self.scope.parents
            case "if_statement":
                self._block([node], node)
            case "switch_statement":
                self._switch(node)
            case kind if kind in _LOOPS:
                self._loop(node)
            case kind if kind in _JUMPS:
                self._jump(node)
            case kind if kind.endswith("expression"):
                self.operand(node)
            case _:
                raise Unsupported(f"`{self.text(node).split()[0]}` starts a statement that cannot be lifted.")

    def _block(self, statements: list[Node], whole: Node | None) -> None:
        for at, node in enumerate(statements):
            if node.type != "if_statement" or not len(self.active):
                self.run(node)
                continue
            test = self.truth(field(node, "condition"))
            arms = field(node, "consequence"), field(node, "alternative")
            if isinstance(test, Known):
                self.took(node, test)
                self._diverge(test, *arms)
            elif find(node, *_JUMPS):
                self._on_data(test, arms, statements[at + 1 :], whole)
                return
            else:
                self._on_data(test, arms, [], None)

    def took(self, node: Node, test: Known) -> None:
        """Hears of each `if` that does not depend on data."""

    def _diverge(self, test: Known, chosen: Node | None, other: Node | None) -> None:
        if np.all(test.data) or not np.any(test.data):
            self.run(chosen if np.all(test.data) else other)
            return
        threads, ends = self.active, []
        for arm, takers in ((chosen, threads[test.data != 0]), (other, threads[test.data == 0])):
            self.active = takers
            self.run(arm)
            ends.append(self.active)
        self.rejoin(threads, ends)

    def rejoin(self, started: Ids, groups: list[Ids]) -> None:
        is_whole = sum(map(len, groups)) == len(started)
        self.active = started if is_whole else np.sort(np.concatenate(groups))

    def _on_data(self, test: Data, arms: tuple[Node | None, Node | None], rest: list[Node], whole: Node | None) -> None:
        """`if (c) return; rest` is `if (c) {} else rest`, so each arm takes the rest of its block with it."""

        def onwards(arm: Node | None) -> None:
            inside = parts(arm) if arm and arm.type in ("compound_statement", "else_clause") else [arm] if arm else []
            while len(inside) == 1 and inside[0].type == "compound_statement":
                inside = parts(inside[0])
            self.scope = self.scope.new_child()
            self._block([*inside, *rest], whole)
            self.scope = self.scope.parents

        # In `i < n && x[i] > 0`, the test is settled for some threads.
        threads, tests, ends = self.active, self.spread(test.ids), []
        for arm, value in zip(arms, (1, 0), strict=True):
            self.active = threads[self.graph.equals(tests, value)]
            onwards(arm)
            ends.append(self.active)
        is_open = ~self.graph.is_a(tests, "constant")
        self.active = threads[is_open]
        if is_open.any():
            self._tails.append(whole)
            self.both_ways(Data("bool", tests[is_open]), lambda: onwards(arms[0]), lambda: onwards(arms[1]))
            self._tails.pop()
        self.rejoin(threads, [self.active, *ends])

    def _jump(self, node: Node) -> None:
        kinds = {"return_statement": ("function",), "continue_statement": ("loop",)}.get(node.type, ("loop", "switch"))
        target = next(each for each in reversed(self.targets) if each.kind in kinds)
        if target.result and parts(node):
            given, kind = parts(node)[0], target.result.type
            value = self.built(kind, parts(given)) if given.type == "initializer_list" else self.cast(kind, given)
            self.write(target.result, value)
        if len(self.guards) == target.guards:
            (target.continued if node.type == "continue_statement" else target.left).append(self.active)
        elif node.type == "break_statement" or not all(_ends(each, node.type) for each in self._tails[target.tails :]):
            raise Unsupported("Whether this jump is taken depends on data, so the work has no fixed shape.")
        self.active = self.active[:0]

    def _loop(self, node: Node) -> None:
        threads, condition, body = self.active, field(node, "condition"), field(node, "body")
        self.scope = self.scope.new_child()
        self.run(field(node, "initializer"))
        self.targets.append(target := Target("loop", len(self.guards), len(self._tails)))
        is_tested = node.type != "do_statement"
        while len(self.active):
            test = self.truth(condition) if condition and is_tested else integer(1)
            if isinstance(test, Data):
                raise Unsupported("How often this loop runs depends on data, so the work has no fixed shape.")
            if not np.all(test.data):
                stays = self.spread(test.data) != 0
                target.left.append(self.active[~stays])
                self.active = self.active[stays]
            turning, is_tested = self.active, True
            self.run(body)
            if target.continued:
                self.rejoin(turning, [self.active, *target.continued])
                target.continued.clear()
            self.run(field(node, "update"))
        self.targets.pop()
        self.scope = self.scope.parents
        self.rejoin(threads, [self.active, *target.left])

    def _switch(self, node: Node) -> None:
        threads, chosen = self.active, self.value(field(node, "condition"))
        if not isinstance(chosen, Known):
            raise Unsupported("A `switch` on data cannot be lifted. Write it with `if`.")
        cases = parts(field(node, "body"))
        labels = {case: self.whole_number(field(case, "value")) for case in cases if field(case, "value")}
        values = self.spread(chosen.data)
        self.targets.append(target := Target("switch", len(self.guards), len(self._tails)))
        target.left.append(threads[:0] if len(labels) < len(cases) else threads[~np.isin(values, [*labels.values()])])
        self.active = threads[:0]
        for case in cases:
            enters = values == labels[case] if case in labels else ~np.isin(values, [*labels.values()])
            self.rejoin(threads, [self.active, threads[enters]])
            self._block(parts(case)[case in labels :], case)
        self.targets.pop()
        self.rejoin(threads, [self.active, *target.left])

    def run_body(self, body: Node, result: Type) -> Variable:
        """Of a function. Every thread that enters it comes back."""
        threads, returned = self.active, Variable("", result, self.active)
        self.targets.append(Target("function", len(self.guards), len(self._tails), returned))
        self.run(body)
        self.targets.pop()
        self.active = threads
        return returned


def _ends(block: Node | None, jump: str) -> bool:
    """Whether nothing runs between the end of a block and where the jump goes."""
    if block is None:
        return False
    while (outer := block.parent) and outer.type not in (*_LOOPS, "function_definition", "lambda_expression"):
        if outer.type == "compound_statement" and parts(outer)[-1] != unwrapped(block):
            return False
        block = outer
    return outer is not None and (outer.type in _LOOPS) == (jump == "continue_statement")
