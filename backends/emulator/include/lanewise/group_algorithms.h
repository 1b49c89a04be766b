// Reductions, scans and copies over CUDA's cooperative groups.
#pragma once
#include <lanewise/groups.h>

namespace cooperative_groups {

#define LANEWISE_FUNCTOR(name, expression)                              \
  template <class T> struct name {                                      \
    LANEWISE_INLINE T operator()(T a, T b) const { return expression; } \
  };

LANEWISE_FUNCTOR(plus, a + b)
LANEWISE_FUNCTOR(less, b < a ? b : a)
LANEWISE_FUNCTOR(greater, a < b ? b : a)
LANEWISE_FUNCTOR(bit_and, a& b)
LANEWISE_FUNCTOR(bit_or, a | b)
LANEWISE_FUNCTOR(bit_xor, a ^ b)

namespace details {

// Folds the values of the first `count` threads of a tile that spans warps.
template <class T, class Combine> T fold_warps(const thread_group& tile, T value, unsigned count, Combine combine) {
  unsigned first = lanewise::thread_rank() - tile.thread_rank();
  lanewise::show(&value);
  tile.sync();
  T total = count ? *static_cast<const T*>(lanewise::shown_by(first)) : T{};
  for (unsigned rank = 1; rank < count; rank++)
    total = combine(total, *static_cast<const T*>(lanewise::shown_by(first + rank)));
  tile.sync();
  return total;
}

}  // namespace details

template <class T, class Combine = plus<T>>
T inclusive_scan(const coalesced_group& group, T value, Combine combine = {}) {
  if (group.kind() == thread_group::Kind::warps)
    return details::fold_warps(group, value, group.thread_rank() + 1, combine);
  for (unsigned step = 1; step < group.size(); step *= 2) {
    T below = group.shfl_up(value, step);
    if (group.thread_rank() >= step) value = combine(below, value);
  }
  return value;
}

template <class T, class Combine = plus<T>>
T exclusive_scan(const coalesced_group& group, T value, Combine combine = {}) {
  if (group.kind() == thread_group::Kind::warps) return details::fold_warps(group, value, group.thread_rank(), combine);
  T below = group.shfl_up(inclusive_scan(group, value, combine), 1);
  return group.thread_rank() ? below : T{};
}

template <class T, class Combine> T reduce(const coalesced_group& group, T value, Combine combine) {
  unsigned size = group.size();
  if (group.kind() == thread_group::Kind::warps) return details::fold_warps(group, value, size, combine);
  if (size & (size - 1)) return group.shfl(inclusive_scan(group, value, combine), size - 1);
  for (unsigned step = size / 2; step; step /= 2) value = combine(value, group.shfl_xor(value, step));
  return value;
}

template <class Function, class... A> void invoke_one(const thread_group& group, Function&& function, A&&... values) {
  if (group.thread_rank() == 0) function(values...);
}

// The copy is made at once, shared among the group's threads, so it still takes `wait` to make it safe to read.
LANEWISE_INLINE void memcpy_async(const thread_group& group, void* to, const void* from, size_t size) {
  for (size_t at = 4 * group.thread_rank(); at < size; at += 4 * group.size())
    lanewise::device_memcpy((char*)to + at, (const char*)from + at, min(size - at, size_t(4)));
}

template <class T>
void memcpy_async(const thread_group& group, T* to, size_t to_count, const T* from, size_t from_count) {
  memcpy_async(group, to, from, min(to_count, from_count) * sizeof(T));
}

LANEWISE_INLINE void wait(const thread_group& group, LANEWISE_CALL_SITE) { group.sync(file, line); }
template <unsigned Stages> LANEWISE_INLINE void wait_prior(const thread_group& group, LANEWISE_CALL_SITE) {
  group.sync(file, line);
}

}  // namespace cooperative_groups
