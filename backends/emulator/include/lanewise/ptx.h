// What `porting/host/ptx.py` turns inline PTX into. The semantics are those of the PTX ISA manual.
#pragma once
#include <lanewise/builtins.h>
#include <lanewise/integers.h>
#include <lanewise/narrow_floats.h>

namespace lanewise::ptx {

using F16 = Narrow<HalfFormat>;
using BF16 = Narrow<BrainFormat>;
using F16x2 = NarrowPair<HalfFormat>;
using BF16x2 = NarrowPair<BrainFormat>;

// No thread waits between an `add.cc` and its `addc`, so one flag serves them all.
inline thread_local bool carry;

template <class T> LANEWISE_INLINE uint64_t bits(T value) {
  if constexpr (std::is_integral_v<T>) return value;
  else return reinterpret<uint64_t>(value);
}

template <class T> LANEWISE_INLINE T as(uint64_t raw) {
  if constexpr (std::is_integral_v<T>) return T(raw);
  else return reinterpret<T>(raw);
}

template <class T> LANEWISE_INLINE void put(T& target, uint64_t raw) { target = as<std::remove_volatile_t<T>>(raw); }

template <class T, int N> struct alignas(sizeof(T) * N) Vector {
  T parts[N];
};

template <class T> LANEWISE_INLINE T* in_global(uint64_t address) { return reinterpret_cast<T*>(address); }
template <class T> LANEWISE_INLINE T* in_shared(uint32_t offset) {
  return static_cast<T*>(__cvta_shared_to_generic(offset));
}

template <class T> constexpr unsigned width = 8 * sizeof(T);

template <class T> LANEWISE_INLINE T least(T a, T b) { return b < a || a != a ? b : a; }
template <class T> LANEWISE_INLINE T greatest(T a, T b) { return a < b || a != a ? b : a; }
template <class T> LANEWISE_INLINE T inverted(T a) { return std::is_same_v<T, bool> ? !a : ~a; }
template <class T> LANEWISE_INLINE T high_product(T a, T b) { return __uint128_t(a) * __uint128_t(b) >> width<T>; }
template <class T> LANEWISE_INLINE T shifted_left(T a, uint32_t n) { return n < width<T> ? a << n : 0; }
template <class T> LANEWISE_INLINE T shifted_right(T a, uint32_t n) { return n < width<T> ? a >> n : -(a < 0); }

LANEWISE_INLINE float fused(float a, float b, float c) { return fmaf(a, b, c); }
LANEWISE_INLINE double fused(double a, double b, double c) { return fma(a, b, c); }
template <class F> Narrow<F> fused(Narrow<F> a, Narrow<F> b, Narrow<F> c) {
  return fma(double(a), double(b), double(c));
}
template <class F> NarrowPair<F> fused(NarrowPair<F> a, NarrowPair<F> b, NarrowPair<F> c) {
  return {fused(a.x, b.x, c.x), fused(a.y, b.y, c.y)};
}

template <class T> LANEWISE_INLINE T with_carry(T a, T b, bool carry_in) {
  __uint128_t sum = __uint128_t(std::make_unsigned_t<T>(a)) + std::make_unsigned_t<T>(b) + carry_in;
  carry = sum >> width<T>;
  return sum;
}

inline uint32_t looked_up(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  uint32_t result = 0;
  for (int row = 0; row < 8; row++)
    if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

// A selector's top bit spreads the sign of its byte.
inline uint32_t permuted(uint32_t low, uint32_t high, uint32_t selectors) {
  uint32_t result = __byte_perm(low, high, selectors);
  for (int i = 0; i < 4; i++)
    if (selectors >> 4 * i & 8) result = result >> 8 * i & 0x80 ? result | 0xff << 8 * i : result & ~(0xff << 8 * i);
  return result;
}

template <class T> T extracted(T a, uint8_t position, uint8_t length) {
  if (!length) return 0;
  unsigned above = width<T> - min(unsigned(position + length), width<T>);
  return shifted_right(shifted_left(a, above), above + position);
}

template <class T> T inserted(T field, T into, uint8_t position, uint8_t length) {
  T mask = shifted_left(T(~shifted_left(T(~T(0)), length)), position);
  return (into & ~mask) | (shifted_left(field, position) & mask);
}

template <class T> int highest_bit(T a) { return 63 - __clzll(std::make_unsigned_t<T>(a < 0 ? ~a : a)); }

template <class To, class From> LANEWISE_INLINE To converted(From x, Rounding rounding) {
  if constexpr (std::is_integral_v<To> && std::is_integral_v<From>) return To(x);
  else if constexpr (std::is_integral_v<To>) return to_integer<To>(x, rounding);
  else if constexpr (std::is_floating_point_v<To>) return rounded<To>(rounding, [](From x) { return To(x); }, x);
  else return To::of(x, rounding);
}

LANEWISE_INLINE void copy_padded(char* to, const char* from, uint32_t size, uint32_t present) {
  if (present) device_memcpy(to, from, present);
  if (present < size) device_memset(to + present, 0, size - present);
}

constexpr Lanes whole_warp{Lanes::named, 0xffffffff};

// `ldmatrix`: eight lanes each give a row of one 8 x 8 matrix, and every lane gets two of its elements.
LANEWISE_INLINE uint32_t matrix_part(const uint16_t* own_row, int matrix, bool is_transposed) {
  uint64_t rows[64];
  gather(Op::matrix, whole_warp, uint64_t(own_row), rows);
  auto element = [&](int row, int column) __attribute__((always_inline)) -> uint32_t {
    return reinterpret_cast<const uint16_t*>(
        rows[8 * matrix + (is_transposed ? column : row)])[is_transposed ? row : column];
  };
  int row = lane_id() / 4, column = lane_id() % 4 * 2;
  uint32_t pair = element(row, column) | element(row, column + 1) << 16;
  meet(Op::matrix, whole_warp);
  return pair;
}

struct Fragments {
  uint32_t a[4], b[2], c[4];
};

// `mma.m16n8`: four neighbouring lanes hold a row of A and a column of B, in pairs of elements.
template <class Factor, class Sum, int Depth> Vector<uint32_t, 4> multiplied(Fragments own) {
  uint64_t by_lane[64];
  gather(Op::matrix, whole_warp, uint64_t(&own), by_lane);
  auto of = [&](int line, int k) { return reinterpret_cast<const Fragments*>(by_lane[line % 8 * 4 + k % 8 / 2]); };
  auto factor = [](uint32_t pair, int k) { return double(as<Factor>(pair >> k % 2 * 16)); };
  Sum sums[4];
  __builtin_memcpy((void*)sums, own.c, sizeof sums);
  for (int i = 0; i < 4; i++) {
    int row = lane_id() / 4 + i / 2 * 8, column = lane_id() % 4 * 2 + i % 2;
    double sum = sums[i];
    for (int k = 0; k < Depth; k++)
      sum += factor(of(row, k)->a[row / 8 + k / 8 * 2], k) * factor(of(column, k)->b[k / 8], k);
    sums[i] = sum;
  }
  meet(Op::matrix, whole_warp);
  return reinterpret<Vector<uint32_t, 4>>(sums);
}

}  // namespace lanewise::ptx
