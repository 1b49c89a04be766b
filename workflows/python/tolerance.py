"""How close a candidate's array must be to the original's."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from backends.worker.python.arrays import Values, by_row, dtype_named, epsilon, is_floating, widened

# Sums in another order move a wide result by dozens of ulps. A narrow one is summed wide, and rounded a few times.
_ULPS_WIDE, _ULPS_NARROW = 64, 1.5
_TIMES_OWN_ERROR = 4
# The part of a wide value that the original's own error may excuse. A narrow one keeps half its digits.
_MOST_EXCUSED = 1e-3
_FEW_ELEMENTS = 0.1


@dataclass(frozen=True)
class Tolerance:
    precision: str
    """The narrowest type that the original computes in."""
    rtol: float | None = None
    atol: float | None = None
    is_on_device: bool = False
    """An accelerator may multiply float32 as bfloat16, and the original's own error there is that much greater."""

    @property
    def is_the_users(self) -> bool:
        return self.rtol is not None or self.atol is not None

    def _ulp(self, dtype: np.dtype[np.generic]) -> float:
        return max(epsilon(dtype), epsilon(dtype_named(self.precision)) if self.precision else 0)

    def relative(self, dtype: np.dtype[np.generic]) -> float:
        ulp = self._ulp(dtype)
        # 8-bit floats get no more room than bfloat16: a cast to them agrees, or shows in the own error.
        return ulp * _ULPS_WIDE if ulp < 1e-6 else min(ulp, 2**-7) * _ULPS_NARROW

    def describe(self, dtype: np.dtype[np.generic], *, is_capped: bool = False) -> str:
        if not is_floating(dtype):
            return "exact equality"
        if self.is_the_users:
            return f"your tolerance of {self.atol or 0:g} + {self.rtol or 0:g} of each value"
        cap = f", up to {self._most_excused(dtype):.1%}" if is_capped else ""
        return (
            f"a tolerance of {self.relative(dtype):.1e} of each value and its row's scale, plus {_TIMES_OWN_ERROR} "
            f"times the original's own error{cap}"
        )

    def allowed(self, expected: Values, own_error: Values, *, is_capped: bool = False) -> Values:
        """The distance allowed at each element."""
        if not is_floating(expected.dtype):
            return own_error
        size = _magnitudes(expected)
        if self.is_the_users:
            return np.asarray((self.atol or 0) + (self.rtol or 0) * size)
        if not size.size:
            return size
        scale, excused = _row_scales(size), _excused(own_error)
        if is_capped:
            excused = np.minimum(excused, self._most_excused(expected.dtype) * np.maximum(size, scale))
        return np.asarray(self.relative(expected.dtype) * (size + scale) + excused)

    def needs_cap(self, trials: Iterable[tuple[Values, Values]]) -> bool:
        """Whether the own error would hide a slight fault in every trial. Each has one array's values and own error.

        One sharp trial shows such a fault, so the others may allow for all the rounding that their values amplify.
        An array that is nothing but rounding has no digits to hold a candidate to.
        """
        has_digits = False
        for expected, own_error in trials:
            if self.is_the_users or not is_floating(expected.dtype) or not (size := _magnitudes(expected)).any():
                continue
            typical, excused = np.maximum(size, _row_scales(size)), _excused(own_error)
            is_blunt = excused > self._most_excused(expected.dtype) * typical
            if is_blunt[typical > 0].mean() <= _FEW_ELEMENTS:
                return False
            has_digits |= bool((size > excused).any())
        return has_digits

    def _most_excused(self, dtype: np.dtype[np.generic]) -> float:
        ulp = max(self._ulp(dtype), epsilon(dtype_named("bfloat16")) * self.is_on_device)
        return max(_MOST_EXCUSED, math.sqrt(ulp))


def _magnitudes(values: Values) -> Values:
    return np.asarray(np.nan_to_num(np.abs(widened(values)), posinf=0))


def _row_scales(size: Values) -> Values:
    # A mask's stand-in for minus infinity is no measure of the values beside it.
    ordinary = (
        np.where(size < 1e4 * np.median(size[size > 0][:: size.size // 4099 or 1]), size, 0) if size.any() else size
    )
    return np.asarray(np.sqrt(by_row(np.mean, ordinary * ordinary)))


def _excused(own_error: Values) -> Values:
    return np.asarray(_TIMES_OWN_ERROR * np.maximum(own_error, np.median(own_error)))


def wrong_places(expected: Values, actual: Values, allowed: Values) -> Values:
    """NaNs and infinities must be matched in kind."""
    if not is_floating(expected.dtype):
        return np.asarray((expected != actual) & ((allowed == 0) | (np.abs(widened(expected) - actual) > allowed)))
    first, second = widened(expected), widened(actual)
    with np.errstate(invalid="ignore"):
        return np.asarray(
            ~((np.abs(first - second) <= allowed) | (first == second) | np.isnan(first) & np.isnan(second))
        )
