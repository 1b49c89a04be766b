// The 16-bit floats and their pairs. Each operation is computed in double and rounded once.
#pragma once
#include <lanewise/rounding.h>

namespace lanewise {

template <class Format> constexpr bool is_half = std::is_same_v<Format, HalfFormat>;

template <class Format> struct NarrowBits {
  unsigned short x;
};

template <class Format> struct alignas(2) Narrow {
  static constexpr Element lanewise_element = is_half<Format> ? Element::f16 : Element::bf16;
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

// As in each vendor's header, faults and all.
#ifdef LANEWISE_HIP
#define LANEWISE_PAIR_ORDER(op, for_half)                           \
  LANEWISE_ONE bool operator op(NarrowPair<F> a, NarrowPair<F> b) { \
    return is_half<F> ? for_half : a.x op b.x && a.x op b.y;        \
  }
LANEWISE_ONE bool operator<=(Narrow<F> a, Narrow<F> b) { return is_half<F> ? !(b < a) : float(a) <= float(b); }
LANEWISE_ONE bool operator>=(Narrow<F> a, Narrow<F> b) { return is_half<F> ? !(a < b) : float(a) >= float(b); }
LANEWISE_ONE bool operator!=(NarrowPair<F> a, NarrowPair<F> b) { return !(a == b); }
#else
#define LANEWISE_PAIR_ORDER(op, ...) \
  LANEWISE_ONE bool operator op(NarrowPair<F> a, NarrowPair<F> b) { return a.x op b.x && a.y op b.y; }
LANEWISE_PAIR_ORDER(!=)
#endif
LANEWISE_PAIR_ORDER(<, a.x < b.x && a.y < b.y)
LANEWISE_PAIR_ORDER(>, b.x < a.x && b.y < a.y)
LANEWISE_PAIR_ORDER(<=, !(b.x < a.x && b.y < a.y))
LANEWISE_PAIR_ORDER(>=, !(a.x < b.x && a.y < b.y))

#ifdef LANEWISE_HIP
constexpr bool is_rocm = true;
#else
constexpr bool is_rocm = false;
#endif

LANEWISE_INLINE double clamped_to_unit(double x) { return x > 1 ? 1 : x > 0 || (is_rocm && !(x < 0)) ? x : 0; }

// +0 is larger than -0, but ROCm's halves give whichever comes second in a maximum, and first in a minimum.
LANEWISE_ONE double maximum(double a, double b) {
  return a != b ? fmax(a, b) : signbit(a) || (is_rocm && is_half<F>) ? b : a;
}
LANEWISE_ONE double minimum(double a, double b) {
  return a != b ? fmin(a, b) : signbit(a) || (is_rocm && is_half<F>) ? a : b;
}

// ROCm's conversions between half and integers are plain casts, whatever their names say.
template <class H, class T> LANEWISE_INLINE H to_narrow(T x, Rounding rounding) {
  if constexpr (std::is_integral_v<T>) {
    if (is_rocm) rounding = Rounding::nearest;
    // Bits that a double cannot hold must still tip the rounding.
    if (sizeof(T) == 8 && fabs(double(x)) >= 0x1p53) x = (x & ~T(0x7ff)) | T(x & 0x7ff ? 0x800 : 0);
  }
  return H::of(x, rounding);
}
// ROCm goes by way of a float, which remembers the lost bits only if it was rounded outward.
template <class H> LANEWISE_INLINE H from_double(double x) {
  return is_rocm && fabs(float(x)) < fabs(x) ? float(x) : x;
}
template <class T> LANEWISE_INLINE T from_narrow(double x, Rounding rounding) {
  if (x != x && sizeof(T) == 8 && !is_rocm) return T(1ull << 63);
  return to_integer<T>(x, is_rocm ? Rounding::zero : rounding);
}

}  // namespace lanewise
