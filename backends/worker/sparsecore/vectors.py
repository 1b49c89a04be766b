"""The SparseCore's own operations on vectors. Each takes the equation's parameters as keywords."""

from collections.abc import Callable
from typing import Any

import numpy as np

from backends.worker.sparsecore.memory import as_bytes, regrouped


def _cumsum(x: Any, mask: Any, *, out: Any) -> Any:
    return np.cumsum(np.where(mask, x, 0), dtype=x.dtype)


def _running(extreme: Any) -> Callable[..., Any]:
    def scan(x: Any, mask: Any, *, out: Any) -> Any:
        """Lanes before the first valid one pass through."""
        first = int(np.argmax(mask)) if mask.any() else len(x)
        result = x.copy()
        result[first:] = extreme.accumulate(np.where(mask, x, x[min(first, len(x) - 1)])[first:])
        return result

    return scan


def _scan_count(x: Any, mask: Any, *, out: Any) -> list[Any]:
    same = (x[:, None] == x) & mask
    return [np.tril(same).sum(axis=1, dtype=np.int32), mask & ~np.triu(same, 1).any(axis=1)]


def _sort(keys: Any, values: Any, *mask: Any, descending: bool, out: Any) -> list[Any]:
    """It is stable either way, and invalid lanes go last in their order."""
    valid = mask[0] if mask else np.ones(keys.shape, bool)
    ranks = keys.astype(np.float64) * (-1 if descending else 1)
    order = np.lexsort((np.where(valid, ranks, 0), ~valid))
    return [each[order] for each in (keys, values, *mask)]


def _pack(a: Any, b: Any, *, format: Any, out: Any, **_: Any) -> Any:
    return np.stack([a, b], axis=int(format.name == "INTERLEAVED")).reshape(out.shape).astype(out.dtype)


def _unpack(ab: Any, *, format: Any, out: Any, **_: Any) -> list[Any]:
    return list((ab.reshape(-1, 2).T if format.name == "INTERLEAVED" else ab.reshape(2, -1)).astype(out.dtype))


def _bitcast(x: Any, *, out: Any, **_: Any) -> Any:
    is_by_row = x.ndim > 1 and x.shape[-2] != out.shape[-2]
    units = regrouped(as_bytes(x), out.dtype.itemsize) if is_by_row else as_bytes(x)
    return np.frombuffer(units.tobytes(), out.dtype).reshape(out.shape)[()]


def _population_count(mask: Any, *, out: Any, **_: Any) -> Any:
    return np.full(out.shape, mask.sum(), np.int32)


def _first_set(mask: Any, *, out: Any, **_: Any) -> Any:
    return np.full(out.shape, np.argmax(mask) if mask.any() else mask.size, np.int32)


# `out` is the type of the first result.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "masked_cumsum": _cumsum,
    "masked_cummax": _running(np.maximum),
    "masked_cummin": _running(np.minimum),
    "unique": _scan_count,
    "scan_count": _scan_count,
    "masked_sort": _sort,
    "pack": _pack,
    "unpack": _unpack,
    "bitcast": _bitcast,
    "all_reduce_population_count": _population_count,
    "all_reduce_ffs": _first_set,
}
