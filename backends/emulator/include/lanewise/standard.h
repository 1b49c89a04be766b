// libcu++: the host's standard library under its names, with atomics, barriers and asynchronous copies.
#pragma once
#include <lanewise/groups.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace cuda {

namespace std {
using namespace ::std;
}

enum thread_scope { thread_scope_system, thread_scope_device, thread_scope_block, thread_scope_thread };
using ::std::memory_order, ::std::memory_order_relaxed, ::std::memory_order_acquire, ::std::memory_order_release,
    ::std::memory_order_acq_rel, ::std::memory_order_seq_cst;

template <class = void> struct maximum {
  template <class T> T operator()(const T& a, const T& b) const { return a < b ? b : a; }
};

template <class = void> struct minimum {
  template <class T> T operator()(const T& a, const T& b) const { return b < a ? b : a; }
};

#define LANEWISE_FETCH(name, function)                                                 \
  LANEWISE_INLINE T name(T operand, memory_order order = memory_order_seq_cst) const { \
    if (order != memory_order_relaxed) lanewise::fence();                              \
    return function(address(), operand);                                               \
  }

// `Held` is the value itself, or a reference to it.
template <class T, class Held> struct Atomic {
  Held held;

  LANEWISE_INLINE T* address() const { return const_cast<T*>(&held); }
  LANEWISE_INLINE T load(memory_order = memory_order_seq_cst) const { return lanewise::acquire(address()); }
  LANEWISE_INLINE void store(T value, memory_order = memory_order_seq_cst) const { atomicExch(address(), value); }
  LANEWISE_FETCH(exchange, atomicExch)
  LANEWISE_FETCH(fetch_add, atomicAdd)
  LANEWISE_FETCH(fetch_sub, atomicSub)
  LANEWISE_FETCH(fetch_min, atomicMin)
  LANEWISE_FETCH(fetch_max, atomicMax)
  LANEWISE_FETCH(fetch_and, atomicAnd)
  LANEWISE_FETCH(fetch_or, atomicOr)
  LANEWISE_FETCH(fetch_xor, atomicXor)

  template <class... Orders> LANEWISE_INLINE bool compare_exchange_strong(T& expected, T desired, Orders...) const {
    T hoped = ::std::exchange(expected, atomicCAS(address(), expected, desired));
    return lanewise::reinterpret<uint64_t>(hoped) == lanewise::reinterpret<uint64_t>(expected);
  }
  template <class... Orders> LANEWISE_INLINE bool compare_exchange_weak(T& expected, T desired, Orders...) const {
    return compare_exchange_strong(expected, desired);
  }

  LANEWISE_INLINE operator T() const { return load(); }
  LANEWISE_INLINE T operator=(T value) const { return store(value), value; }
  LANEWISE_INLINE T operator+=(T operand) const { return fetch_add(operand) + operand; }
  LANEWISE_INLINE T operator-=(T operand) const { return fetch_sub(operand) - operand; }
  LANEWISE_INLINE T operator++() const { return *this += 1; }
  LANEWISE_INLINE T operator--() const { return *this -= 1; }
  LANEWISE_INLINE T operator++(int) const { return fetch_add(1); }
  LANEWISE_INLINE T operator--(int) const { return fetch_sub(1); }
};

template <class T, thread_scope = thread_scope_system> struct atomic : Atomic<T, T> {
  static constexpr lanewise::Element lanewise_element = lanewise::element_of<T>;
  atomic() = default;
  constexpr atomic(T value) : Atomic<T, T>{value} {}
  using Atomic<T, T>::operator=;
};

template <class T, thread_scope = thread_scope_system> struct atomic_ref : Atomic<T, T&> {
  explicit atomic_ref(T& value) : Atomic<T, T&>{value} {}
  using Atomic<T, T&>::operator=;
};

inline void atomic_thread_fence(memory_order, thread_scope = thread_scope_system) { lanewise::fence(); }

template <thread_scope> class barrier {
 public:
  using arrival_token = unsigned;

  barrier() = default;
  explicit barrier(ptrdiff_t expected) : expected_(expected), arrivals_(0) {}
  friend void init(barrier* fresh, ptrdiff_t expected) { *fresh = barrier(expected); }

  // The token is the number of the phase.
  arrival_token arrive(ptrdiff_t count = 1) {
    lanewise::fence();
    return atomicAdd(&arrivals_, count) / expected_;
  }
  void wait(arrival_token&& phase) const {
    while (lanewise::acquire(&arrivals_) / expected_ == phase) lanewise::yield();
  }
  void arrive_and_wait() { wait(arrive()); }

 private:
  unsigned expected_, arrivals_;
};

template <size_t> using aligned_size_t = size_t;

template <thread_scope, uint8_t Stages> struct pipeline_shared_state {};

// Waiting for a stage, and giving it back, each synchronize the threads that share the pipeline.
template <thread_scope Scope> struct pipeline {
  cooperative_groups::thread_group group = cooperative_groups::this_thread();

  void producer_acquire() {}
  void producer_commit() {}
  LANEWISE_INLINE void consumer_wait(LANEWISE_CALL_SITE) { group.sync(file, line); }
  LANEWISE_INLINE void consumer_release(LANEWISE_CALL_SITE) { group.sync(file, line); }
};

inline pipeline<thread_scope_thread> make_pipeline() { return {}; }
template <uint8_t Pending> void pipeline_consumer_wait_prior(pipeline<thread_scope_thread>&) {}

template <thread_scope Scope, uint8_t Stages>
pipeline<Scope> make_pipeline(const cooperative_groups::thread_group& group, pipeline_shared_state<Scope, Stages>*) {
  return {group};
}

template <thread_scope Scope, uint8_t Stages, class Roles>
pipeline<Scope> make_pipeline(const cooperative_groups::thread_group&, pipeline_shared_state<Scope, Stages>*, Roles) {
  lanewise::lacks("pipelines whose producers are not their consumers");
}

// Copies are made at once, so neither a barrier nor a pipeline has more to wait for.
template <class Completion> LANEWISE_INLINE void memcpy_async(void* to, const void* from, size_t size, Completion&) {
  lanewise::device_memcpy(to, from, size);
}

template <class Completion>
LANEWISE_INLINE void memcpy_async(const cooperative_groups::thread_group& group, void* to, const void* from,
                                  size_t size, Completion&) {
  cooperative_groups::memcpy_async(group, to, from, size);
}

}  // namespace cuda

LANEWISE_INLINE void __pipeline_memcpy_async(void* to, const void* from, size_t size, size_t zeros = 0) {
  lanewise::ptx::copy_padded(static_cast<char*>(to), static_cast<const char*>(from), size, size - zeros);
}
LANEWISE_INLINE void __pipeline_commit() {}
LANEWISE_INLINE void __pipeline_wait_prior(size_t) {}
