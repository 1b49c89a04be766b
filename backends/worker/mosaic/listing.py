"""Lists the operations that rules ask about."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from backends.worker.jaxprs import structure
from backends.worker.jaxprs.references import addressed, bits_of, is_slice, is_view
from backends.worker.mosaic.rehearsal import Ref, Rehearsal
from backends.worker.tracing.origins import users_line
from lanewise.kernels import CarriedSum, Lookup, Operand, Operation
from lanewise.spans import Span


def lookup(equation: Any, span: Span) -> Lookup | None:
    if equation.primitive.name != "gather":
        return None
    table, indices = (atom.aval for atom in equation.invars)
    numbers = equation.params["dimension_numbers"]
    is_by_row = numbers.start_index_map == (0,) and equation.params["slice_sizes"] == (1, *table.shape[1:])
    if not is_by_row or numbers.operand_batching_dims or table.ndim < 2 or bits_of(table.dtype) not in (16, 32):
        return None
    return Lookup(span, math.prod(indices.shape), math.prod(table.shape[1:]) * table.dtype.itemsize)


def carried_sums(kernel: Any, tree: Path) -> Iterator[CarriedSum]:
    for loop, *around in structure.nestings(kernel):
        if loop.primitive.name == "scan":
            body, terms = structure.opened(loop.params["jaxpr"]), loop.params["length"]
            fixed, _ = structure.scan_counts(loop.params)
        elif loop.primitive.name == "while":
            body, terms, fixed = structure.opened(loop.params["body_jaxpr"]), None, loop.params["body_nconsts"]
        else:
            continue
        makers = {id(variable): equation for equation in body.eqns for variable in equation.outvars}
        for before, after in zip(body.invars[fixed:], body.outvars, strict=False):
            total = makers.get(id(_unconverted(after, makers)))
            if total and total.primitive.name == "add" and any(_unconverted(x, makers) is before for x in total.invars):
                yield CarriedSum(users_line([total, loop, *around], tree), str(before.aval.dtype), terms)


def _unconverted(atom: Any, makers: dict[int, Any]) -> Any:
    maker = makers.get(id(atom))
    return maker.invars[0] if maker and maker.primitive.name == "convert_element_type" else atom


def operations(kernel: Any, survey: Rehearsal, places: dict[Any, int], tree: Path) -> Iterator[Operation]:
    """`survey` has gone down every branch, and so knows which buffer each variable names."""

    def operand(atom: Any, transforms: Any = ()) -> Operand:
        if is_view(atom):
            several = isinstance(atom.ref, tuple | list)
            return operand(atom.ref[0], transforms) if several else operand(atom.ref, (*atom.transforms, *transforms))
        shape, dtype = tuple(getattr(atom.aval, "shape", ())), getattr(atom.aval, "dtype", jax.numpy.dtype("int32"))
        is_indirect = False
        for transform in transforms:
            dtype, shape = getattr(transform, "dtype", dtype), getattr(transform, "shape", shape)
            if hasattr(transform, "indices"):
                is_indirect |= bool(transform.int_indexer_shape)
                sizes = (*transform.int_indexer_shape, *(each.size for each in transform.indices if is_slice(each)))
                shape = tuple(size if isinstance(size, int) else None for size in sizes)
        ref = survey.values.get(atom) if structure.is_ref(atom) else None
        place = places.get(ref.variable) if isinstance(ref, Ref) else None
        return Operand(shape, str(dtype), bits_of(dtype), place, is_indirect)

    for equation, *around in structure.nestings(kernel):
        name, atoms = equation.primitive.name, equation.invars
        if structure.nested(equation):
            continue
        if name in ("get", "load", "swap", "addupdate"):
            value = equation.outvars[0] if name in ("get", "load") else atoms[1]
            operands = [operand(*addressed(equation, atoms)), operand(value)]
        elif name == "dma_start":
            operands = [operand(end) for end in equation.params["tree"].unflatten(atoms)[:2]]
        else:
            operands = [operand(atom) for atom in (*atoms, *equation.outvars)]
        yield Operation(name, users_line([equation, *around], tree), tuple(operands))
