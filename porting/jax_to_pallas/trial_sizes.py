"""The smallest sizes and blocks at which a port's kernels still take several steps, and end in a part-full block.

A port does the same at any size, so its values are compared there, and it is only lowered at the example's.
"""

import ast
import itertools
import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from lanewise.chips.tpus import LANES, SUBLANES
from lanewise.jobs.trials import SmallTrial
from lanewise.sizes import round_up
from lanewise.traced import Size, Traced
from porting.jax_to_pallas.axes import size_of
from porting.jax_to_pallas.codegen.module import PallasPort
from porting.jax_to_pallas.loops import AxisLoop
from porting.jax_to_pallas.scheduler import Schedule
from porting.jax_to_pallas.terms import walk

# Each differs from the others, so that two axes that are mixed up do not fit. All make three blocks of 8.
_LONG = (19, 21, 22, 23, 18, 20, 17, *range(25, 32), *range(33, 200))
_BATCH = 2
# A window slides along blocks of 128. This makes three of them at a stride of 2.
_LONG_SIGNAL = 601
_BLOCKS_AN_AXIS = 2.5
# Each is an operand, and the time to compile goes with those.
_PAGES_A_BLOCK = 2
_MOST_DOUBLINGS = 32

_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod, ast.Pow: operator.pow,
}  # fmt: skip
_RELATIONS = {"==": operator.eq, "!=": operator.ne, ">=": operator.ge}

Symbols = dict[str, int]


def small_trials(port: PallasPort, traced: Traced) -> tuple[SmallTrial, ...]:
    """Best first. Sizes that reach past the numbers in a mask, such as the width of a window, may be too slow."""
    backward = (kernel for call in port.calls.values() for kernel in call.passes.backward.all_kernels)
    schedules = [kernel for kernel in (*port.plan.all_kernels, *backward) if isinstance(kernel, Schedule)]
    found = []
    for least in (_past_masks(schedules) | _long_signals(schedules), {}):
        symbols = _allowed(_wished(traced, schedules, least), traced)
        if sizes := _by_value(symbols, traced):
            trial = SmallTrial(
                sizes, dict(_blocks(port, schedules, symbols)), _counted(symbols, traced), _kept_axes(traced)
            )
            found += [trial] * (trial not in found)
    return tuple(found)


def _symbols_in(sizes: Iterable[Size]) -> set[str]:
    return {symbol for size in sizes for symbol in re.findall(r"\bs\d+\b", size.formula)}


def _past_masks(schedules: list[Schedule]) -> Symbols:
    least: Symbols = {}
    for schedule in schedules:
        masks = [term for term in walk(schedule.region.results) if term.dtype == "bool"]
        terms = walk(masks, stop=lambda term: term.dtype not in ("bool", "int32"))
        reach = max((abs(term.number) for term in terms if term.dtype == "int32" and term.number), default=0)
        for symbol in _symbols_in(term.axes[0].size for term in terms if term.op == "position"):
            least[symbol] = max(least.get(symbol, 0), 3 * reach + 1)
    return least


def _images(schedules: list[Schedule]) -> list[AxisLoop]:
    return [loop for each in schedules for loop in each.layout.vector if loop.geometry]


def _long_signals(schedules: list[Schedule]) -> Symbols:
    """An image of several short axes is long once it is flattened. One of a single axis has to be so itself."""
    lengths = (size_of(loop.axes) for loop in _images(schedules) if len(loop.axes) == 1)
    return dict.fromkeys(_symbols_in(lengths), _LONG_SIGNAL)


def _wished(traced: Traced, schedules: list[Schedule], least: Symbols) -> Symbols:
    """Symbols that are equal in the example stay so, since the example's arrays are cut down by their lengths."""
    loops = [loop for each in schedules for loop in (*each.layout.stepped, *each.layout.vector)]
    vectors = [loop for each in schedules for loop in each.layout.vector]
    tiled = [axis for loop in vectors for axis in (loop.axes if loop.page or loop.geometry else loop.axes[-1:])]
    batches = _symbols_in(axis.size for loop in loops for axis in loop.axes) - _symbols_in(axis.size for axis in tiled)
    lengths = iter(_LONG)
    new: Symbols = {}
    for value in sorted(set(traced.symbols.values()), reverse=True):
        alike = [symbol for symbol, each in traced.symbols.items() if each == value]
        wish = _BATCH if batches.issuperset(alike) else next(lengths, value)
        new |= dict.fromkeys(alike, min(value, max(wish, *(least.get(symbol, 0) for symbol in alike))))
    return new


