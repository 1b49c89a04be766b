// The vendors' names and functions for `__half`, bfloat16 and their pairs.
#pragma once
#include <lanewise/narrow_floats.h>
#include <lanewise/runtime.h>

#define LANEWISE_H lanewise::Narrow<F>
#define LANEWISE_H2 lanewise::NarrowPair<F>

#define LANEWISE_NARROW_1(name, pair_name, expression) \
  LANEWISE_ONE LANEWISE_H name(LANEWISE_H first) {     \
    double a = first;                                  \
    return expression;                                 \
  }                                                    \
  LANEWISE_ONE LANEWISE_H2 pair_name(LANEWISE_H2 a) { return {name(a.x), name(a.y)}; }

#define LANEWISE_NARROW_2(name, pair_name, Result, expression)                    \
  LANEWISE_ONE Result name(LANEWISE_H first, lanewise::Like<LANEWISE_H> second) { \
    double a = first, b = second;                                                 \
    return expression;                                                            \
  }                                                                               \
  LANEWISE_ONE LANEWISE_H2 pair_name(LANEWISE_H2 a, LANEWISE_H2 b) { return {name(a.x, b.x), name(a.y, b.y)}; }

#define LANEWISE_NARROW_3(name, pair_name, expression)                                                     \
  LANEWISE_ONE LANEWISE_H name(LANEWISE_H a, lanewise::Like<LANEWISE_H> b, lanewise::Like<LANEWISE_H> c) { \
    double sum = fma(double(a), double(b), double(c));                                                     \
    return expression;                                                                                     \
  }                                                                                                        \
  LANEWISE_ONE LANEWISE_H2 pair_name(LANEWISE_H2 a, LANEWISE_H2 b, LANEWISE_H2 c) {                        \
    return {name(a.x, b.x, c.x), name(a.y, b.y, c.y)};                                                     \
  }

