"""Fresh inputs in the likeness of an example.

What cannot be read off an example is whether a property is an accident or a precondition. So integers keep their range,
order, sum and uniqueness, and masks keep their values. Floats are varied freely, and the original has the last word.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from backends.worker.python.arrays import Values, is_floating

Draw = Callable[[Values, Generator], Values]


def fitted(example: Values, shape: tuple[int, ...], sizes: dict[int, int], all_sizes: set[int]) -> Values:
    """The example in the shape that `sizes` gives it. Integers that index or divide up a size follow it."""
    values = example[tuple(slice(n) for n in shape)]
    if values.shape != shape:
        values = np.pad(values, [(0, new - old) for new, old in zip(shape, values.shape, strict=True)], "wrap")
    if example.dtype.kind not in "iu" or not example.size or not sizes:
        return np.asarray(values)
    total, top = int(example.sum()), int(example.max())
    if example.ndim == 1 and total in all_sizes and top < total and example.min() >= 0 and values.any():
        ends = np.cumsum(values, dtype=np.int64) * sizes.get(total, total) // int(values.sum())
        return np.diff(ends, prepend=0).astype(example.dtype)
    if _is_permutation(example):
        order = np.argsort(values, axis=None, kind="stable")
        return np.argsort(order).reshape(shape).astype(example.dtype)
    if _is_sorted(example):
        values = example[np.linspace(0, len(example) - 1, shape[0]).round().astype(int)]
    # Offsets reach the size itself, and indices stop short of it.
    bound = min((n for n in all_sizes if n >= top > n // 2), default=None)
    if bound in sizes:
        values = values.astype(np.int64) * sizes[bound] // bound
    return np.asarray(values).astype(example.dtype)


def _is_sorted(example: Values) -> bool:
    return example.ndim == 1 and bool(np.all(example[1:] >= example[:-1]))


def _is_permutation(example: Values) -> bool:
    return example.size > 1 and np.array_equal(np.sort(example, axis=None), np.arange(example.size))


def is_discrete(example: Values) -> bool:
    """Integers, booleans, and masks that are stored as floats."""
    if not is_floating(example.dtype):
        return True
    return example.size > 16 and len(np.unique(example.ravel()[:: example.size // 4099 or 1].astype(complex))) == 2


def rearranged(example: Values, random: Generator) -> Values:
    if _is_sorted(example) and example.dtype.kind in "iu" and len(example) > 2 and not _is_permutation(example):
        steps = random.permutation(np.diff(example))
        return np.concatenate([example[:1], example[0] + np.cumsum(steps)]).astype(example.dtype)
    return random.permutation(example.ravel()).reshape(example.shape)


def _floats(draw: Callable[[Values, tuple[int, ...], Generator], Values]) -> Draw:
    """Makes a draw from the finite values' sample. What is not finite in the example is a mask, and stays."""

    def drawn(example: Values, random: Generator) -> Values:
        if example.dtype.kind == "c":
            return (drawn(example.real, random) + 1j * drawn(example.imag, random)).astype(example.dtype)
        plain = example.astype(np.float32 if example.itemsize < 8 else np.float64)
        finite = np.isfinite(plain)
        sample = plain[finite][:: plain.size // 65537 or 1].astype(np.float64)
        if not sample.size:
            return example
        return np.where(finite, draw(sample, example.shape, random), plain).astype(example.dtype)

    return drawn


def _scale(sample: Values) -> float:
    return float(np.sqrt(np.mean(sample * sample))) or 1.0


@_floats
def alike(sample: Values, shape: tuple[int, ...], random: Generator) -> Values:
    low, high = sample.min(), sample.max()
    if low == high:
        return np.asarray((low or 0.1) * random.uniform(0.5, 1.5, shape))
    if low >= 0 or high <= 0:
        return np.asarray(random.uniform(low, high, shape))
    return np.asarray(sample.mean() + sample.std() * random.standard_normal(shape, np.float32))


@_floats
def signed(sample: Values, shape: tuple[int, ...], random: Generator) -> Values:
    return np.asarray(_scale(sample) * random.standard_normal(shape, np.float32))


def _scaled(values: Values, factor: Values | float) -> Values:
    wide = values if values.itemsize >= 4 else values.astype(np.float32)
    return np.asarray(wide * np.where(np.isfinite(wide), factor, 1).astype(wide.dtype)).astype(values.dtype)


def with_edges(values: Values, random: Generator) -> Values:
    """Zeros of both signs, ties, and values large enough to overflow an exponential that nothing keeps in range."""
    factors = random.choice(np.array([1, 0, -0.0, 100], np.float32), values.shape, p=[0.96, 0.015, 0.015, 0.01])
    edged = _scaled(values, factors).ravel()
    twins, neighbours = edged[1::37], edged[:-1:37]
    np.copyto(twins, neighbours, where=np.isfinite(twins) & np.isfinite(neighbours))
    return edged.reshape(values.shape)


def made_small(values: Values, random: Generator) -> Values:
    """Small enough that the epsilon of a norm matters."""
    return _scaled(values, 1e-3)
