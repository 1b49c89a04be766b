"""Arrays on their way to and from a worker. It needs no JAX, so that whoever compares them need not import it."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from lanewise.jobs.trials import Array

Values = NDArray[Any]


def dtype_named(name: str) -> np.dtype[Any]:
    return np.dtype(getattr(ml_dtypes, name, name))


def is_floating(dtype: Any) -> bool:
    return "float" in dtype.name or "complex" in dtype.name


def is_narrow(dtype: Any) -> bool:
    return is_floating(dtype) and dtype.itemsize < 4


def epsilon(dtype: Any) -> float:
    return float(ml_dtypes.finfo(dtype).eps)


def pack(values: Any) -> Array:
    plain = np.asarray(values)
    return Array(plain.dtype.name, plain.shape, plain.tobytes())


def unpack(array: Array) -> Values:
    return np.frombuffer(array.data, dtype_named(array.dtype)).reshape(array.shape)


def widened(values: Values) -> Values:
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)


def by_row(reduce: Any, values: Values) -> Values:
    """Reduces each row, since rows often differ in scale. Rows too short to have a scale are taken together."""
    is_long = values.ndim > 0 and values.shape[-1] >= 16
    return np.asarray(reduce(values, axis=-1 if is_long else None, keepdims=True)) if values.size else values


def distance(result: Values, others: list[Values]) -> Values:
    """For floats it is the worst of each row. Integers differ only where a comparison was too close to call."""
    worst = np.zeros(result.shape)
    for other in others:
        with np.errstate(invalid="ignore"):
            worst = np.maximum(worst, np.nan_to_num(np.abs(widened(result) - widened(other)), posinf=0))
    return by_row(np.max, worst) if is_floating(result.dtype) else worst.astype(np.float32)
