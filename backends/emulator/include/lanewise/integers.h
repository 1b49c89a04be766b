// Integer and bit intrinsics.
#pragma once
#include <lanewise/vectors.h>

#define LANEWISE_MIN_MAX(Result, A, B)                                                     \
  LANEWISE_INLINE constexpr Result min(A a, B b) { return (Result)b < (Result)a ? b : a; } \
  LANEWISE_INLINE constexpr Result max(A a, B b) { return (Result)a < (Result)b ? b : a; }

#define LANEWISE_INTEGER_MIN_MAX(T)                    \
  LANEWISE_MIN_MAX(T, T, T)                            \
  LANEWISE_MIN_MAX(unsigned T, unsigned T, unsigned T) \
  LANEWISE_MIN_MAX(unsigned T, T, unsigned T)          \
  LANEWISE_MIN_MAX(unsigned T, unsigned T, T)

LANEWISE_INTEGER_MIN_MAX(int)
LANEWISE_INTEGER_MIN_MAX(long)
LANEWISE_INTEGER_MIN_MAX(long long)

#ifdef LANEWISE_HIP
template <class T> LANEWISE_INLINE T min(T a, T b) { return a < b ? a : b; }
template <class T> LANEWISE_INLINE T max(T a, T b) { return a > b ? a : b; }
// HIP's counts are unsigned.
using LanewiseCount = unsigned;
#else
LANEWISE_INLINE unsigned umin(unsigned a, unsigned b) { return min(a, b); }
LANEWISE_INLINE unsigned umax(unsigned a, unsigned b) { return max(a, b); }
LANEWISE_INLINE long long llmin(long long a, long long b) { return min(a, b); }
LANEWISE_INLINE long long llmax(long long a, long long b) { return max(a, b); }
LANEWISE_INLINE unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
LANEWISE_INLINE unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }
using LanewiseCount = int;
#endif

LANEWISE_INLINE LanewiseCount __popc(unsigned x) { return __builtin_popcount(x); }
LANEWISE_INLINE LanewiseCount __popcll(unsigned long long x) { return __builtin_popcountll(x); }
LANEWISE_INLINE LanewiseCount __ffs(int x) { return __builtin_ffs(x); }
LANEWISE_INLINE LanewiseCount __ffsll(long long x) { return __builtin_ffsll(x); }
LANEWISE_INLINE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
LANEWISE_INLINE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }

LANEWISE_INLINE unsigned long long __brevll(unsigned long long x) {
  x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
  x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
  return __builtin_bswap64((x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f));
}
LANEWISE_INLINE unsigned __brev(unsigned x) { return __brevll(x) >> 32; }

LANEWISE_INLINE int __mul24(int a, int b) { return (int(unsigned(a) << 8) >> 8) * (int(unsigned(b) << 8) >> 8); }
LANEWISE_INLINE unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
LANEWISE_INLINE int __mulhi(int a, int b) { return int64_t(a) * b >> 32; }
LANEWISE_INLINE unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }
LANEWISE_INLINE long long __mul64hi(long long a, long long b) { return __int128(a) * b >> 64; }
LANEWISE_INLINE unsigned long long __umul64hi(uint64_t a, uint64_t b) { return __uint128_t(a) * b >> 64; }
LANEWISE_INLINE int __hadd(int a, int b) { return (int64_t(a) + b) >> 1; }
LANEWISE_INLINE int __rhadd(int a, int b) { return (int64_t(a) + b + 1) >> 1; }
LANEWISE_INLINE unsigned __uhadd(unsigned a, unsigned b) { return (uint64_t(a) + b) >> 1; }
LANEWISE_INLINE unsigned __urhadd(unsigned a, unsigned b) { return (uint64_t(a) + b + 1) >> 1; }
LANEWISE_INLINE unsigned __sad(int a, int b, unsigned sum) { return sum + max(a, b) - min(a, b); }
LANEWISE_INLINE unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + max(a, b) - min(a, b); }

LANEWISE_INLINE unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return (uint64_t(high) << 32 | low) << min(shift, 32u) >> 32;
}
LANEWISE_INLINE unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return (uint64_t(high) << 32 | low) >> min(shift, 32u);
}
LANEWISE_INLINE unsigned __funnelshift_l(unsigned low, unsigned high, unsigned n) {
  return __funnelshift_lc(low, high, n & 31);
}
LANEWISE_INLINE unsigned __funnelshift_r(unsigned low, unsigned high, unsigned n) {
  return __funnelshift_rc(low, high, n & 31);
}

