"""Counts how often each branch, loop, product and copy of a kernel runs.

All of the grid's steps are followed at once: a scalar is an array with a value for each time that its code runs.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from backends.worker.jaxprs import structure
from backends.worker.jaxprs.arithmetic import function_of, is_elementwise
from backends.worker.jaxprs.references import addressed, bits_of, is_slice, roots, space_of
from lanewise.jobs.profiling import Control

MOST_OCCASIONS = 1 << 19


@dataclass(frozen=True)
class Table:
    """Prefetched scalars."""

    values: Any


@dataclass(frozen=True)
class Occasions:
    weights: Any
    """How many each stands for. It is more than one where there were too many to follow."""
    ids: Sequence[Any]

    def picked(self, which: Any, values: Sequence[Any]) -> tuple["Occasions", list[Any]]:
        def pick(value: Any) -> Any:
            return value[which] if isinstance(value, np.ndarray) and value.ndim else value

        return Occasions(self.weights[which], list(map(pick, self.ids))), list(map(pick, values))

    @property
    def count(self) -> float:
        return float(self.weights.sum())


def frames_of(equation: Any) -> tuple[tuple[str, int, int], ...]:
    """Each file, line and column that was running, innermost first, but for JAX's own. The dumps name one of them."""
    if (traceback := equation.source_info.traceback) is None:
        return ()
    frames = (each for each in zip(*traceback.raw_frames(), strict=True) if "/jax/_src/" not in each[0].co_filename)
    return tuple((code.co_filename, *traceback.code_addr2location(code, offset)[:2]) for code, offset in frames)[:8]


