"""How close a candidate's array must be to the original's."""

from dataclasses import dataclass

import numpy as np

from backends.worker.python.arrays import Values, by_row, dtype_named, epsilon, is_floating, widened

# Sums in another order move a wide result by dozens of ulps. A narrow one is summed wide, and rounded a few times.
_ULPS_WIDE, _ULPS_NARROW = 64, 1.5
_TIMES_OWN_ERROR = 4


@dataclass(frozen=True)
class Tolerance:
    precision: str
    """The narrowest type that the original computes in."""
    rtol: float | None = None
    atol: float | None = None

    @property
    def is_the_users(self) -> bool:
        return self.rtol is not None or self.atol is not None

    def relative(self, dtype: np.dtype[np.generic]) -> float:
        ulp = max(epsilon(dtype), epsilon(dtype_named(self.precision)) if self.precision else 0)
        # 8-bit floats get no more room than bfloat16: a cast to them agrees, or shows in the own error.
        return ulp * _ULPS_WIDE if ulp < 1e-6 else min(ulp, 2**-7) * _ULPS_NARROW

    def describe(self, dtype: np.dtype[np.generic]) -> str:
        if not is_floating(dtype):
            return "exact equality"
        if self.is_the_users:
            return f"your tolerance of {self.atol or 0:g} + {self.rtol or 0:g} of each value"
        return (
            f"a tolerance of {self.relative(dtype):.1e} of each value and its row's scale, plus {_TIMES_OWN_ERROR} "
            "times the original's own error"
        )

    def allowed(self, expected: Values, own_error: Values) -> Values:
        """The distance allowed at each element."""
        if not is_floating(expected.dtype):
            return own_error
        size = np.nan_to_num(np.abs(widened(expected)), posinf=0)
        if self.is_the_users:
            return np.asarray((self.atol or 0) + (self.rtol or 0) * size)
        if not size.size:
            return size
        # A mask's stand-in for minus infinity is no measure of the values beside it.
        ordinary = (
            np.where(size < 1e4 * np.median(size[size > 0][:: size.size // 4099 or 1]), size, 0) if size.any() else size
        )
        scale = np.sqrt(by_row(np.mean, ordinary * ordinary))
        own = np.maximum(own_error, np.median(own_error))
        return np.asarray(self.relative(expected.dtype) * (size + scale) + _TIMES_OWN_ERROR * own)


def wrong_places(expected: Values, actual: Values, allowed: Values) -> Values:
    """NaNs and infinities must be matched in kind."""
    if not is_floating(expected.dtype):
        return np.asarray((expected != actual) & ((allowed == 0) | (np.abs(widened(expected) - actual) > allowed)))
    first, second = widened(expected), widened(actual)
    with np.errstate(invalid="ignore"):
        return np.asarray(
            ~((np.abs(first - second) <= allowed) | (first == second) | np.isnan(first) & np.isnan(second))
        )
