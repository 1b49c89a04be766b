// Arithmetic and conversions in a chosen rounding mode.
#pragma once
#include <fenv.h>
#include <lanewise/narrow.h>
#include <lanewise/rewritten.h>
#include <math.h>

// Calls `define(suffix, rounding, ...)` for each of the four modes.
#define LANEWISE_EACH_ROUNDING(define, ...)            \
  define(rn, lanewise::Rounding::nearest, __VA_ARGS__) \
  define(rz, lanewise::Rounding::zero, __VA_ARGS__)    \
  define(ru, lanewise::Rounding::up, __VA_ARGS__)      \
  define(rd, lanewise::Rounding::down, __VA_ARGS__)

namespace lanewise {

// The operands and the result pass through memory, which keeps the arithmetic between the two changes of mode.
template <class Result, class Compute, class... T>
LANEWISE_INLINE Result rounded(Rounding rounding, Compute compute, T... x) {
  if (rounding == Rounding::nearest) return compute(x...);
  int before = fegetround();
  fesetround(rounding == Rounding::zero ? FE_TOWARDZERO : rounding == Rounding::up ? FE_UPWARD : FE_DOWNWARD);
  auto pin = [](auto& value) __attribute__((always_inline)) { asm volatile("" : "+m"(value) : : "memory"); };
  (pin(x), ...);
  Result result = compute(x...);
  pin(result);
  fesetround(before);
  return result;
}

LANEWISE_INLINE double whole(double x, Rounding rounding) {
  if (rounding == Rounding::nearest) return isfinite(x) ? copysign(x - remainder(x, 1.0), x) : x;
  return rounding == Rounding::zero ? trunc(x) : rounding == Rounding::up ? ceil(x) : floor(x);
}

// A GPU clamps to the integer's range, and takes NaN for zero.
template <class Integer> LANEWISE_INLINE Integer to_integer(double x, Rounding rounding) {
  constexpr Integer lowest = std::is_signed_v<Integer> ? Integer(1ull << (8 * sizeof(Integer) - 1)) : 0;
  constexpr Integer highest = ~lowest;
  x = whole(x, rounding);
  return x != x ? 0 : x <= double(lowest) ? lowest : x >= double(highest) ? highest : Integer(x);
}

}  // namespace lanewise
