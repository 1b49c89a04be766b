// What GPUs add to <math.h>. The fast approximations are computed to the host library's full accuracy.
#pragma once
#include <lanewise/rounding.h>

LANEWISE_INLINE float min(float a, float b) { return fminf(a, b); }
LANEWISE_INLINE float max(float a, float b) { return fmaxf(a, b); }
LANEWISE_INLINE double min(double a, double b) { return fmin(a, b); }
LANEWISE_INLINE double max(double a, double b) { return fmax(a, b); }
LANEWISE_INLINE double min(float a, double b) { return fmin(a, b); }
LANEWISE_INLINE double max(float a, double b) { return fmax(a, b); }
LANEWISE_INLINE double min(double a, float b) { return fmin(a, b); }
LANEWISE_INLINE double max(double a, float b) { return fmax(a, b); }

// Some C libraries declare these names, with or without defining them, so the emulator's go by others.
#define __expf expf
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __tanhf tanhf
#define __exp10f lanewise_exp10f
#define __sincosf lanewise_sincosf
#define exp10 lanewise_exp10
#define exp10f lanewise_exp10f
#define sincos lanewise_sincos
#define sincosf lanewise_sincosf
#define rsqrt lanewise_rsqrt
#define rsqrtf lanewise_rsqrtf
#define sinpi lanewise_sinpi
#define sinpif lanewise_sinpif
#define cospi lanewise_cospi
#define cospif lanewise_cospif

namespace lanewise {

// Reduced first, so that whole and half arguments give exact results.
inline double sine_of_half_turns(double x) {
  double turn = remainder(x, 2.0);
  return sin(M_PI * (turn > 0.5 ? 1 - turn : turn < -0.5 ? -1 - turn : turn));
}

// Newton's method on the logarithm, which is concave, so it converges from the first guess even far into the tail.
inline double inverse_erfc(double y) {
  if (!(y > 0 && y < 2)) return y == 0 ? INFINITY : y == 2 ? -INFINITY : NAN;
  if (y > 1) return -inverse_erfc(2 - y);
  double x = sqrt(-log(y));
  for (int i = 0; i < 8; i++) x += log(erfc(x) / y) * erfc(x) / (M_2_SQRTPI * exp(-x * x));
  return x;
}

inline double inverse_erf(double y) {
  double x = copysign(inverse_erfc(1 - fabs(y)), y);
  return fabs(y) < 0.5 ? x - (erf(x) - y) / (M_2_SQRTPI * exp(-x * x)) : x;
}

}  // namespace lanewise

#define LANEWISE_MATH(name, namef, expression)                                                              \
  LANEWISE_INLINE double name(double x) { return expression; }                                              \
  LANEWISE_INLINE float namef(float x) { return name(double(x)); }                                          \
  template <class T, std::enable_if_t<std::is_same_v<T, float>, int> = 0> LANEWISE_INLINE float name(T x) { \
    return namef(x);                                                                                        \
  }

LANEWISE_MATH(rsqrt, rsqrtf, 1 / sqrt(x))
LANEWISE_MATH(rcbrt, rcbrtf, 1 / cbrt(x))
LANEWISE_MATH(exp10, exp10f, pow(10.0, x))
LANEWISE_MATH(sinpi, sinpif, lanewise::sine_of_half_turns(x))
LANEWISE_MATH(cospi, cospif, lanewise::sine_of_half_turns(0.5 - fabs(remainder(x, 2.0))))
LANEWISE_MATH(erfinv, erfinvf, lanewise::inverse_erf(x))
LANEWISE_MATH(erfcinv, erfcinvf, lanewise::inverse_erfc(x))
LANEWISE_MATH(normcdf, normcdff, erfc(-x* M_SQRT1_2) / 2)
LANEWISE_MATH(normcdfinv, normcdfinvf, -M_SQRT2* lanewise::inverse_erfc(2 * x))

