"""What a trace tells of a function without running it: its kernels, its precision, and what it would cost here."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax

from backends.worker.jaxprs.references import core_of
from backends.worker.jaxprs.structure import equations, kernel_bodies, nestings
from backends.worker.python.arrays import epsilon, is_floating
from backends.worker.python.examples import Example

# What one run may take on a laptop's CPU, in about half a second.
_FLOPS = 3e10
_COMPUTED_ELEMENTS = 6e8
_MOVED_ELEMENTS = 1.2e7
_GRID_STEPS = 400
_COPIED_ELEMENTS = 5e8
_SPARSE_INDICES = 1e4


@dataclass(frozen=True)
class Survey:
    kernels: tuple[tuple[str, tuple[int, ...]], ...]
    """Each launch's kernel and grid."""
    load: float
    """Above 1, it is too large to run many times on the CPU."""
    precision: str
    has_sparsecore: bool = False
    copying_load: float = 0
    """JAX's fast interpreter copies a kernel's whole inputs at every step, which is slow where blocks are tiny."""
    primitives: frozenset[str] = frozenset()
    gives_floats: bool = True
    has_empty_result: bool = False
    """Whether it gives an array with no elements, or one of its kernels takes or gives one."""

    @property
    def kernel_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for name, _ in self.kernels))


def survey(example: Example, shapes: Sequence[Any]) -> Survey:
    traced = jax.make_jaxpr(lambda *arrays: example.call(*arrays))(*shapes)
    kernels, floats, given = [], set(), list(traced.out_avals)
    flops = computed = steps = copied = 0.0
    has_sparsecore = False
    for nesting in nestings(traced.jaxpr):
        equation, times = nesting[0], times_run(nesting)
        results = [var.aval for var in equation.outvars if hasattr(var.aval, "dtype")]
        size = sum(math.prod(getattr(result, "shape", ())) for result in results)
        computed += times * size
        flops += times * size * 2 * summed_length(equation) * _slowness(equation)
        if equation.primitive.name not in ("get", "swap"):
            floats |= {result.dtype for result in results if is_floating(result.dtype)}
        if equation.primitive.name == "pallas_call":
            kernels.append((equation.params["jaxpr"].debug_info.func_name, _grid(equation)))
            given += (each.aval for each in (*equation.invars, *equation.outvars))
            steps += times * math.prod(_grid(equation))
            copied += times * repeats(equation) * sum(math.prod(x.aval.shape) for x in equation.invars)
        elif equation.primitive.name in ("mpmd_map", "core_map"):
            kernels += [(_function_of(body, equation), ()) for body, _ in kernel_bodies(equation)]
            has_sparsecore |= any(core_of(mesh) != "tensor" for _, mesh in kernel_bodies(equation))
    # A SparseCore kernel's time here goes with its indices, which are taken to be the least array of integers.
    indices = has_sparsecore * min((math.prod(x.shape) for x in shapes if x.dtype.kind in "iu"), default=0)
    moved = sum(math.prod(array.shape) for array in (*shapes, *traced.out_avals))
    loads = flops / _FLOPS, computed / _COMPUTED_ELEMENTS, moved / _MOVED_ELEMENTS, steps / _GRID_STEPS
    precision = max(floats, key=epsilon).name if floats else ""
    return Survey(
        tuple(kernels),
        max(*loads, indices / _SPARSE_INDICES),
        precision,
        has_sparsecore,
        copied / _COPIED_ELEMENTS,
        frozenset(equation.primitive.name for equation in equations(traced.jaxpr)),
        any(is_floating(each.dtype) for each in traced.out_avals),
        any(0 in each.shape for each in given),
    )


def _slowness(equation: Any) -> int:
    """Beside a matmul's, of a product in it. On the CPU, XLA is slow at volumes and at transposed convolutions."""
    spread = equation.params.get("lhs_dilation", ())
    return (4 if len(spread) > 2 else 1) * (4 if math.prod(spread) > 1 else 1)


def _function_of(body: Any, call: Any) -> str:
    """JAX renames a kernel that has a `name` or closes over something, but its equations know where they came from."""
    name: str = body.debug_info.func_name
    if (name.isidentifier() and name not in ("_rewritten_body", call.params.get("name"))) or not body.eqns:
        return name
    traceback = body.eqns[0].source_info.traceback
    inside = itertools.takewhile(lambda frame: not frame.file_name.endswith("pallas/mpmd.py"), traceback.frames)
    own = [frame.function_name for frame in inside if not frame.file_name.startswith(tuple(jax.__path__))]
    return own[-1].rpartition(".")[2] if own else name


def times_run(nesting: Sequence[Any]) -> int:
    """Of an equation, which is followed by those that it is nested in."""
    return math.prod(map(repeats, nesting[1:]))


def repeats(equation: Any) -> int:
    """How often what is nested in it runs, as far as that is known."""
    return math.prod(_grid(equation)) * (equation.params.get("length") or 1)


def _grid(equation: Any) -> tuple[int, ...]:
    grid = getattr(equation.params.get("grid_mapping"), "grid", ())
    return tuple(size if isinstance(size, int) else 1 for size in grid)


def summed_length(equation: Any) -> int:
    """How many products make up each element of the result."""
    match equation.primitive.name:
        case "dot_general":
            (summed, _), _ = equation.params["dimension_numbers"]
            return math.prod(equation.invars[0].aval.shape[axis] for axis in summed)
        case "conv_general_dilated":
            window = equation.invars[1].aval.shape
            return int(math.prod(window) // window[equation.params["dimension_numbers"].rhs_spec[0]])
        case "ragged_dot_general":
            return math.prod(equation.invars[1].aval.shape[:-1])
    return 0
