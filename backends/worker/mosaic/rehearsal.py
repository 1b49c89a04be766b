"""Follows a kernel through one step of its grid, without its data.

Scalars that follow from the step and from prefetched values are computed, so branches and loops go the way they would.
Every other value only remembers which reads it came from.
"""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from backends.worker.jaxprs import structure
from backends.worker.jaxprs.arithmetic import function_of, is_elementwise
from backends.worker.jaxprs.references import addressed, is_slice, roots

Box = tuple[tuple[int, int], ...]

_ITERATIONS = 4
_EQUATIONS = 20_000
"""After this many, loops are no longer followed one iteration at a time."""
_MOVES = frozenset({"convert_element_type", "reshape", "squeeze", "broadcast_in_dim", "transpose", "slice"})
_MASKS = frozenset({"select_n", "and", "concatenate", "dynamic_update_slice", "scatter"})
"""What goes into these may never come out."""


class _Way(enum.IntEnum):
    COPIED = 0
    COMPUTED = 1
    ADDED = 2


@dataclass(eq=False)
class Ref:
    variable: Any
    contents: Any = None
    is_input: bool = False


@dataclass(eq=False)
class Touch:
    ref: Ref
    kind: Literal["read", "write", "sum"]
    box: Box
    is_certain: bool
    nesting: tuple[Any, ...]
    matters: bool = True


@dataclass(frozen=True, eq=False)
class Unknown:
    reads: dict[Touch, _Way] = field(default_factory=dict)
    masked: frozenset[Touch] = frozenset()


UNKNOWN = Unknown()


def is_known(value: Any) -> bool:
    return not isinstance(value, Unknown | Ref)


