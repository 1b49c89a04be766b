// The 16-bit floats and their pairs. Each operation is computed in double and rounded once.
#pragma once
#include <lanewise/rounding.h>

namespace lanewise {

template <class Format> struct NarrowBits {
  unsigned short x;
};

template <class Format> struct alignas(2) Narrow {
  static constexpr Element lanewise_element = std::is_same_v<Format, HalfFormat> ? Element::f16 : Element::bf16;
  unsigned short bits;

  Narrow() = default;
  LANEWISE_INLINE constexpr Narrow(NarrowBits<Format> raw) : bits(raw.x) {}
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  LANEWISE_INLINE constexpr Narrow(T value) : bits(Format::narrow(value)) {}
  template <class Other> explicit Narrow(Narrow<Other> other) : Narrow(float(other)) {}
  LANEWISE_INLINE constexpr operator float() const { return Format::widen(bits); }
  LANEWISE_INLINE constexpr operator NarrowBits<Format>() const { return {bits}; }

  static LANEWISE_INLINE Narrow of(double value, Rounding rounding) {
    return NarrowBits<Format>{Format::narrow(value, rounding)};
  }
};

template <class Format> struct alignas(4) NarrowPair {
  static constexpr Element lanewise_element = Narrow<Format>::lanewise_element;
  Narrow<Format> x, y;

  NarrowPair() = default;
  LANEWISE_INLINE constexpr NarrowPair(Narrow<Format> x, Narrow<Format> y) : x(x), y(y) {}
};

#define LANEWISE_ONE template <class F> LANEWISE_INLINE
#define LANEWISE_NARROW_OPERATOR(op)                                                                            \
  LANEWISE_ONE Narrow<F> operator op(Narrow<F> a, Narrow<F> b) { return double(a) op double(b); }               \
  LANEWISE_ONE NarrowPair<F> operator op(NarrowPair<F> a, NarrowPair<F> b) { return {a.x op b.x, a.y op b.y}; } \
  LANEWISE_ONE Narrow<F>& operator op## = (Narrow<F> & a, Like<Narrow<F>> b) { return a = a op b; }             \
  LANEWISE_ONE NarrowPair<F>& operator op## = (NarrowPair<F> & a, NarrowPair<F> b) { return a = a op b; }

LANEWISE_NARROW_OPERATOR(+)
LANEWISE_NARROW_OPERATOR(-)
LANEWISE_NARROW_OPERATOR(*)
LANEWISE_NARROW_OPERATOR(/)
LANEWISE_ONE Narrow<F> operator-(Narrow<F> a) { return a.bits ^= F::sign, a; }
LANEWISE_ONE NarrowPair<F> operator-(NarrowPair<F> a) { return {-a.x, -a.y}; }
LANEWISE_ONE bool operator==(NarrowPair<F> a, NarrowPair<F> b) { return a.x == b.x && a.y == b.y; }
LANEWISE_ONE bool operator!=(NarrowPair<F> a, NarrowPair<F> b) { return a.x != b.x && a.y != b.y; }

LANEWISE_INLINE double clamped_to_unit(double x) { return x > 0 ? x < 1 ? x : 1 : 0; }

}  // namespace lanewise