LANEWISE_INLINE unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  unsigned result = 0;
  for (int i = 0; i < 4; i++) result |= ((uint64_t(high) << 32 | low) >> 8 * (selectors >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

// The place of the `offset`th set bit, counting from `base`, upward or downward.
inline unsigned __fns(unsigned mask, unsigned base, int offset) {
  if (offset == 0) return mask >> base & 1 ? base : ~0u;
  int step = offset > 0 ? 1 : -1;
  for (unsigned place = base; place < 32; place += step)
    if (mask >> place & 1 && (offset -= step) == 0) return place;
  return ~0u;
}

namespace lanewise {

template <class Part> LANEWISE_INLINE int part_of(unsigned word, int i) { return Part(word >> 8 * sizeof(Part) * i); }

template <class Part> LANEWISE_INLINE int saturated(int value) {
  constexpr int span = 1 << 8 * sizeof(Part), lowest = std::is_signed_v<Part> ? -span / 2 : 0;
  return min(max(value, lowest), lowest + span - 1);
}

template <class Part, class Combine> LANEWISE_INLINE unsigned by_parts(unsigned a, unsigned b, Combine combine) {
  unsigned result = 0;
  for (int i = 0; i < int(4 / sizeof(Part)); i++)
    result |= unsigned(std::make_unsigned_t<Part>(combine(part_of<Part>(a, i), part_of<Part>(b, i))))
              << 8 * sizeof(Part) * i;
  return result;
}

template <class A, class B> LANEWISE_INLINE unsigned dot(unsigned a, unsigned b, unsigned sum) {
  for (int i = 0; i < int(4 / sizeof(A)); i++) sum += part_of<A>(a, i) * part_of<B>(b, i);
  return sum;
}

}  // namespace lanewise

#ifndef LANEWISE_HIP
LANEWISE_INLINE int __dp4a(int a, int b, int sum) { return lanewise::dot<int8_t, int8_t>(a, b, sum); }
LANEWISE_INLINE unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  return lanewise::dot<uint8_t, uint8_t>(a, b, sum);
}
LANEWISE_INLINE int __dp4a(char4 a, char4 b, int sum) { return sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
LANEWISE_INLINE int __dp2a_lo(int a, int b, int sum) { return lanewise::dot<int16_t, int8_t>(a, b, sum); }
LANEWISE_INLINE unsigned __dp2a_lo(unsigned a, unsigned b, unsigned sum) {
  return lanewise::dot<uint16_t, uint8_t>(a, b, sum);
}
LANEWISE_INLINE unsigned __dp2a_hi(unsigned a, unsigned b, unsigned sum) { return __dp2a_lo(a, b >> 16, sum); }
LANEWISE_INLINE int __dp2a_hi(int a, int b, int sum) { return lanewise::dot<int16_t, int8_t>(a, b >> 16, sum); }

#define LANEWISE_BY_PARTS(name, Part, expression)                                         \
  inline unsigned name(unsigned first, unsigned second) {                                 \
    using P = Part;                                                                       \
    return lanewise::by_parts<P>(first, second, [](int a, int b) { return expression; }); \
  }
#define LANEWISE_SIMD(name, sign, expression)        \
  LANEWISE_BY_PARTS(name##2, sign short, expression) \
  LANEWISE_BY_PARTS(name##4, sign char, expression)
#define LANEWISE_SIMD_BOTH(name, expression) \
  LANEWISE_SIMD(name##s, signed, expression) \
  LANEWISE_SIMD(name##u, unsigned, expression)
#define LANEWISE_SIMD_ORDER(name, op)         \
  LANEWISE_SIMD_BOTH(__vcmp##name, -(a op b)) \
  LANEWISE_SIMD_BOTH(__vset##name, int(a op b))

LANEWISE_SIMD(__vadd, unsigned, a + b)
LANEWISE_SIMD(__vsub, unsigned, a - b)
LANEWISE_SIMD(__vaddss, signed, lanewise::saturated<P>(a + b))
LANEWISE_SIMD(__vaddus, unsigned, lanewise::saturated<P>(a + b))
LANEWISE_SIMD(__vsubss, signed, lanewise::saturated<P>(a - b))
LANEWISE_SIMD(__vsubus, unsigned, lanewise::saturated<P>(a - b))
LANEWISE_SIMD(__vavgu, unsigned, (a + b + 1) >> 1)
LANEWISE_SIMD(__vhaddu, unsigned, (a + b) >> 1)
LANEWISE_SIMD(__vcmpeq, unsigned, -(a == b))
LANEWISE_SIMD(__vcmpne, unsigned, -(a != b))
LANEWISE_SIMD(__vseteq, unsigned, int(a == b))
LANEWISE_SIMD(__vsetne, unsigned, int(a != b))
LANEWISE_SIMD_BOTH(__vmin, min(a, b))
LANEWISE_SIMD_BOTH(__vmax, max(a, b))
LANEWISE_SIMD_BOTH(__vabsdiff, max(a, b) - min(a, b))
LANEWISE_SIMD_ORDER(lt, <)
LANEWISE_SIMD_ORDER(le, <=)
LANEWISE_SIMD_ORDER(gt, >)
LANEWISE_SIMD_ORDER(ge, >=)
LANEWISE_SIMD(__vavgs, signed, (a + b + (a + b >= 0)) >> 1)

inline unsigned __vnegss2(unsigned a) { return __vsubss2(0, a); }
inline unsigned __vnegss4(unsigned a) { return __vsubss4(0, a); }
inline unsigned __vabsss2(unsigned a) { return __vmaxs2(a, __vnegss2(a)); }
inline unsigned __vabsss4(unsigned a) { return __vmaxs4(a, __vnegss4(a)); }
inline unsigned __vneg2(unsigned a) { return __vsub2(0, a); }
inline unsigned __vneg4(unsigned a) { return __vsub4(0, a); }
inline unsigned __vabs2(unsigned a) { return __vabsdiffs2(a, 0); }
inline unsigned __vabs4(unsigned a) { return __vabsdiffs4(a, 0); }
inline unsigned __vsadu2(unsigned a, unsigned b) {
  return lanewise::dot<uint16_t, uint8_t>(__vabsdiffu2(a, b), 0x0101, 0);
}
inline unsigned __vsads2(unsigned a, unsigned b) {
  return lanewise::dot<uint16_t, uint8_t>(__vabsdiffs2(a, b), 0x0101, 0);
}
inline unsigned __vsadu4(unsigned a, unsigned b) { return __dp4a(__vabsdiffu4(a, b), 0x01010101u, 0u); }
inline unsigned __vsads4(unsigned a, unsigned b) { return __dp4a(__vabsdiffs4(a, b), 0x01010101u, 0u); }
#endif
