// Indices, barriers, fences, clocks and cache hints.
#pragma once
#include <lanewise/vectors.h>

extern __thread const uint3 threadIdx, blockIdx;
extern __thread const dim3 blockDim, gridDim;
constexpr int warpSize = LANEWISE_LANES;

#define LANEWISE_CALL_SITE const char *file = __builtin_FILE(), int line = __builtin_LINE()

LANEWISE_INLINE void __syncthreads(LANEWISE_CALL_SITE) { lanewise::barrier(false, file, line); }
LANEWISE_INLINE int __syncthreads_count(int vote, LANEWISE_CALL_SITE) {
  return lanewise::barrier(vote, file, line).ayes;
}
LANEWISE_INLINE int __syncthreads_or(int vote, LANEWISE_CALL_SITE) { return __syncthreads_count(vote, file, line) > 0; }
LANEWISE_INLINE int __syncthreads_and(int vote, LANEWISE_CALL_SITE) { return !__syncthreads_or(!vote, file, line); }

LANEWISE_INLINE void __threadfence() { lanewise::fence(); }
LANEWISE_INLINE void __threadfence_block() { lanewise::fence(); }
LANEWISE_INLINE void __threadfence_system() { lanewise::fence(); }
LANEWISE_INLINE void __nanosleep(unsigned) { lanewise::yield(); }
LANEWISE_INLINE void __trap() { lanewise::trap(); }
LANEWISE_INLINE void __brkpt() { lanewise::trap(); }
LANEWISE_INLINE long long clock64() { return lanewise::virtual_clock(); }

#ifndef __clang__
#define __builtin_assume(condition) ((void)0)
#define __builtin_nontemporal_load(address) (*(address))
#define __builtin_nontemporal_store(value, address) ((void)(*(address) = (value)))
#endif

namespace lanewise {
LANEWISE_INLINE clock_t device_clock() { return on_device() ? virtual_clock() : clock(); }

// Shared addresses are 32-bit offsets from a point below every shared variable.
LANEWISE_INLINE char* shared_window() { return static_cast<char*>(dynamic_shared_base()) - 1024; }
}  // namespace lanewise

LANEWISE_INLINE unsigned __isShared(const void* address) { return lanewise::is_shared(address); }
LANEWISE_INLINE size_t __cvta_generic_to_shared(const void* address) {
  return (char*)address - lanewise::shared_window();
}
LANEWISE_INLINE void* __cvta_shared_to_generic(size_t offset) { return lanewise::shared_window() + offset; }
LANEWISE_INLINE size_t __cvta_generic_to_global(const void* address) { return size_t(address); }

#define LANEWISE_LOAD(name) \
  template <class T> LANEWISE_INLINE T name(const T* address) { return *address; }
#define LANEWISE_STORE(name) \
  template <class T> LANEWISE_INLINE void name(T* address, lanewise::Like<T> value) { *address = value; }

LANEWISE_LOAD(__ldg)
LANEWISE_LOAD(__ldca)
LANEWISE_LOAD(__ldcg)
LANEWISE_LOAD(__ldcs)
LANEWISE_LOAD(__ldlu)
LANEWISE_LOAD(__ldcv)
LANEWISE_STORE(__stwb)
LANEWISE_STORE(__stcg)
LANEWISE_STORE(__stcs)
LANEWISE_STORE(__stwt)

namespace lanewise {

// A value of any size crosses lanes eight bytes at a time.
template <class T> LANEWISE_INLINE T shuffled(Op op, Lanes lanes, T value, unsigned source) {
  uint64_t words[(sizeof(T) + 7) / 8] = {};
  __builtin_memcpy(words, (const void*)&value, sizeof(T));
  for (uint64_t& word : words) word = shuffle(op, lanes, word, source);
  __builtin_memcpy((void*)&value, words, sizeof(T));
  return value;
}

// The vendors' shuffles are overloads for `int` and wider, so a narrower integer or an enumeration is promoted.
template <class T, class = void> struct Promoted {
  using type = T;
};
template <class T> struct Promoted<T, std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>>> {
  using type = decltype(+T());
};
template <class T> using Shuffled = typename Promoted<T>::type;

// Folds the values of all lanes that take part, from the lowest lane up.
template <class T, class Combine> T reduced(Lanes lanes, T value, Combine combine) {
  static_assert(sizeof(T) <= 8);
  uint64_t by_lane[64], met = gather(Op::reduce, lanes, reinterpret<uint64_t>(value), by_lane);
  T total = reinterpret<T>(by_lane[__builtin_ctzll(met)]);
  while (met &= met - 1) total = combine(total, reinterpret<T>(by_lane[__builtin_ctzll(met)]));
  return total;
}

}  // namespace lanewise

#define LANEWISE_REDUCTION(name, Mask, lanes, expression)                                      \
  template <class T> LANEWISE_INLINE lanewise::Shuffled<T> name(Mask mask, T value) {          \
    using V = lanewise::Shuffled<T>;                                                           \
    return lanewise::reduced<V>(lanes(mask), value, [](V a, V b) -> V { return expression; }); \
  }

#define LANEWISE_REDUCTIONS(Mask, lanes)                            \
  LANEWISE_REDUCTION(__reduce_add_sync, Mask, lanes, a + b)         \
  LANEWISE_REDUCTION(__reduce_min_sync, Mask, lanes, b < a ? b : a) \
  LANEWISE_REDUCTION(__reduce_max_sync, Mask, lanes, a < b ? b : a) \
  LANEWISE_REDUCTION(__reduce_and_sync, Mask, lanes, a& b)          \
  LANEWISE_REDUCTION(__reduce_or_sync, Mask, lanes, a | b)          \
  LANEWISE_REDUCTION(__reduce_xor_sync, Mask, lanes, a ^ b)
