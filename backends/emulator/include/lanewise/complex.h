#pragma once
#include <lanewise/runtime.h>

#ifdef LANEWISE_HIP
#define LANEWISE_COMPLEX_NAME(before, after) before##hip##after
#else
#define LANEWISE_COMPLEX_NAME(before, after) before##cu##after
#endif

// `f` is the suffix of the single-precision functions.
#define LANEWISE_COMPLEX(Name, C, T, f)                                                                          \
  using LANEWISE_COMPLEX_NAME(, Name) = C;                                                                       \
  inline C LANEWISE_COMPLEX_NAME(make_, Name)(T real, T imaginary) { return {real, imaginary}; }                 \
  inline T LANEWISE_COMPLEX_NAME(, Creal##f)(C a) { return a.x; }                                                \
  inline T LANEWISE_COMPLEX_NAME(, Cimag##f)(C a) { return a.y; }                                                \
  inline T LANEWISE_COMPLEX_NAME(, Cabs##f)(C a) { return hypot(a.x, a.y); }                                     \
  inline C LANEWISE_COMPLEX_NAME(, Conj##f)(C a) { return {a.x, -a.y}; }                                         \
  inline C LANEWISE_COMPLEX_NAME(, Cadd##f)(C a, C b) { return {a.x + b.x, a.y + b.y}; }                         \
  inline C LANEWISE_COMPLEX_NAME(, Csub##f)(C a, C b) { return {a.x - b.x, a.y - b.y}; }                         \
  inline C LANEWISE_COMPLEX_NAME(, Cmul##f)(C a, C b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; } \
  inline C LANEWISE_COMPLEX_NAME(, Cdiv##f)(C a, C b) {                                                          \
    T size = hypot(b.x, b.y);                                                                                    \
    return LANEWISE_COMPLEX_NAME(, Cmul##f)({a.x / size, a.y / size}, {b.x / size, -b.y / size});                \
  }

LANEWISE_COMPLEX(FloatComplex, float2, float, f)
LANEWISE_COMPLEX(DoubleComplex, double2, double, )

using LANEWISE_COMPLEX_NAME(, Complex) = float2;
inline float2 LANEWISE_COMPLEX_NAME(make_, Complex)(float real, float imaginary) { return {real, imaginary}; }
