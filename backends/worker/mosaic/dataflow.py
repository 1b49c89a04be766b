"""A kernel as one list of operations over values, with its calls inlined, and what Mosaic can tell of each value."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from backends.worker.jaxprs import structure

_KEEPS_FACTORS = frozenset({"add", "sub", "neg", "min", "max", "rem", "convert_element_type"})
_DROPS_LANES = ("reduce_", "arg", "squeeze")


@dataclass(eq=False)
class Value:
    atom: Any
    """The variable or literal that first named it."""
    maker: "Node | None" = None
    loop: Any = None
    """The equation of the loop that carries it."""

    @property
    def aval(self) -> Any:
        return self.atom.aval

    @property
    def shape(self) -> tuple[int, ...]:
        return () if structure.is_ref(self.atom) else tuple(getattr(self.aval, "shape", ()))

    @property
    def primitive(self) -> str:
        return self.maker.primitive if self.maker else ""

    @property
    def sources(self) -> list["Value"]:
        return self.maker.operands if self.maker else []

    @cached_property
    def is_constant(self) -> bool:
        """Whether it is a number by the time that Mosaic looks, as the counter of an unrolled loop is."""
        if self.loop:
            length = self.loop.params.get("length")
            return length is not None and self.loop.params.get("unroll", 1) in (0, length)
        return structure.is_literal(self.atom) or bool(self.sources and all(x.is_constant for x in self.sources))

    @cached_property
    def factor(self) -> int:
        """The largest number of which an integer is seen to be a multiple. Zero is a multiple of any."""
        if structure.is_literal(self.atom):
            return abs(int(structure.literal_value(self.atom))) if self.aval.dtype.kind in "iu" else 1
        if not self.maker or self.shape:
            return 1
        name, sources = self.primitive, self.sources
        if name == "multiple_of":
            return math.lcm(sources[0].factor, int(self.maker.equation.params["values"][0]))
        if name == "mul":
            return sources[0].factor * sources[1].factor
        if name == "shift_left" and structure.is_literal(sources[1].atom):
            return sources[0].factor << sources[1].factor
        if name == "div" and structure.is_literal(sources[1].atom) and sources[1].factor:
            return 1 if sources[0].factor % sources[1].factor else sources[0].factor // sources[1].factor
        if name in _KEEPS_FACTORS or name == "select_n":
            return math.gcd(*(each.factor for each in sources[name == "select_n" :]))
        return 1

    @cached_property
    def may_be_column(self) -> bool:
        """Whether its last axis may lie down the sublanes, as a reduction over the lanes leaves it."""
        if not self.maker or structure.nested(self.maker.equation):
            return True
        if self.primitive in ("get", "reshape") or self.primitive.startswith(_DROPS_LANES):
            before = self.sources[0].aval.shape
            return len(before) > len(self.shape) and (self.primitive != "reshape" or before[-1] == 1)
        return any(each.may_be_column for each in self.sources if each.shape == self.shape)


@dataclass(eq=False)
class Node:
    nesting: tuple[Any, ...]
    """Its equation, and then those that it is nested in."""
    operands: list[Value]
    """For a loop or a branch, also what its bodies give back."""
    results: list[Value] = field(default_factory=list)

    @property
    def equation(self) -> Any:
        return self.nesting[0]

    @property
    def primitive(self) -> str:
        return str(self.equation.primitive.name)


def dataflow(kernel: Any) -> list[Node]:
    """In the order in which they run. A loop or a branch follows the operations of its bodies."""
    nodes: list[Node] = []
    _inline(kernel, list(map(Value, structure.variables(kernel))), (), nodes)
    for value in (value for node in nodes for value in node.results):
        # In this order none of them recurses, however long the kernel is.
        _ = value.is_constant, value.factor, value.may_be_column
    return nodes


def _inline(jaxpr: Any, arguments: Sequence[Value], around: tuple[Any, ...], nodes: list[Node]) -> list[Value]:
    known = dict(zip(reversed(structure.variables(jaxpr)), reversed(arguments), strict=False))

    def read(atom: Any) -> Value:
        return Value(atom) if structure.is_literal(atom) else known.setdefault(atom, Value(atom))

    for equation in jaxpr.eqns:
        operands, nesting = list(map(read, equation.invars)), (equation, *around)
        if (inner := structure.called(equation)) is not None:
            results = _inline(inner, operands, nesting, nodes)
        else:
            given = [x for body, own in _bodies(equation, operands) for x in _inline(body, own, nesting, nodes)]
            node = Node(nesting, operands + given)
            results = node.results = [Value(variable, node) for variable in equation.outvars]
            nodes.append(node)
        known.update(zip(equation.outvars, results, strict=True))
    return list(map(read, structure.opened(jaxpr).outvars))


def _bodies(equation: Any, operands: list[Value]) -> Iterator[tuple[Any, list[Value]]]:
    """Each with its arguments: first the operands that it sees as they are, and then values of its own."""
    params = equation.params
    match equation.primitive.name:
        case "cond":
            bodies = [(branch, operands[1:]) for branch in params["branches"]]
        case "scan":
            bodies = [(params["jaxpr"], operands[: structure.scan_counts(params)[0]])]
        case "while":
            first = params["cond_nconsts"]
            bodies = [(params["body_jaxpr"], operands[first : first + params["body_nconsts"]])]
        case "parallel_loop":
            bodies = [(params["jaxpr"], list(params["tree"].unflatten(operands)[-2]))]
        case name:
            bodies = [(body, operands if name == "run_scoped" else []) for body in structure.nested(equation)]
    loop = equation if equation.primitive.name in ("scan", "while") else None
    for body, passed in bodies:
        yield body, [*passed, *(Value(own, loop=loop) for own in structure.variables(body)[len(passed) :])]