#define LANEWISE_NARROW_ARITHMETIC(name, op)                             \
  LANEWISE_NARROW_2(__h##name, __h##name##2, LANEWISE_H, a op b)         \
  LANEWISE_NARROW_2(__h##name##_rn, __h##name##2_rn, LANEWISE_H, a op b) \
  LANEWISE_NARROW_2(__h##name##_sat, __h##name##2_sat, LANEWISE_H, lanewise::clamped_to_unit(a op b))

#define LANEWISE_NARROW_TESTS(name, expression)                                                                        \
  LANEWISE_NARROW_2(__h##name, __h##name##2, bool, expression)                                                         \
  LANEWISE_ONE bool __hb##name##2(LANEWISE_H2 a, LANEWISE_H2 b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); } \
  LANEWISE_ONE unsigned __h##name##2_mask(LANEWISE_H2 a, LANEWISE_H2 b) {                                              \
    return __h##name(a.x, b.x) * 0xffffu | __h##name(a.y, b.y) * 0xffff0000u;                                          \
  }
#define LANEWISE_NARROW_TEST(name, expression) \
  LANEWISE_NARROW_TESTS(name, expression) LANEWISE_NARROW_TESTS(name##u, isunordered(a, b) || (expression))

#define LANEWISE_NARROW_MATH(name, expression) LANEWISE_NARROW_1(h##name, h2##name, expression)

LANEWISE_NARROW_ARITHMETIC(add, +)
LANEWISE_NARROW_ARITHMETIC(sub, -)
LANEWISE_NARROW_ARITHMETIC(mul, *)
LANEWISE_NARROW_2(__hdiv, __h2div, LANEWISE_H, a / b)
LANEWISE_NARROW_2(__hmin, __hmin2, LANEWISE_H, lanewise::minimum<F>(a, b))
LANEWISE_NARROW_2(__hmax, __hmax2, LANEWISE_H, lanewise::maximum<F>(a, b))
LANEWISE_NARROW_2(__hmin_nan, __hmin2_nan, LANEWISE_H, isunordered(a, b) ? NAN : lanewise::minimum<F>(a, b))
LANEWISE_NARROW_2(__hmax_nan, __hmax2_nan, LANEWISE_H, isunordered(a, b) ? NAN : lanewise::maximum<F>(a, b))
LANEWISE_NARROW_3(__hfma, __hfma2, sum)
LANEWISE_NARROW_3(__hfma_sat, __hfma2_sat, lanewise::clamped_to_unit(sum))
LANEWISE_NARROW_3(__hfma_relu, __hfma2_relu, sum < 0 ? 0 : sum)
LANEWISE_NARROW_1(__hneg, __hneg2, -a)
LANEWISE_NARROW_1(__habs, __habs2, fabs(a))
LANEWISE_NARROW_TEST(eq, a == b)
LANEWISE_NARROW_TEST(ne, lanewise::is_rocm ? a != b : islessgreater(a, b))
LANEWISE_NARROW_TEST(lt, a < b)
LANEWISE_NARROW_TEST(le, a <= b)
LANEWISE_NARROW_TEST(gt, a > b)
LANEWISE_NARROW_TEST(ge, a >= b)
LANEWISE_NARROW_MATH(sqrt, sqrt(a))
LANEWISE_NARROW_MATH(rsqrt, 1 / sqrt(a))
LANEWISE_NARROW_MATH(rcp, 1 / a)
LANEWISE_NARROW_MATH(exp, exp(a))
LANEWISE_NARROW_MATH(exp2, exp2(a))
LANEWISE_NARROW_MATH(exp10, pow(10.0, a))
LANEWISE_NARROW_MATH(log, log(a))
LANEWISE_NARROW_MATH(log2, log2(a))
LANEWISE_NARROW_MATH(log10, log10(a))
LANEWISE_NARROW_MATH(sin, sin(a))
LANEWISE_NARROW_MATH(cos, cos(a))
LANEWISE_NARROW_MATH(tanh, tanh(a))
LANEWISE_NARROW_MATH(ceil, ceil(a))
LANEWISE_NARROW_MATH(floor, floor(a))
LANEWISE_NARROW_MATH(trunc, trunc(a))
LANEWISE_NARROW_MATH(rint, lanewise::whole(a, lanewise::Rounding::nearest))

LANEWISE_ONE bool __hisnan(LANEWISE_H a) { return isnan(float(a)); }
LANEWISE_ONE LANEWISE_H2 __hisnan2(LANEWISE_H2 a) { return {__hisnan(a.x), __hisnan(a.y)}; }
LANEWISE_ONE int __hisinf(LANEWISE_H a) { return isinf(float(a)) ? a < 0 && !lanewise::is_rocm ? -1 : 1 : 0; }
LANEWISE_ONE float __low2float(LANEWISE_H2 a) { return a.x; }
LANEWISE_ONE float __high2float(LANEWISE_H2 a) { return a.y; }
LANEWISE_ONE LANEWISE_H2 __lowhigh2highlow(LANEWISE_H2 a) { return {a.y, a.x}; }

#define LANEWISE_NARROW_FROM(mode, rounding, name, H, T) \
  LANEWISE_INLINE H name##_##mode(T x) { return lanewise::to_narrow<H>(x, rounding); }
#define LANEWISE_NARROW_TO(mode, rounding, name, H, T) \
  LANEWISE_INLINE T name##_##mode(H x) { return lanewise::from_narrow<T>(x, rounding); }
#define LANEWISE_NARROW_INTEGER(h, H, name, T)                       \
  LANEWISE_EACH_ROUNDING(LANEWISE_NARROW_FROM, __##name##2##h, H, T) \
  LANEWISE_EACH_ROUNDING(LANEWISE_NARROW_TO, __##h##2##name, H, T)

// The functions that have the type in their name.
#define LANEWISE_NARROW_CONVERSIONS(h, H, H2)                                             \
  LANEWISE_EACH_ROUNDING(LANEWISE_NARROW_FROM, __float2##h, H, float)                     \
  LANEWISE_NARROW_INTEGER(h, H, short, short)                                             \
  LANEWISE_NARROW_INTEGER(h, H, ushort, unsigned short)                                   \
  LANEWISE_NARROW_INTEGER(h, H, int, int)                                                 \
  LANEWISE_NARROW_INTEGER(h, H, uint, unsigned)                                           \
  LANEWISE_NARROW_INTEGER(h, H, ll, long long)                                            \
  LANEWISE_NARROW_INTEGER(h, H, ull, unsigned long long)                                  \
  LANEWISE_NARROW_TO(rz, lanewise::Rounding::zero, __##h##2char, H, signed char)          \
  LANEWISE_NARROW_TO(rz, lanewise::Rounding::zero, __##h##2uchar, H, unsigned char)       \
  LANEWISE_INLINE H __float2##h(float x) { return x; }                                    \
  LANEWISE_INLINE H __double2##h(double x) { return lanewise::from_double<H>(x); }        \
  LANEWISE_INLINE float __##h##2float(H x) { return x; }                                  \
  LANEWISE_INLINE H2 __float2##h##2_rn(float x) { return {x, x}; }                        \
  LANEWISE_INLINE H2 __floats2##h##2_rn(float x, float y) { return {x, y}; }              \
  LANEWISE_INLINE H2 __float22##h##2_rn(float2 v) { return {v.x, v.y}; }                  \
  LANEWISE_INLINE float2 __##h##22float2(H2 v) { return {v.x, v.y}; }                     \
  LANEWISE_INLINE H2 __##h##2##h##2(H x) { return {x, x}; }                               \
  LANEWISE_INLINE H2 __halves2##h##2(H x, H y) { return {x, y}; }                         \
  LANEWISE_INLINE H2 make_##h##2(H x, H y) { return {x, y}; }                             \
  LANEWISE_INLINE H __low2##h(H2 v) { return v.x; }                                       \
  LANEWISE_INLINE H __high2##h(H2 v) { return v.y; }                                      \
  LANEWISE_INLINE H2 __low2##h##2(H2 v) { return {v.x, v.x}; }                            \
  LANEWISE_INLINE H2 __high2##h##2(H2 v) { return {v.y, v.y}; }                           \
  LANEWISE_INLINE H2 __lows2##h##2(H2 a, H2 b) { return {a.x, b.x}; }                     \
  LANEWISE_INLINE H2 __highs2##h##2(H2 a, H2 b) { return {a.y, b.y}; }                    \
  LANEWISE_INLINE short __##h##_as_short(H x) { return x.bits; }                          \
  LANEWISE_INLINE unsigned short __##h##_as_ushort(H x) { return x.bits; }                \
  LANEWISE_INLINE H __short_as_##h(short bits) { return lanewise::reinterpret<H>(bits); } \
  LANEWISE_INLINE H __ushort_as_##h(unsigned short bits) { return lanewise::reinterpret<H>(bits); }

using __half = lanewise::Narrow<lanewise::HalfFormat>;
using __half2 = lanewise::NarrowPair<lanewise::HalfFormat>;
using __half_raw = lanewise::NarrowBits<lanewise::HalfFormat>;
using half = __half;
using half2 = __half2;
using __nv_bfloat16 = lanewise::Narrow<lanewise::BrainFormat>;
using __nv_bfloat162 = lanewise::NarrowPair<lanewise::BrainFormat>;
using __nv_bfloat16_raw = lanewise::NarrowBits<lanewise::BrainFormat>;
#ifdef LANEWISE_HIP
using hip_bfloat16 = __nv_bfloat16;
#else
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;
#endif

LANEWISE_NARROW_CONVERSIONS(half, __half, __half2)
LANEWISE_NARROW_CONVERSIONS(bfloat16, __nv_bfloat16, __nv_bfloat162)

// Where ROCm 6.4's header departs from CUDA's, a HIP program gets what that header gives.
#ifdef LANEWISE_HIP
#define LANEWISE_AS_IF_ORDERED(name) \
  LANEWISE_INLINE bool __hb##name##u2(__half2 a, __half2 b) { return __hb##name##2(a, b); }
LANEWISE_AS_IF_ORDERED(eq)
LANEWISE_AS_IF_ORDERED(lt)
LANEWISE_AS_IF_ORDERED(le)
LANEWISE_AS_IF_ORDERED(gt)
LANEWISE_AS_IF_ORDERED(ge)
LANEWISE_INLINE bool __hbneu2(__nv_bfloat162 a, __nv_bfloat162 b) { return a.x != b.x || a.y != b.y; }
LANEWISE_INLINE __nv_bfloat162 __hgt2(__nv_bfloat162 a, __nv_bfloat162 b) { return {a.x > b.x, 1}; }
LANEWISE_INLINE __nv_bfloat162 __hisnan2(__nv_bfloat162 a) { return {__hisnan(a.x), 1}; }
#endif

#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
