"""Finds which sizes of a function's inputs are free, by tracing it with symbols in their place.

Axes start with a symbol each, apart from those that the example's trace ties together. When tracing fails, JAX's
message names the symbols at fault, and they are made equal, made a multiple, or fixed at the example's value. The
message is only a hint: a guess counts once the function traces under it and does the same arithmetic as it does on
the example.
"""

import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any
from unittest import mock

import jax

from backends.worker.tracing.symbols import Symbols
from lanewise.traced import Block, Operation, Size
from lanewise.traced_axes import Ties

_SECONDS = 8
_SYMBOL = re.compile(r"\bs\d+\b")
_QUOTIENT = re.compile(r"(?:floordiv|mod)\((s\d+), (s?\d+)\)")
_QUOTIENT_FORMULA = re.compile(r"(s\d+) // (s?\d+)")
_ARITHMETIC = frozenset({"dot_general", "conv_general_dilated", "exp", "log", "tanh", "add", "sub", "mul", "div"})

Trace = Callable[[list[jax.ShapeDtypeStruct], Symbols], Block]


@dataclass(frozen=True)
class _Guess:
    """Each axis is a product of symbols and numbers."""

    axes: tuple[tuple[str, ...], ...]
    values: dict[str, int]

    def value(self, factor: str) -> int:
        return int(factor) if factor.isdigit() else self.values[factor]

    def substituted(self, symbol: str, *factors: str) -> "_Guess":
        axes = tuple(tuple(new for old in axis for new in (factors if old == symbol else [old])) for axis in self.axes)
        return _Guess(axes, {name: value for name, value in self.values.items() if name != symbol or name in factors})

    def fixed(self, *symbols: str) -> "_Guess":
        guess = self
        for symbol in symbols:
            guess = guess.substituted(symbol, str(self.values[symbol]))
        return guess

    def multiple(self, symbol: str, divisor: str) -> "_Guess":
        guess = self.substituted(symbol, symbol, divisor)
        return _Guess(guess.axes, {**guess.values, symbol: self.values[symbol] // self.value(divisor)})


class _Search:
    def __init__(self, trace: Trace, shapes: Sequence[jax.ShapeDtypeStruct], example: Block) -> None:
        self.trace, self.shapes, self.example = trace, shapes, example
        self.deadline = time.process_time() + _SECONDS

    def attempt(self, guess: _Guess) -> Block | str:
        """The trace, or why there is none."""
        scope = jax.export.SymbolicScope()
        sizes = iter(jax.export.symbolic_shape(", ".join("*".join(axis) for axis in guess.axes), scope=scope))
        shapes = [x.update(shape=tuple(next(sizes) for _ in x.shape)) for x in self.shapes]
        try:
            with _fractional_powers():
                block = self.trace(shapes, Symbols(guess.values))
        except Exception as error:
            return str(error)
        if _arithmetic(block) != _arithmetic(self.example):
            return "The function branches on a size."
        return next((wish for operation in block.walk() for wish in _wishes(operation)), block)

    def run(self, guess: _Guess) -> tuple[Block, dict[str, int]]:
        """Mends the guess until it traces. Then frees again each symbol that was fixed only on suspicion."""
        suspects: list[str] = []
        best: tuple[Block, dict[str, int]] = (self.example, {})
        while time.process_time() < self.deadline:
            current = guess.fixed(*suspects)
            found = self.attempt(current) if current.values else self.example
            if isinstance(found, Block):
                best = found, current.values
                break
            if mended := _mended(guess, current, found):
                guess = mended
            else:
                suspects += _named(current, found) or list(current.values)
        for symbol in list(suspects):
            if time.process_time() > self.deadline:
                break
            others = [other for other in suspects if other != symbol]
            if freed := self._freed(guess, others, symbol):
                guess, suspects, block = freed
                best = block, guess.fixed(*suspects).values
        return best

    def _freed(self, guess: _Guess, suspects: list[str], symbol: str) -> tuple[_Guess, list[str], Block] | None:
        """Frees `symbol`, with the suspects that turn out to be tied to it."""
        while symbol in guess.values:
            found = self.attempt(guess.fixed(*suspects))
            if isinstance(found, Block):
                return guess, suspects, found
            if mended := _mended(guess, guess.fixed(*suspects), found):
                guess = mended
                continue
            twins = [other for other in suspects if guess.values[other] == guess.values[symbol]]
            if not twins or symbol not in _named(guess, found):
                break
            for twin in twins:
                guess = guess.substituted(twin, symbol)
            suspects = [other for other in suspects if other not in twins]
        return None


def most_general(trace: Trace, shapes: Sequence[jax.ShapeDtypeStruct]) -> tuple[Block, dict[str, int]]:
    """The trace with the most free sizes, and each symbol's value in the example."""
    example = trace(list(shapes), Symbols({}))
    ties = Ties(example)
    classes = [(ties.find((x, axis)), size.value) for x in example.inputs for axis, size in enumerate(x.shape)]
    axes = tuple((f"s{classes.index(found)}" if found[1] else "0",) for found in classes)
    guess = _Guess(axes, {symbol: size for (symbol,), (_, size) in zip(axes, classes, strict=True) if size})
    return _Search(trace, shapes, example).run(guess)


def _fractional_powers() -> AbstractContextManager[object]:
    """JAX refuses `head_dim ** -0.5` of a symbol, though it allows `1.0 / head_dim`."""
    symbol = type(jax.export.symbolic_shape("n")[0])
    whole_power: Any = symbol.__pow__

    def power(size: Any, exponent: Any) -> Any:
        return (1.0 * size) ** exponent if isinstance(exponent, float) else whole_power(size, exponent)

    return mock.patch.object(symbol, "__pow__", power)


def _named(guess: _Guess, message: str) -> list[str]:
    return [symbol for symbol in dict.fromkeys(_SYMBOL.findall(message)) if symbol in guess.values]


def _mended(guess: _Guess, current: _Guess, message: str) -> _Guess | None:
    """`guess` with the one change that the message asks for. `current` is what was tried."""
    live = current.values
    for first, second in _opposed(message):
        if first in live and second in live and live[first] == live[second]:
            return guess.substituted(*sorted((first, second), key=lambda symbol: -int(symbol[1:])))
        for symbol, other in ((first, second), (second, first)):
            # A symbol that is 1 in the example was being broadcast.
            if symbol in live and (other == str(live[symbol]) or live[symbol] == 1):
                return guess.fixed(symbol) if live[symbol] == 1 else None
    for symbol, divisor in _QUOTIENT.findall(message):
        is_known = symbol in live and (divisor in live or divisor.isdigit()) and symbol != divisor
        if is_known and guess.value(divisor) > 1 and live[symbol] % guess.value(divisor) == 0:
            return guess.multiple(symbol, divisor)
    named = _named(current, message)
    twins = [(first, second) for first in named for second in named if first > second and live[first] == live[second]]
    return guess.substituted(*twins[0]) if twins else None


def _opposed(message: str) -> Iterator[tuple[str, str]]:
    """The sizes that differ when the shapes in a message are lined up from the right."""
    while (plain := re.sub(r"\b(?:max|min|mod|floordiv)\([^()]*\)", "?", message)) != message:
        message = plain
    shapes = [re.findall(r"[^,\s][^,]*", shape) for shape in re.findall(r"[(\[]([-+?^s\d*, ]+)[)\]]", message)]
    for number, first in enumerate(shapes):
        for second in shapes[number + 1 :]:
            pairs = zip(reversed(first), reversed(second), strict=False)
            yield from (pair for pair in pairs if pair[0] != pair[1] and "1" not in pair)


def _wishes(operation: Operation) -> Iterator[str]:
    """Sizes that trace as symbols but that a schedule has to know, worded as JAX would complain of them."""
    params, shape = operation.params, operation.operands[0].shape if operation.operands else ()
    needed: list[Any] = []
    if operation.primitive == "reshape":
        # JAX lets a reshape pass when it cannot tell whether the sizes agree.
        shapes = shape, operation.result.shape
        if math.prod(size.generic for size in shapes[0]) != math.prod(size.generic for size in shapes[1]):
            odd = [[size for size in one if size not in other] for one, other in (shapes, shapes[::-1])]
            yield " ".join(_QUOTIENT_FORMULA.sub(r"floordiv(\1, \2)", size.formula) for size in odd[0] + odd[1])
    elif operation.primitive == "conv_general_dilated":
        needed = [operation.operands[1].shape[axis] for axis in params["dimension_numbers"][1][2:]]
        needed += [params["feature_group_count"], *(pad for pads in params["padding"] for pad in pads)]
    elif operation.primitive.startswith("reduce_window_"):
        needed = [*params["window_dimensions"], *(pad for pads in params["padding"] for pad in pads)]
        for size, window, stride in zip(shape, params["window_dimensions"], params["window_strides"], strict=True):
            if window == stride and isinstance(window, int) and size.value % window == 0 and size.generic % window:
                yield from [f"floordiv({size.formula}, {window})"] if _SYMBOL.fullmatch(size.formula) else []
    yield from (size.formula for size in needed if isinstance(size, Size) and not size.is_fixed)


def _arithmetic(block: Block) -> list[tuple[str, str, int]]:
    """What a block computes on floats, apart from scalars: with symbols, arithmetic on sizes joins the trace."""
    found = [
        (operation.primitive, operation.result.dtype, math.prod(size.value for size in operation.result.shape))
        for operation in block.walk()
        if operation.primitive in _ARITHMETIC or operation.primitive.startswith("reduce_")
    ]
    return [step for step in found if "float" in step[1] and step[2] > 1]
