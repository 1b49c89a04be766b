// Atomics. All scopes are the same here, and every one is sequentially consistent.
#pragma once
#include <lanewise/rewritten.h>

namespace lanewise {

// Replaces the value with `change(old)`, and returns the old one.
template <class T, class Change> LANEWISE_INLINE T update(T* address, Ordering ordering, Change change) {
  static_assert(sizeof(T) <= 8);
  before_atomic(address, sizeof(T), ordering);
  for (;;) {
    uint64_t old = atomic_load(address, sizeof(T));
    T changed = change(reinterpret<T>(old));
    if (atomic_replace(address, sizeof(T), old, reinterpret<uint64_t>(changed))) return reinterpret<T>(old);
  }
}

template <class T> LANEWISE_INLINE T compare_and_swap(T* address, T expected, T desired) {
  return update(address, Ordering::synchronizing, [=](T old) __attribute__((always_inline)) {
    return reinterpret<uint64_t>(old) == reinterpret<uint64_t>(expected) ? desired : old;
  });
}

template <class T> LANEWISE_INLINE T acquire(const volatile T* address) {
  return update(const_cast<T*>(address), Ordering::synchronizing, [](T old) { return old; });
}

}  // namespace lanewise

#define LANEWISE_ATOMIC_AS(name, ordering, expression)                                            \
  template <class T> LANEWISE_INLINE T name(T* address, lanewise::Like<T> value) {                \
    return lanewise::update(address, lanewise::Ordering::ordering,                                \
                            [=](T old) __attribute__((always_inline)) { return T(expression); }); \
  }

#define LANEWISE_ATOMIC(name, ordering, expression)      \
  LANEWISE_ATOMIC_AS(name, ordering, expression)         \
  LANEWISE_ATOMIC_AS(name##_block, ordering, expression) \
  LANEWISE_ATOMIC_AS(name##_system, ordering, expression)

LANEWISE_ATOMIC(atomicAdd, relaxed, old + value)
LANEWISE_ATOMIC(atomicSub, relaxed, old - value)
LANEWISE_ATOMIC(atomicMin, relaxed, value < old ? value : old)
LANEWISE_ATOMIC(atomicMax, relaxed, old < value ? value : old)
LANEWISE_ATOMIC(atomicAnd, relaxed, old& value)
LANEWISE_ATOMIC(atomicOr, relaxed, old | value)
LANEWISE_ATOMIC(atomicXor, relaxed, old ^ value)
LANEWISE_ATOMIC(atomicInc, relaxed, old >= value ? 0 : old + 1)
LANEWISE_ATOMIC(atomicDec, relaxed, old == 0 || old > value ? value : old - 1)
LANEWISE_ATOMIC(atomicExch, synchronizing, value)

#define LANEWISE_COMPARE_AND_SWAP(name)                                                                          \
  template <class T> LANEWISE_INLINE T name(T* address, lanewise::Like<T> expected, lanewise::Like<T> desired) { \
    return lanewise::compare_and_swap(address, expected, desired);                                               \
  }

LANEWISE_COMPARE_AND_SWAP(atomicCAS)
LANEWISE_COMPARE_AND_SWAP(atomicCAS_block)
LANEWISE_COMPARE_AND_SWAP(atomicCAS_system)

#ifdef LANEWISE_HIP
LANEWISE_ATOMIC_AS(unsafeAtomicAdd, relaxed, old + value)
LANEWISE_ATOMIC_AS(safeAtomicAdd, relaxed, old + value)
LANEWISE_ATOMIC_AS(atomicAddNoRet, relaxed, old + value)

#define __hip_atomic_load(address, order, scope) ::lanewise::acquire(address)
#define __hip_atomic_store(address, value, order, scope) ((void)atomicExch(address, value))
#define __hip_atomic_exchange(address, value, order, scope) atomicExch(address, value)
#define __hip_atomic_fetch_add(address, value, order, scope) (::lanewise::fence(), atomicAdd(address, value))
#define __hip_atomic_fetch_min(address, value, order, scope) (::lanewise::fence(), atomicMin(address, value))
#define __hip_atomic_fetch_max(address, value, order, scope) (::lanewise::fence(), atomicMax(address, value))
#define __hip_atomic_fetch_and(address, value, order, scope) (::lanewise::fence(), atomicAnd(address, value))
#define __hip_atomic_fetch_or(address, value, order, scope) (::lanewise::fence(), atomicOr(address, value))
#define __hip_atomic_fetch_xor(address, value, order, scope) (::lanewise::fence(), atomicXor(address, value))
#else
inline float2 atomicAdd(float2* at, float2 v) { return {atomicAdd(&at->x, v.x), atomicAdd(&at->y, v.y)}; }

inline float4 atomicAdd(float4* at, float4 v) {
  return {atomicAdd(&at->x, v.x), atomicAdd(&at->y, v.y), atomicAdd(&at->z, v.z), atomicAdd(&at->w, v.w)};
}
#endif
