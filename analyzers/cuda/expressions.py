"""Integer expressions in terms of what is not known until a kernel runs.

Arithmetic is exact. It wraps only at a cast, or where a value is stored in a variable of a narrow or unsigned type.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from analyzers.cuda.arithmetic import BINARY, UNARY, calculate
from analyzers.cuda.names import Declaration


@dataclass(frozen=True)
class Symbol:
    """A built-in such as `threadIdx.x`, a parameter, a variable that changes, or the text of something opaque."""

    name: str
    declaration: Declaration | None = None


@dataclass(frozen=True)
class Operation:
    """One of C's operators, `?:`, `min`, `max`, or a conversion such as `u32` or `i8`."""

    operator: str
    operands: tuple["Expression", ...]

    @cached_property
    def size(self) -> int:
        return 1 + sum(each.size if isinstance(each, Operation) else 1 for each in self.operands)


Expression: TypeAlias = int | Symbol | Operation
Bindings: TypeAlias = Mapping[Symbol, Expression]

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
            return int(UNARY[operator](a)) if operator in UNARY else _convert(a, operator)
    return Operation(operator, operands)


def _convert(value: int, conversion: str) -> int:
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


def symbols(expression: Expression) -> set[Symbol]:
    return {each for each in subexpressions(expression) if isinstance(each, Symbol)}


def across_warp(expression: Expression, block: tuple[int, int, int], lanes: int) -> list[Expression]:
    """Its value in each lane of a block's first warp."""
    width, height, depth = block
    known: dict[Symbol, Expression] = {WARP_SIZE: lanes, **dict(zip(BLOCK_SIZE, block, strict=True))}
    values = []
    for lane in range(min(lanes, width * height * depth)):
        thread = (lane % width, lane // width % height, lane // (width * height))
        values.append(substitute(expression, {**known, LANE: lane, **dict(zip(THREAD, thread, strict=True))}))
    return values