class Tally:
    """A value that is not known is None."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self._sizes = sizes
        self.controls: list[Control] = []
        self.products: dict[str, float] = defaultdict(float)
        """FLOPs, by the dtype of their operands."""
        self.copied_bytes = 0.0
        self.guesses: list[tuple[Any, str]] = []
        self.counts: list[tuple[tuple[Any, ...], float]] = []
        """How often each equation that nests no other runs. Those that it is nested in follow it."""
        self._nesting: tuple[Any, ...] = ()

    def run(self, jaxpr: Any, arguments: Sequence[Any], at: Occasions) -> list[Any]:
        variables = structure.variables(jaxpr)
        known = dict(zip(reversed(variables), reversed(arguments), strict=False))

        def read(atom: Any) -> Any:
            is_scalar = structure.is_literal(atom) and not atom.aval.shape
            return (
                structure.literal_value(atom) if is_scalar else None if structure.is_literal(atom) else known.get(atom)
            )

        around, count = self._nesting, at.count
        for equation in jaxpr.eqns:
            self._nesting = (equation, *around)
            if not structure.nested(equation):
                self.counts.append((self._nesting, count))
            results = self._equation(equation, list(map(read, equation.invars)), at)
            known.update(zip(equation.outvars, results or (), strict=False))
        self._nesting = around
        return list(map(read, structure.opened(jaxpr).outvars))

    def _equation(self, equation: Any, operands: list[Any], at: Occasions) -> Sequence[Any] | None:
        params = equation.params
        if (inner := structure.called(equation)) is not None:
            return self.run(inner, operands, at)
        match equation.primitive.name:
            case "program_id" | "num_programs":
                axes = at.ids if equation.primitive.name == "program_id" else list(map(np.int32, self._sizes))
                return [axes[params["axis"]]] if params["axis"] < len(axes) else None
            case "axis_index":
                return [np.int32(0)]
            case "cond":
                self._branch(equation, operands[0], operands[1:], at)
            case "scan":
                fixed, carried = structure.scan_counts(params)
                trips, unroll = params["length"], params.get("unroll", 1)
                self._loop(
                    equation, params["jaxpr"], trips, operands, range(fixed, fixed + carried), at, unroll or trips
                )
            case "while":
                self._while(equation, operands, at)
            case "get" if isinstance(operands[0], Table):
                return [_looked_up(*addressed(equation, operands))]
            case "dot_general":
                (contracted, _), _ = params["dimension_numbers"]
                left = equation.invars[0].aval
                terms = math.prod(equation.outvars[0].aval.shape) * math.prod(left.shape[axis] for axis in contracted)
                self.products[str(left.dtype)] += 2 * terms * at.count
            case "dma_start":
                self.copied_bytes += _hbm_bytes(equation) * at.count
            case _ if nested := structure.nested(equation):
                for inner in nested:
                    self.run(inner, [*operands, *[None] * (len(structure.variables(inner)) - len(operands))], at)
            case _ if all(isinstance(each, np.ndarray | np.generic) for each in operands) and is_elementwise(equation):
                return None if equation.outvars[0].aval.shape else [function_of(equation)(*operands)]
        return None

    def _branch(self, equation: Any, which: Any, operands: list[Any], at: Occasions) -> None:
        branches = equation.params["branches"]
        working = [number for number, branch in enumerate(branches) if branch.eqns]
        if which is None:
            self.guesses.append((equation, "is taken every time" if len(working) == 1 else "goes each way as often"))
        taken = []
        # Mosaic lays out the branch for true first.
        for number in reversed(working):
            if which is None:
                inside, given = Occasions(at.weights / len(working), at.ids), operands
            else:
                chosen = np.broadcast_to(np.clip(which, 0, len(branches) - 1) == number, at.weights.shape)
                inside, given = at.picked(chosen, operands)
            taken.append((branches[number], given, inside))
        for branch, given, inside in taken:
            self.controls.append(Control(frames_of(equation), False, inside.count / at.count if at.count else 0))
            self.run(branch, given, inside)

    def _while(self, equation: Any, operands: list[Any], at: Occasions) -> None:
        """Its trips are known where it is a `fori_loop`: a counter that is tested against a bound."""
        params = equation.params
        test, body = structure.opened(params["cond_jaxpr"]), params["body_jaxpr"]
        first, second = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        tested = dict(zip(map(id, test.invars), [*operands[:first], *operands[second:]], strict=True))
        trips = None
        if len(test.eqns) == 1 and test.eqns[0].primitive.name == "lt":
            low, high = (
                structure.literal_value(atom) if structure.is_literal(atom) else tested[id(atom)]
                for atom in test.eqns[0].invars
            )
            trips = None if low is None or high is None else np.maximum(high - low, 0)
        if trips is None:
            self.guesses.append((equation, "goes round once"))
        carried = range(second - first, len(operands) - first)
        self._loop(equation, body, 1 if trips is None else trips, operands[first:], carried, at, 1)

    def _loop(
        self, equation: Any, body: Any, trips: Any, operands: list[Any], carried: range, at: Occasions, unroll: int
    ) -> None:
        trips = np.broadcast_to(trips, at.weights.shape).astype(np.int64)
        followed = np.minimum(trips, max(MOST_OCCASIONS // max(len(trips), 1), 1))
        owners = np.repeat(np.arange(len(trips)), followed)
        stride = trips[owners] / followed[owners]
        turn = ((np.arange(len(owners)) - (np.cumsum(followed) - followed)[owners]) * stride).astype(np.int32)
        inside, given = at.picked(owners, operands)
        inside = Occasions(inside.weights * stride, inside.ids)
        opened = structure.opened(body)
        for place, after in zip(carried, opened.outvars, strict=False):
            step = _step(opened, opened.invars[place], after)
            given[place] = None if step is None or given[place] is None else given[place] + step * turn
        if unroll == 1 or (trips > unroll).any():
            self.controls.append(
                Control(frames_of(equation), True, inside.count / at.count / unroll if at.count else 0)
            )
        self.run(body, given, inside)


def _step(body: Any, before: Any, after: Any) -> Any:
    """What each turn adds to a carried value, if that is a constant."""
    if after is before:
        return 0
    maker = next((equation for equation in body.eqns if any(each is after for each in equation.outvars)), None)
    if maker and maker.primitive.name == "add" and maker.invars[0] is before and structure.is_literal(maker.invars[1]):
        return structure.literal_value(maker.invars[1])
    return None


def _looked_up(table: Table, transforms: Sequence[Any]) -> Any:
    indices = [index for transform in transforms for index in getattr(transform, "indices", [None])]
    if len(indices) != table.values.ndim or any(index is None or is_slice(index) for index in indices):
        return None
    return table.values[tuple(np.clip(i, 0, size - 1) for i, size in zip(indices, table.values.shape, strict=True))]


def _hbm_bytes(copy: Any) -> float:
    ends = copy.params["tree"].unflatten([atom.aval for atom in copy.invars])[:2]
    if not any(space_of(root, "vmem") == "hbm" for end in ends for root in roots(end)):
        return 0
    # A size that is computed in the kernel may be as much as the smaller buffer.
    sizes = (_size(each) for end in ends for each in (end, *roots(end)))
    return min(sizes) * bits_of(jax.numpy.dtype(roots(ends[1])[0].dtype)) / 8


def _size(ref: Any) -> float:
    try:
        return math.prod(size if isinstance(size, int) else math.inf for size in ref.shape)
    except (TypeError, ValueError, NotImplementedError, AttributeError):
        return math.inf