def _allowed(symbols: Symbols, traced: Traced) -> Symbols:
    """With those grown again that the trace's conditions need, or that would leave an array empty."""
    shapes = {size for operation in traced.body.walk() for x in operation.results for size in x.shape if size.value}
    for _ in range(_MOST_DOUBLINGS):
        symbols, torn = _kept_equal(symbols, traced)
        broken = [
            size
            for each in traced.conditions
            if not _RELATIONS[each.relation](_value(each.left, symbols), _value(each.right, symbols))
            for size in (each.left, each.right)
        ]
        short = torn | _symbols_in([*broken, *(size for size in shapes if _value(size, symbols) <= 0)])
        values = {traced.symbols[symbol] for symbol in short}
        grown = {x: min(old, 2 * symbols[x] + 1) if old in values else symbols[x] for x, old in traced.symbols.items()}
        if grown == symbols:
            return symbols
        symbols = grown
    return traced.symbols


def _input_sizes(traced: Traced) -> list[Size]:
    """The free ones."""
    return sorted(
        {size for x in traced.body.inputs for size in x.shape if not size.is_fixed},
        key=lambda size: (size.value, size.generic),
    )


def _kept_equal(symbols: Symbols, traced: Traced) -> tuple[Symbols, set[str]]:
    """A length that is one symbol follows a product that it equals in the example. Also those that still differ."""
    torn: set[str] = set()
    for value, group in itertools.groupby(_input_sizes(traced), key=lambda size: size.value):
        sizes = list(group)
        if products := [size for size in sizes if size.formula not in symbols]:
            following = {x for x, old in traced.symbols.items() if old == value} - _symbols_in(products)
            symbols = symbols | dict.fromkeys(following, _value(products[0], symbols))
        if len({_value(size, symbols) for size in sizes}) > 1:
            torn |= _symbols_in(sizes)
    return symbols, torn


def _by_value(symbols: Symbols, traced: Traced) -> dict[int, int]:
    new = {size.value: _value(size, symbols) for size in _input_sizes(traced)}
    return {old: size for old, size in new.items() if size != old}


def _kept_axes(traced: Traced) -> tuple[tuple[str, int], ...]:
    inputs = zip(traced.accesses, traced.body.inputs, strict=True)
    return tuple((name, axis) for name, x in inputs for axis, size in enumerate(x.shape) if size.is_fixed)


def _counted(symbols: Symbols, traced: Traced) -> dict[int, int]:
    """The lengths that the function counts along, and that no input has."""
    given = {size.value for x in traced.body.inputs for size in x.shape}
    counts = (op.result.shape[op.params["dimension"]] for op in traced.body.walk() if op.primitive == "iota")
    return {size.value: _value(size, symbols) for size in counts if size.value not in given}


def _blocks(port: PallasPort, schedules: list[Schedule], symbols: Symbols) -> Iterator[tuple[str, int]]:
    pages = {size_of(loop.axes): size_of(loop.page) for each in schedules for loop in each.layout.vector if loop.page}
    images = {size_of(loop.axes) for loop in _images(schedules)}
    for name, size in port.extents.items():
        extent = _value(size, symbols)
        small = round_up(math.ceil(extent / _BLOCKS_AN_AXIS), SUBLANES) if extent > 3 * SUBLANES else SUBLANES
        small = round_up(small, LANES) if size in images else small
        small = _PAGES_A_BLOCK * _value(pages[size], symbols) if size in pages else small
        yield name, min(port.blocks[name], small * (2 if name.endswith("_MAJOR") else 1))


def _value(size: Size, symbols: Mapping[str, int]) -> int:
    def of(node: Any) -> int:
        match node:
            case ast.BinOp(left, op, right):
                return _OPERATORS[type(op)](of(left), of(right))
            case ast.UnaryOp(ast.USub(), operand):
                return -of(operand)
            case ast.Call(ast.Name(function), arguments):
                return (max if function == "max" else min)(map(of, arguments))
            case ast.Name(symbol):
                return symbols[symbol]
        return int(node.value)

    return of(ast.parse(size.formula, mode="eval").body)