template <class T> LANEWISE_INLINE void sincos(lanewise::Like<T> x, T* sine, T* cosine) {
  *sine = sin(x), *cosine = cos(x);
}
template <class T> LANEWISE_INLINE void sincospi(lanewise::Like<T> x, T* s, T* c) { *s = sinpi(x), *c = cospi(x); }
LANEWISE_INLINE void sincosf(float x, float* sine, float* cosine) { sincos(x, sine, cosine); }
LANEWISE_INLINE void sincospif(float x, float* sine, float* cosine) { sincospi(x, sine, cosine); }
LANEWISE_INLINE double rhypot(double x, double y) { return 1 / hypot(x, y); }
LANEWISE_INLINE double norm3d(double x, double y, double z) { return hypot(hypot(x, y), z); }
LANEWISE_INLINE double norm4d(double x, double y, double z, double w) { return hypot(hypot(x, y), hypot(z, w)); }
LANEWISE_INLINE double rnorm3d(double x, double y, double z) { return 1 / norm3d(x, y, z); }
LANEWISE_INLINE float rhypotf(float x, float y) { return rhypot(x, y); }
LANEWISE_INLINE float norm3df(float x, float y, float z) { return norm3d(x, y, z); }
LANEWISE_INLINE float norm4df(float x, float y, float z, float w) { return norm4d(x, y, z, w); }
LANEWISE_INLINE float rnorm3df(float x, float y, float z) { return rnorm3d(x, y, z); }
LANEWISE_INLINE float fdividef(float x, float y) { return x / y; }
LANEWISE_INLINE float __fdividef(float x, float y) { return x / y; }
LANEWISE_INLINE float __frsqrt_rn(float x) { return rsqrtf(x); }
LANEWISE_INLINE float __saturatef(float x) { return x > 0 ? x < 1 ? x : 1 : 0; }

#define LANEWISE_UNARY(mode, rounding, name, Result, T, expression)                \
  LANEWISE_INLINE Result name##_##mode(T x) {                                      \
    return lanewise::rounded<Result>(rounding, [](T x) { return expression; }, x); \
  }
#define LANEWISE_BINARY(mode, rounding, name, T, op)                              \
  LANEWISE_INLINE T name##_##mode(T x, T y) {                                     \
    return lanewise::rounded<T>(rounding, [](T x, T y) { return x op y; }, x, y); \
  }
#define LANEWISE_FUSED(mode, rounding, name, T)                                                 \
  LANEWISE_INLINE T name##_##mode(T x, T y, T z) {                                              \
    return lanewise::rounded<T>(rounding, [](T x, T y, T z) { return fma(x, y, z); }, x, y, z); \
  }
#define LANEWISE_TO_INTEGER(mode, rounding, name, Integer, T) \
  LANEWISE_INLINE Integer name##_##mode(T x) { return lanewise::to_integer<Integer>(x, rounding); }

#define LANEWISE_ARITHMETIC(prefix, T)                             \
  LANEWISE_EACH_ROUNDING(LANEWISE_BINARY, prefix##add, T, +)       \
  LANEWISE_EACH_ROUNDING(LANEWISE_BINARY, prefix##sub, T, -)       \
  LANEWISE_EACH_ROUNDING(LANEWISE_BINARY, prefix##mul, T, *)       \
  LANEWISE_EACH_ROUNDING(LANEWISE_BINARY, prefix##div, T, /)       \
  LANEWISE_EACH_ROUNDING(LANEWISE_UNARY, prefix##rcp, T, T, 1 / x) \
  LANEWISE_EACH_ROUNDING(LANEWISE_UNARY, prefix##sqrt, T, T, sqrt(x))
#define LANEWISE_CONVERSIONS(name, Integer)                                          \
  LANEWISE_EACH_ROUNDING(LANEWISE_TO_INTEGER, __float2##name, Integer, float)        \
  LANEWISE_EACH_ROUNDING(LANEWISE_TO_INTEGER, __double2##name, Integer, double)      \
  LANEWISE_EACH_ROUNDING(LANEWISE_UNARY, __##name##2float, float, Integer, float(x)) \
  LANEWISE_EACH_ROUNDING(LANEWISE_UNARY, __##name##2double, double, Integer, double(x))

LANEWISE_ARITHMETIC(__f, float)
LANEWISE_ARITHMETIC(__d, double)
LANEWISE_EACH_ROUNDING(LANEWISE_FUSED, __fmaf, float)
LANEWISE_EACH_ROUNDING(LANEWISE_FUSED, __fma, double)
LANEWISE_EACH_ROUNDING(LANEWISE_UNARY, __double2float, float, double, float(x))
LANEWISE_CONVERSIONS(int, int)
LANEWISE_CONVERSIONS(uint, unsigned)
LANEWISE_CONVERSIONS(ll, long long)
LANEWISE_CONVERSIONS(ull, unsigned long long)

LANEWISE_INLINE int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
LANEWISE_INLINE unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
LANEWISE_INLINE float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
LANEWISE_INLINE float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
LANEWISE_INLINE long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
LANEWISE_INLINE double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
LANEWISE_INLINE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
LANEWISE_INLINE int __double2loint(double x) { return __double_as_longlong(x); }
LANEWISE_INLINE double __hiloint2double(int high, int low) {
  return __longlong_as_double(uint64_t(high) << 32 | unsigned(low));
}
