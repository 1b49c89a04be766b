"""Pure primitives as functions of NumPy values.

Those whose result is exact are done in NumPy, which is some twenty times quicker on a vector of eight. XLA does the
rest, so that an `exp` here equals the reference's to the last bit.
"""

import operator
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

Function = Callable[..., Any]


def _divide(x: Any, y: Any) -> Any:
    return (x - np.fmod(x, y)) // y if x.dtype.kind in "iu" else x / y


def _select(which: Any, *cases: Any) -> Any:
    return np.where(which, cases[1], cases[0])[()] if len(cases) == 2 else np.choose(which, cases)


def _shift_right(kind: str) -> Function:
    def shift(x: Any, count: Any) -> Any:
        as_kind = f"{kind}{x.dtype.itemsize}"
        return np.right_shift(x.astype(as_kind), count.astype(as_kind)).astype(x.dtype)

    return shift


def _same(x: Any) -> Any:
    return x


_ELEMENTWISE: dict[str, Function] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs", "xor")},
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **dict.fromkeys(("copy", "copy_p", "multiple_of", "stop_gradient", "pvary", "name"), _same),
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
    "div": _divide,
    "rem": np.fmod,
    "sign": np.sign,
    "max": np.maximum,
    "min": np.minimum,
    "clamp": lambda low, x, high: np.minimum(np.maximum(x, low), high),
    "select_n": _select,
    "shift_left": np.left_shift,
    "shift_right_logical": _shift_right("u"),
    "shift_right_arithmetic": _shift_right("i"),
}


def is_elementwise(equation: Any) -> bool:
    """Whether its function also takes arrays in place of scalars."""
    name = equation.primitive.name
    return name in _ELEMENTWISE or (name == "convert_element_type" and not _saturates(equation))


def _saturates(conversion: Any) -> bool:
    """NumPy leaves a float that is out of an integer's range undefined."""
    before, after = conversion.invars[0].aval.dtype, conversion.outvars[0].aval.dtype
    return jax.numpy.issubdtype(before, jax.numpy.floating) and jax.numpy.issubdtype(after, jax.numpy.integer)


def function_of(equation: Any) -> Function:
    """It returns a list when the primitive has several results."""
    return _in_numpy(equation) or _in_xla(equation)


def _in_numpy(equation: Any) -> Function | None:
    name, params = equation.primitive.name, equation.params
    avals = [atom.aval for atom in (*equation.invars, *equation.outvars)]
    if equation.primitive.multiple_results or any(jax.numpy.issubdtype(x.dtype, jax.dtypes.extended) for x in avals):
        return None
    shape, dtype = avals[-1].shape, avals[-1].dtype
    if name in _ELEMENTWISE:
        return None if params.get("out_dtype") else _ELEMENTWISE[name]
    match name:
        case "convert_element_type" if not _saturates(equation):
            return lambda x: x.astype(dtype)
        case "broadcast_in_dim":
            sizes = dict(zip(params["broadcast_dimensions"], avals[0].shape, strict=True))
            widened = [sizes.get(axis, 1) for axis in range(len(shape))]
            return lambda x: np.full(shape, np.reshape(x, widened), dtype)[()]
        case "reshape" | "squeeze" if name == "squeeze" or params["dimensions"] is None:
            return lambda x: np.reshape(x, shape)[()]
        case "slice":
            strides = params["strides"] or (1,) * len(shape)
            return operator.itemgetter(tuple(map(slice, params["start_indices"], params["limit_indices"], strides)))
        case "concatenate":
            return lambda *parts: np.concatenate(parts, params["dimension"])
        case "iota":
            return lambda: np.indices(shape)[params["dimension"]].astype(dtype)
    return None


def _in_xla(equation: Any) -> Function:
    def as_numpy(x: Any) -> Any:
        return x if jax.numpy.issubdtype(x.dtype, jax.dtypes.extended) else np.asarray(x)[()]

    return lambda *operands: jax.tree.map(as_numpy, equation.primitive.bind(*operands, **equation.params))
