// The two 16-bit floating-point formats, as bits.
#pragma once
#include <stdint.h>

namespace lanewise {

enum class Rounding { nearest, zero, up, down };

template <int ExponentBits> struct NarrowFormat {
  static constexpr int fraction_bits = 15 - ExponentBits, bias = (1 << (ExponentBits - 1)) - 1;
  static constexpr uint16_t sign = 0x8000, infinity = ((1 << ExponentBits) - 1) << fraction_bits, nan = 0x7fff;

  static constexpr float widen(uint16_t bits) {
    uint32_t high = uint32_t(bits & sign) << 16, rest = uint32_t(bits & ~sign) << (23 - fraction_bits);
    if ((bits & infinity) == infinity) return __builtin_bit_cast(float, high | rest | 0x7f800000u);
    // Multiplying moves the exponent to float's bias, and normalizes a subnormal on the way.
    return __builtin_bit_cast(float, high | rest) * __builtin_bit_cast(float, uint32_t(254 - bias) << 23);
  }

  // From a double, so that a sum or a product is rounded only once.
  static constexpr uint16_t narrow(double value, Rounding rounding = Rounding::nearest) {
    uint64_t bits = __builtin_bit_cast(uint64_t, value), fraction = bits & ((1ull << 52) - 1);
    uint16_t high = bits >> 48 & sign;
    int exponent = int(bits >> 52 & 0x7ff) - 1023;
    if (exponent == 1024) return fraction ? nan : high | infinity;
    if (value == 0) return high;
    bool is_outward = rounding == (high ? Rounding::down : Rounding::up);
    if (exponent > bias) return high | (is_outward || rounding == Rounding::nearest ? infinity : infinity - 1);

    int below_normal = exponent < 1 - bias ? 1 - bias - exponent : 0;
    int dropped = 52 - fraction_bits + below_normal;
    if (dropped > 54) return high | is_outward;
    uint64_t significand = fraction | 1ull << 52, kept = significand >> dropped;
    uint64_t rest = significand - (kept << dropped), half = 1ull << (dropped - 1);
    kept += rounding == Rounding::nearest ? rest > half || (rest == half && kept & 1) : rest && is_outward;
    // The leading one, and any carry, add to the exponent.
    return high | uint16_t(kept + (below_normal ? 0 : (exponent + bias - 1) << fraction_bits));
  }
};

using HalfFormat = NarrowFormat<5>;
using BrainFormat = NarrowFormat<8>;

}  // namespace lanewise
