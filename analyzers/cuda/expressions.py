"""Integer expressions in terms of what is not known until a kernel runs.

Arithmetic is exact. It wraps only at a cast, or where a value is stored in a variable of a narrow or unsigned type.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from analyzers.cuda.arithmetic import BINARY, UNARY, calculate
from analyzers.cuda.names import Declaration


class Symbol(NamedTuple):
    """A built-in such as `threadIdx.x`, a parameter, a variable that changes, or the text of something opaque."""

    name: str
    declaration: Declaration | None = None


@dataclass(frozen=True)
class Operation:
    """One of C's operators, `?:`, `min`, `max`, or a conversion such as `u32` or `i8`.

    A walk adds `load`, of a buffer and an offset, and `opaque` for any other function of its operands.
    """

    operator: str
    operands: tuple["Expression", ...]
    size: int = field(init=False, compare=False, repr=False)
    leaves: frozenset[Symbol] = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        size, found = 1, _NO_SYMBOLS
        for operand in self.operands:
            size += operand.size if isinstance(operand, Operation) else 1
            found = found | leaves(operand)
        object.__setattr__(self, "size", size)
        object.__setattr__(self, "leaves", found)


Expression: TypeAlias = int | Symbol | Operation
Bindings: TypeAlias = Mapping[Symbol, Expression]

_NO_SYMBOLS = frozenset[Symbol]()

WARP_SIZE = Symbol("warpSize")
LANE = Symbol("__lane_id()")
THREAD = tuple(Symbol(f"threadIdx.{axis}") for axis in "xyz")
BLOCK_SIZE = tuple(Symbol(f"blockDim.{axis}") for axis in "xyz")


def operate(operator: str, *operands: Expression) -> Expression:
    """Folds what is constant."""
    match operator, operands:
        case "?:", (int(condition), if_true, if_false):
            return if_true if condition else if_false
        case "min" | "max", (int(a), int(b)):
            return min(a, b) if operator == "min" else max(a, b)
        case _, (int(a), int(b)) if operator in BINARY and (result := calculate(operator, a, b)) is not None:
            return result
        case _, (int(a),):
            return int(UNARY[operator](a)) if operator in UNARY else convert(a, operator)
    return Operation(operator, operands)


def convert(value: int, conversion: str) -> int:
    bits = int(conversion[1:])
    lowest = -(1 << bits - 1) if conversion[0] == "i" else 0
    return (value - lowest) % (1 << bits) + lowest


def substitute(expression: Expression, bindings: Bindings) -> Expression:
    if isinstance(expression, Operation):
        return operate(expression.operator, *(substitute(operand, bindings) for operand in expression.operands))
    return bindings.get(expression, expression) if isinstance(expression, Symbol) else expression


def subexpressions(expression: Expression) -> Iterator[Expression]:
    yield expression
    for operand in expression.operands if isinstance(expression, Operation) else ():
        yield from subexpressions(operand)


def leaves(expression: Expression) -> frozenset[Symbol]:
    if isinstance(expression, Operation):
        return expression.leaves
    return _NO_SYMBOLS if isinstance(expression, int) else frozenset((expression,))


def across_warp(expression: Expression, block: tuple[int, int, int], lanes: int) -> list[Expression]:
    """Its value in each lane of a block's first warp."""
    width, height, depth = block
    known: dict[Symbol, Expression] = {WARP_SIZE: lanes, **dict(zip(BLOCK_SIZE, block, strict=True))}
    values = []
    for lane in range(min(lanes, width * height * depth)):
        thread = (lane % width, lane // width % height, lane // (width * height))
        values.append(substitute(expression, {**known, LANE: lane, **dict(zip(THREAD, thread, strict=True))}))
    return values