class Rehearsal:
    """`step` and `grid` may hold `UNKNOWN`. Unless it `follows_loops`, it goes once through every branch and body."""

    def __init__(self, step: Sequence[Any], grid: Sequence[Any], *, follows_loops: bool = True) -> None:
        self._step, self._grid = step, grid
        self._follows_loops = follows_loops
        self._is_certain = True
        self._spent = 0
        self._nesting: tuple[Any, ...] = ()
        self.touches: list[Touch] = []
        self.values: dict[Any, Any] = {}
        """The first value that each variable had."""

    def run(self, jaxpr: Any, arguments: Sequence[Any]) -> list[Any]:
        known = dict(zip(structure.variables(jaxpr), structure.with_constants(jaxpr, arguments), strict=True))

        def read(atom: Any) -> Any:
            return structure.literal_value(atom) if structure.is_literal(atom) else known[atom]

        around = self._nesting
        for equation in jaxpr.eqns:
            self._spent, self._nesting = self._spent + 1, (equation, *around)
            results = self._equation(equation, list(map(read, equation.invars)))
            known.update(zip(equation.outvars, results or [UNKNOWN] * len(equation.outvars), strict=True))
        self._nesting = around
        for variable, value in known.items():
            self.values.setdefault(variable, value)
        return list(map(read, structure.opened(jaxpr).outvars))

    def _perhaps(self, jaxpr: Any, arguments: Sequence[Any]) -> None:
        was_certain, self._is_certain = self._is_certain, False
        self.run(jaxpr, arguments)
        self._is_certain = was_certain

    def _equation(self, equation: Any, operands: list[Any]) -> list[Any] | None:
        params = equation.params
        if (inner := structure.called(equation)) is not None:
            return self.run(inner, operands)
        match equation.primitive.name:
            case "program_id" | "num_programs":
                axes = self._step if equation.primitive.name == "program_id" else self._grid
                return [axes[params["axis"]]] if params["axis"] < len(axes) else None
            case "axis_index":
                return [np.int32(0)] if self._follows_loops else None
            case "cond":
                return self._branch(params["branches"], operands[0], operands[1:])
            case "scan":
                return self._scan(equation, operands)
            case "while":
                return self._while(params, operands)
            case "run_scoped":
                scoped = structure.variables(params["jaxpr"])[len(operands) :]
                return self.run(params["jaxpr"], [*operands, *map(Ref, scoped)])
            case "parallel_loop":
                *_, constants, carry = params["tree"].unflatten(operands)
                self._perhaps(params["jaxpr"], [*constants, UNKNOWN, *map(_forgotten, carry)])
            case "get":
                return [self._read(*addressed(equation, operands))]
            case "swap" | "addupdate":
                self._write(equation, *addressed(equation, operands), operands[1])
            case _ if any(isinstance(operand, Ref) for operand in operands):
                self._use(equation, operands)
            case _:
                return self._compute(equation, operands)
        return None

    def _branch(self, branches: Sequence[Any], which: Any, operands: list[Any]) -> list[Any] | None:
        if is_known(which) and self._follows_loops:
            return self.run(branches[int(np.clip(which, 0, len(branches) - 1))], operands)
        for branch in branches:
            self._perhaps(branch, operands)
        return None

    @property
    def _iterations(self) -> int:
        return _ITERATIONS if self._spent < _EQUATIONS and self._is_certain and self._follows_loops else 0

    def _scan(self, equation: Any, operands: list[Any]) -> list[Any] | None:
        body, length = equation.params["jaxpr"], equation.params["length"]
        fixed, carried = structure.scan_counts(equation.params)
        constants, carry = operands[:fixed], operands[fixed : fixed + carried]
        items = [UNKNOWN] * (len(operands) - fixed - carried)
        followed = min(length, self._iterations)
        for _ in range(followed):
            carry = self.run(body, [*constants, *carry, *items])[:carried]
        if followed < length:
            carry = list(map(_forgotten, carry))
            self._perhaps(body, [*constants, *carry, *items])
        return [*carry, *[UNKNOWN] * (len(equation.outvars) - carried)]

    def _while(self, params: dict[str, Any], operands: list[Any]) -> list[Any] | None:
        first, second = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        tested, constants, carry = operands[:first], operands[first:second], operands[second:]
        for _ in range(self._iterations):
            (goes_on,) = self.run(params["cond_jaxpr"], [*tested, *carry])
            if not is_known(goes_on):
                break
            if not goes_on:
                return carry
            carry = self.run(params["body_jaxpr"], [*constants, *carry])
        carry = list(map(_forgotten, carry))
        self._perhaps(params["body_jaxpr"], [*constants, *carry])
        return carry

    def _read(self, ref: Any, transforms: Sequence[Any]) -> Any:
        if not isinstance(ref, Ref):
            return UNKNOWN
        if ref.contents is not None:
            return _element(ref.contents, transforms)
        if ref.is_input:
            return UNKNOWN
        touch = Touch(ref, "read", _box(ref, transforms), self._is_certain, self._nesting, matters=False)
        self.touches.append(touch)
        return Unknown({touch: _Way.COPIED})

    def _write(self, equation: Any, ref: Any, transforms: Sequence[Any], value: Any) -> None:
        if not isinstance(ref, Ref):
            return
        box, ref.contents = _box(ref, transforms), None
        is_sum = equation.primitive.name == "addupdate" or bool(equation.params.get("add"))
        if is_sum:
            self.touches.append(Touch(ref, "read", box, self._is_certain, self._nesting))
        stored = value if isinstance(value, Unknown) else UNKNOWN
        for read, way in stored.reads.items():
            # Moving stale data about does no harm, until it is computed with.
            read.matters |= way != _Way.COPIED and read not in stored.masked
            is_sum |= way == _Way.ADDED and (read.ref, read.box) == (ref, box)
        self.touches.append(Touch(ref, "sum" if is_sum else "write", box, self._is_certain, self._nesting))

    def _use(self, equation: Any, operands: list[Any]) -> None:
        """Anything else that is handed a reference may write all of it. Even a wait may, for another chip's copy."""
        if equation.primitive.name in ("dma_start", "dma_wait"):
            operands = roots(equation.params["tree"].unflatten(operands)[1])
        elif equation.primitive.name in ("masked_load", "load", "gather", "debug_print", "pipeline_mark"):
            return
        for ref in (operand for operand in operands if isinstance(operand, Ref)):
            ref.contents = None
            self.touches.append(Touch(ref, "write", (), False, self._nesting))

    def _compute(self, equation: Any, operands: list[Any]) -> list[Any] | None:
        name = equation.primitive.name
        if all(map(is_known, operands)) and is_elementwise(equation):
            result = function_of(equation)(*operands)
            return list(result) if equation.primitive.multiple_results else [result]
        way = _Way.COPIED if name in _MOVES or name in _MASKS else _Way.ADDED if name == "add" else _Way.COMPUTED
        sources = [operand for operand in operands if isinstance(operand, Unknown)]
        reads: dict[Touch, _Way] = {}
        for read, earlier in (each for source in sources for each in source.reads.items()):
            reads[read] = max(way, earlier, reads.get(read, way))
        masked = frozenset(reads) if name in _MASKS else frozenset().union(*(source.masked for source in sources))
        return [Unknown(reads, masked)] * len(equation.outvars)


def _forgotten(value: Any) -> Any:
    return UNKNOWN if is_known(value) else value


def _element(contents: Any, transforms: Sequence[Any]) -> Any:
    indices = [index for transform in transforms for index in getattr(transform, "indices", [UNKNOWN])]
    if len(indices) != contents.ndim or not all(is_known(index) and not is_slice(index) for index in indices):
        return UNKNOWN
    inside = all(np.all((index >= 0) & (index < size)) for index, size in zip(indices, contents.shape, strict=True))
    return contents[tuple(indices)] if inside else UNKNOWN


def _box(ref: Ref, transforms: Sequence[Any]) -> Box:
    box = [(0, size) for size in ref.variable.aval.shape]
    axes, lost = list(range(len(box))), set()
    for transform in transforms:
        if not hasattr(transform, "indices"):
            return ()
        for axis, index in zip(axes, transform.indices, strict=True):
            start, size, stride = (index.start, index.size, index.stride) if is_slice(index) else (index, 1, 1)
            if axis in lost or not all(isinstance(n, int | np.integer) for n in (start, size)) or stride != 1:
                lost.add(axis)
            else:
                box[axis] = (box[axis][0] + int(start), box[axis][0] + int(start) + int(size))
        axes = [axis for axis, index in zip(axes, transform.indices, strict=True) if is_slice(index)]
        if any(transform.int_indexer_shape):
            return ()
    return tuple(box)
