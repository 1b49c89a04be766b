"""A jaxpr as a `Block`: calls are inlined, and JAX's objects become plain data."""

import enum
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from typing import Any

import jax
import numpy as np

from backends.worker.jaxprs import structure
from backends.worker.tracing.symbols import Symbols
from lanewise.spans import Span
from lanewise.traced import Block, Opaque, Operand, Operation, Scalar, Value

# A port takes its gradient from the original, so these do nothing in it.
_IDENTITIES = frozenset({"stop_gradient", "copy", "name", "stage"})

Stack = tuple[Span, ...]


class Flattener:
    """`constants` collects the arrays that the function closed over. Each is the result of a `constant` operation."""

    def __init__(self, symbols: Symbols, stack_of: Callable[[Any], Stack], weights: Iterable[Any] = ()) -> None:
        """`weights` may get other values, so even a scalar among them is not taken for a number."""
        self._weights = set(map(id, weights))
        self._symbols = symbols
        self._stack_of = stack_of
        self._ids = itertools.count()
        self.constants: dict[Value, Any] = {}

    def block(self, closed: Any, stack: Stack) -> Block:
        inputs = tuple(self._value(variable.aval) for variable in structure.opened(closed).invars)
        operations: list[Operation] = []
        outputs = self._inline(closed, inputs, operations, stack, outermost=True)
        return Block(inputs, tuple(operations), outputs)

    def _inline(
        self, closed: Any, arguments: Sequence[Operand], into: list[Operation], caller: Stack, outermost: bool = False
    ) -> tuple[Operand, ...]:
        jaxpr = structure.opened(closed)
        known: dict[Any, Operand] = dict(zip(jaxpr.invars, arguments, strict=True))
        for variable, constant in zip(jaxpr.constvars, getattr(closed, "consts", ()), strict=True):
            known[variable] = self._constant(constant, variable.aval, into, caller)

        def read(atom: Any) -> Operand:
            return self._constant(atom.val, atom.aval, into, caller) if structure.is_literal(atom) else known[atom]

        for equation in jaxpr.eqns:
            own = self._stack_of(equation)
            stack = (own or caller) if outermost else _under(own, caller)
            results = self._equation(equation, tuple(map(read, equation.invars)), into, stack)
            known.update(zip(equation.outvars, results, strict=True))
        return tuple(map(read, jaxpr.outvars))

    def _equation(
        self, equation: Any, operands: tuple[Operand, ...], into: list[Operation], stack: Stack
    ) -> tuple[Operand, ...]:
        name, params = equation.primitive.name, equation.params
        if (callee := structure.called(equation)) is not None:
            return self._inline(callee, operands, into, stack)
        if name in _IDENTITIES:
            return operands
        results = tuple(self._value(variable.aval) for variable in equation.outvars)
        if name == "dim_as_value":
            size = self._symbols.size(params["dim"])
            return (Scalar(results[0].dtype, size.value if size.is_fixed else size),)
        if name == "convert_element_type" and (converted := _converted(operands[0], results[0].dtype)):
            return (converted,)
        if name == "pallas_call":
            params = {}
        if name == "scan" and "num_carry" not in params:
            # Later JAX describes the operands as a tree.
            fixed, carried = structure.scan_counts(params)
            params = {key: params[key] for key in ("jaxpr", "length", "reverse")}
            params |= {"num_consts": fixed, "num_carry": carried}
        plain = {key: self._plain(param, stack) for key, param in params.items()}
        into.append(Operation(name, operands, results, plain, stack))
        return results

    def _value(self, aval: Any) -> Value:
        dtype = str(getattr(aval, "dtype", "token"))
        return Value(next(self._ids), dtype, tuple(map(self._symbols.size, getattr(aval, "shape", ()))))

    def _constant(self, constant: Any, aval: Any, into: list[Operation], stack: Stack) -> Operand:
        if not (aval.shape or id(constant) in self._weights or jax.numpy.issubdtype(aval.dtype, jax.dtypes.extended)):
            number = np.asarray(constant).item()
            if not isinstance(number, complex):
                return Scalar(str(aval.dtype), number)
        value = self._value(aval)
        self.constants[value] = constant
        into.append(Operation("constant", (), (value,), {}, stack))
        return value

    def _plain(self, param: Any, stack: Stack) -> Any:
        if isinstance(param, enum.Enum) or type(param).__name__ in ("FftType", "RoundingMethod"):
            return param.name
        if param is None or isinstance(param, bool | int | float | str):
            return param
        if isinstance(param, np.generic):
            return param.item()
        if isinstance(param, tuple | list):
            return tuple(self._plain(item, stack) for item in param)
        if isinstance(param, np.dtype):
            return param.name
        if jax.export.is_symbolic_dim(param):
            return self._symbols.size(param)
        if hasattr(param, "eqns"):
            return self.block(param, stack)
        if type(param).__name__.endswith("DimensionNumbers"):
            return tuple(self._plain(getattr(param, field.name), stack) for field in fields(param))
        return Opaque(type(param).__name__)


def _under(own: Stack, caller: Stack) -> Stack:
    """JAX traces a jitted function once, so the lines inside it may name an earlier caller."""
    is_users_function = own and own[-1].path == caller[-1].path and len(own) > len(caller)
    return (*own[: len(own) - len(caller)], *caller) if is_users_function else caller


def _converted(operand: Operand, dtype: str) -> Operand | None:
    """The result of a conversion that needs no operation."""
    if operand.dtype == dtype:
        return operand
    if not isinstance(operand, Scalar) or "complex" in dtype:
        return None
    if isinstance(operand.number, bool | int | float):
        return Scalar(dtype, np.asarray(operand.number).astype(jax.numpy.dtype(dtype)).item())
    return replace(operand, dtype=dtype) if dtype != "bool" else None


def rewritten(block: Block, rewrite: Callable[[Block], Block]) -> Block:
    """Applies `rewrite` to every block, innermost first."""

    def inside(param: Any) -> Any:
        if isinstance(param, tuple):
            return tuple(map(inside, param))
        return rewritten(param, rewrite) if isinstance(param, Block) else param

    operations = (
        replace(operation, params={key: inside(param) for key, param in operation.params.items()})
        for operation in block.operations
    )
    return rewrite(replace(block, operations=tuple(operations)))


def with_names(block: Block, names: dict[int, str]) -> Block:
    def named(operand: Any) -> Any:
        return replace(operand, name=names[operand.id]) if getattr(operand, "id", None) in names else operand

    operations = (
        replace(operation, operands=tuple(map(named, operation.operands)), results=tuple(map(named, operation.results)))
        for operation in block.operations
    )
    return Block(tuple(map(named, block.inputs)), tuple(operations), tuple(map(named, block.outputs)))
