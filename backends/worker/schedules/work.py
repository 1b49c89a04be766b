"""Prices traced operations from the chip's row, for when there is no compiler to ask."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from backends.worker.jaxprs import structure
from backends.worker.jaxprs.references import bits_of
from backends.worker.python.survey import summed_length
from backends.worker.tracing.origins import users_line
from lanewise.chips import Tpu
from lanewise.chips.tpu_time import hbm_seconds, overlapped
from lanewise.chips.tpu_work import INSTRUCTIONS_PER_CYCLE, MOVE, SHUFFLE, SPLIT, instructions, mxu_cycles, registers
from lanewise.jobs.profiling import XlaCost
from lanewise.spans import Span

_REARRANGES = frozenset({"reshape", "squeeze", "transpose", "roll", "rev", "gather"})
_ONLY_RENAMES = frozenset({"reshape", "squeeze", "stop_gradient"})
_ENDS_FUSION = re.compile(r"reduce|arg|cum|sort|top_k|gather|scatter|dynamic_|transpose|concatenate|pad|fft")


class Cycles(NamedTuple):
    vector: float
    matrix: float = 0


def cycles_of(equation: Any, chip: Tpu) -> Cycles:
    """Of one run of an equation that nests no other."""
    name = equation.primitive.name
    arrays = [atom.aval for atom in equation.invars if _is_array(atom)]
    results = [atom.aval for atom in equation.outvars if _is_array(atom)]
    if name in ("swap", "addupdate"):
        return Cycles(sum(MOVE * _packed(each) for each in arrays[:1]) / INSTRUCTIONS_PER_CYCLE)
    given, made = (sum(registers(each.shape) for each in side) for side in (arrays, results))
    if depth := summed_length(equation):
        return _product(equation, depth, given, made, chip)
    if name == "get":
        count = sum(map(_packed, results))
    elif name.startswith(("reduce_", "arg")):
        count = given + SHUFFLE * made
    elif name.startswith("cum") or name == "sort":
        count = SHUFFLE * made * max(max(each.shape) for each in results).bit_length() if results else 0
    elif name in _REARRANGES:
        keeps_tiles = name in _ONLY_RENAMES and arrays and results and arrays[0].shape[-1] == results[0].shape[-1]
        count = 0 if keeps_tiles else SHUFFLE * made
    else:
        count = made * (MOVE if name == "convert_element_type" else instructions(name))
    return Cycles(count / INSTRUCTIONS_PER_CYCLE)


def _product(equation: Any, depth: int, given: int, made: int, chip: Tpu) -> Cycles:
    left, right = (atom.aval for atom in equation.invars[:2])
    is_dot = equation.primitive.name == "dot_general"
    batch = math.prod(left.shape[axis] for axis in equation.params["dimension_numbers"][1][0]) if is_dot else 1
    columns = max(math.prod(right.shape) // (batch * depth), 1) if batch else 1
    rows = math.prod(equation.outvars[0].aval.shape) // max(batch * columns, 1)
    is_precise = left.dtype == "float32" and "HIGH" in str(equation.params.get("precision")).upper()
    matrix = batch * mxu_cycles(rows, depth, columns, str(left.dtype), chip, is_precise=is_precise)
    return Cycles((made + SPLIT * given * is_precise) / INSTRUCTIONS_PER_CYCLE, matrix)


def _is_array(atom: Any) -> bool:
    return not structure.is_ref(atom) and bool(getattr(atom.aval, "shape", ()))


def _packed(aval: Any) -> float:
    return registers(aval.shape) * bits_of(aval.dtype) / 32


def costs_outside_kernels(program: Any, chip: Tpu, tree: Path) -> Iterator[XlaCost]:
    """XLA is taken to fuse elementwise work into its neighbours, and to keep every other array in HBM."""
    return _Fusion(chip, tree).costs(program, 1, None, is_whole=True)


class _Fusion:
    def __init__(self, chip: Tpu, tree: Path) -> None:
        self._chip, self._tree = chip, tree
        self._fused: dict[Any, XlaCost] = {}
        """For each array that has not reached HBM, what writing it there would cost."""

    def costs(self, jaxpr: Any, runs: int, caller: Span | None, *, is_whole: bool) -> Iterator[XlaCost]:
        for equation in jaxpr.eqns:
            name, line = equation.primitive.name, users_line([equation], self._tree)
            span = Span(line.path, line.line) if line else caller
            if (inner := structure.called(equation)) is not None:
                self._pass_on(equation.invars, structure.opened(inner).invars)
                yield from self.costs(inner, runs, span, is_whole=False)
                self._pass_on(structure.opened(inner).outvars, equation.outvars)
            elif name in _ONLY_RENAMES:
                self._pass_on(equation.invars, equation.outvars)
            elif structure.nested(equation):
                yield from self._written(equation.invars)
                for body in () if name in structure.KERNEL_CALLS else structure.nested(equation):
                    yield from self.costs(body, runs * equation.params.get("length", 1), span, is_whole=True)
            else:
                yield self._cost(equation, span, runs)
        yield from self._written(structure.opened(jaxpr).outvars if is_whole else ())

    def _cost(self, equation: Any, span: Span | None, runs: int) -> XlaCost:
        name, chip = equation.primitive.name, self._chip
        read = [_bytes(x) for x in equation.invars if not structure.is_literal(x) and x not in self._fused]
        made = sum(map(_bytes, equation.outvars))
        if name in ("gather", "slice", "dynamic_slice"):
            read = [min(size, made) for size in read]
        fuses = not (_ENDS_FUSION.match(name) or summed_length(equation))
        if fuses:
            self._fused.update((x, XlaCost(name, name, span, runs, 0, _bytes(x))) for x in equation.outvars)
        moving = hbm_seconds(sum(read) + (0 if fuses else made), chip) * chip.cycles_per_second
        working = overlapped(*cycles_of(equation, chip)) / chip.cores
        return XlaCost(name, name, span, runs, round(overlapped(working, moving)), 0)

    def _pass_on(self, old: Any, new: Any) -> None:
        for before, after in zip(old, new, strict=False):
            if not structure.is_literal(before) and before in self._fused:
                self._fused[after] = self._fused[before]
            else:
                self._fused.pop(after, None)

    def _written(self, atoms: Any) -> list[XlaCost]:
        return [self._fused.pop(x) for x in atoms if not structure.is_literal(x) and x in self._fused]


def _bytes(atom: Any) -> int:
    return math.prod(atom.aval.shape) * bits_of(atom.aval.dtype) // 8 if _is_array(atom) else 0
