// Programs are compiled with -fsanitize=thread, but linked with these hooks in place of that sanitizer's library.
#include <cstring>

#include "accesses.h"
#include "grid.h"
#include "memory.h"
#include "settings.h"
#include "status.h"
#include "waiting.h"

#define LANEWISE_CALLER __builtin_return_address(0)

namespace lanewise {

__attribute__((noinline)) static void check(const volatile void* address, size_t size, bool is_write, bool is_atomic,
                                            const void* caller, bool is_update = false) {
  check_access(*watched,
               {static_cast<const volatile char*>(address), size, is_write, is_atomic, pc_of(caller), is_update});
}

__attribute__((cold)) static void refuse_misaligned(const volatile void* address, size_t size, const void* caller) {
  if (watched->fibers.holds(address)) return;
  report("misaligned-address", Severity::error,
         format("%s accesses %zu bytes at an address that is %zu past a multiple of that. Align it, or use a narrower "
                "type.",
                watched->describe_thread().c_str(), size, size_t(uintptr_t(address) % size)),
         pc_of(caller));
  watched->abandon(status::misaligned_address);
}

inline void on_access(const volatile void* address, size_t size, bool is_write, const void* caller) {
  if (watched && size) check(address, size, is_write, false, caller);
}

// Compilers call the 16-byte hooks for types that are aligned to 8, too.
inline void on_aligned_access(const volatile void* address, size_t size, bool is_write, const void* caller) {
  if (!watched) return;
  if (uintptr_t(address) % std::min<size_t>(size, 8)) refuse_misaligned(address, size, caller);
  check(address, size, is_write, false, caller);
}

// What was written before a fence is handed over by the next atomic or volatile write.
static void publish(Block& block) {
  if (std::exchange(block.has_fenced, false)) Races::order_everything();
}

// Warp-synchronous code counts on converged lanes making each volatile access together.
static void on_volatile(const volatile void* address, size_t size, bool is_write, const void* caller) {
  if (!running || running->fibers.holds(address)) return;
  Block& block = *running;
  block.grid->uses_volatile = true;
  if (!is_write) block.poll(address);
  block.meet(Op::lockstep, converged_lanes, 0);
  if (is_write) publish(block), block.grid->note_progress();
  if (watched) check(address, size, is_write, true, caller);
}

void fence() {
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  if (running) running->has_fenced = true;
}

void before_atomic(const volatile void* address, size_t size, Ordering ordering) {
  if (!running) return;
  Block& block = *running;
  if (!block.shared.holds(address) && !block.grid->uses_atomics) block.grid->uses_atomics = true;
  if (!watched) return;
  if (uintptr_t(address) % size) refuse_misaligned(address, size, LANEWISE_CALLER);
  if (ordering == Ordering::synchronizing) Races::order_everything();
  else check(address, size, false, true, LANEWISE_CALLER, true);
  publish(block);
  check(address, size, true, true, LANEWISE_CALLER, true);
}

template <class Apply> inline auto with_word(const volatile void* address, size_t size, Apply apply) {
  void* plain = const_cast<void*>(address);
  if (size == 1) return apply(static_cast<uint8_t*>(plain));
  if (size == 2) return apply(static_cast<uint16_t*>(plain));
  return size == 4 ? apply(static_cast<uint32_t*>(plain)) : apply(static_cast<uint64_t*>(plain));
}

uint64_t atomic_load(const volatile void* address, size_t size) {
  return with_word(address, size, [](auto* word) -> uint64_t { return __atomic_load_n(word, __ATOMIC_ACQUIRE); });
}

bool atomic_replace(volatile void* address, size_t size, uint64_t& expected, uint64_t desired) {
  // No other host thread can reach a block's shared memory.
  bool is_private = running && running->shared.holds(address);
  bool replaced = with_word(address, size, [&](auto* word) {
    std::remove_pointer_t<decltype(word)> seen = expected;
    if (is_private && *word == seen) return *word = desired, true;
    bool done = __atomic_compare_exchange_n(word, &seen, desired, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    expected = seen;
    return done;
  });
  // An atomic that changes nothing may be one turn of a wait.
  if (running && replaced) expected == desired ? running->poll(address) : running->grid->note_progress();
  return replaced;
}

void* device_memcpy(void* to, const void* from, size_t size) {
  on_access(from, size, false, LANEWISE_CALLER);
  on_access(to, size, true, LANEWISE_CALLER);
  return memmove(to, from, size);
}

void* device_memset(void* to, int byte, size_t size) {
  on_access(to, size, true, LANEWISE_CALLER);
  return memset(to, byte, size);
}

}  // namespace lanewise

#define LANEWISE_HOOKS(verb, is_write, n)                                                               \
  void __tsan_##verb##n(void* at) { lanewise::on_aligned_access(at, n, is_write, LANEWISE_CALLER); }    \
  void __tsan_unaligned_##verb##n(void* at) { lanewise::on_access(at, n, is_write, LANEWISE_CALLER); }  \
  void __tsan_volatile_##verb##n(void* at) { lanewise::on_volatile(at, n, is_write, LANEWISE_CALLER); } \
  void __tsan_unaligned_volatile_##verb##n(void* at) { lanewise::on_volatile(at, n, is_write, LANEWISE_CALLER); }

#define LANEWISE_ACCESS_HOOKS(n) LANEWISE_HOOKS(read, false, n) LANEWISE_HOOKS(write, true, n)

// The compiler also turns the host's own atomics into calls.
#define LANEWISE_ATOMIC_HOOK(bits, name, builtin)                                              \
  uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t* at, uint##bits##_t value, int) { \
    return builtin(at, value, __ATOMIC_SEQ_CST);                                               \
  }

#define LANEWISE_ATOMIC_HOOKS(bits, T)                                                                     \
  LANEWISE_ATOMIC_HOOK(bits, exchange, __atomic_exchange_n)                                                \
  LANEWISE_ATOMIC_HOOK(bits, fetch_add, __atomic_fetch_add)                                                \
  LANEWISE_ATOMIC_HOOK(bits, fetch_sub, __atomic_fetch_sub)                                                \
  LANEWISE_ATOMIC_HOOK(bits, fetch_and, __atomic_fetch_and)                                                \
  LANEWISE_ATOMIC_HOOK(bits, fetch_or, __atomic_fetch_or)                                                  \
  LANEWISE_ATOMIC_HOOK(bits, fetch_xor, __atomic_fetch_xor)                                                \
  LANEWISE_ATOMIC_HOOK(bits, fetch_nand, __atomic_fetch_nand)                                              \
  T __tsan_atomic##bits##_load(T* at, int) { return __atomic_load_n(at, __ATOMIC_SEQ_CST); }               \
  void __tsan_atomic##bits##_store(T* at, T value, int) { __atomic_store_n(at, value, __ATOMIC_SEQ_CST); } \
  int __tsan_atomic##bits##_compare_exchange_strong(T* at, T* expected, T value, int, int) {               \
    return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);    \
  }                                                                                                        \
  int __tsan_atomic##bits##_compare_exchange_weak(T* at, T* expected, T value, int, int) {                 \
    return __tsan_atomic##bits##_compare_exchange_strong(at, expected, value, 0, 0);                       \
  }                                                                                                        \
  T __tsan_atomic##bits##_compare_exchange_val(T* at, T expected, T value, int, int) {                     \
    return __sync_val_compare_and_swap(at, expected, value);                                               \
  }

extern "C" {

LANEWISE_ACCESS_HOOKS(1)
LANEWISE_ACCESS_HOOKS(2)
LANEWISE_ACCESS_HOOKS(4)
LANEWISE_ACCESS_HOOKS(8)
LANEWISE_ACCESS_HOOKS(16)
LANEWISE_ATOMIC_HOOKS(8, uint8_t)
LANEWISE_ATOMIC_HOOKS(16, uint16_t)
LANEWISE_ATOMIC_HOOKS(32, uint32_t)
LANEWISE_ATOMIC_HOOKS(64, uint64_t)

void __tsan_read_range(void* at, size_t size) { lanewise::on_access(at, size, false, LANEWISE_CALLER); }
void __tsan_write_range(void* at, size_t size) { lanewise::on_access(at, size, true, LANEWISE_CALLER); }

void* __tsan_memmove(void* to, const void* from, size_t size) {
  lanewise::on_access(from, size, false, LANEWISE_CALLER);
  lanewise::on_access(to, size, true, LANEWISE_CALLER);
  return memmove(to, from, size);
}

void* __tsan_memcpy(void* to, const void* from, size_t size) {
  lanewise::on_access(from, size, false, LANEWISE_CALLER);
  lanewise::on_access(to, size, true, LANEWISE_CALLER);
  return memmove(to, from, size);
}

void* __tsan_memset(void* to, int byte, size_t size) {
  lanewise::on_access(to, size, true, LANEWISE_CALLER);
  return memset(to, byte, size);
}

void __tsan_atomic_thread_fence(int) { lanewise::fence(); }
void __tsan_atomic_signal_fence(int) {}
void __tsan_vptr_update(void*, void*) {}
void __tsan_vptr_read(void*) {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}
void __tsan_init() {}
}
