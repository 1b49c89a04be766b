// Stacks for a block's threads, and the switch between them.
#pragma once
#include <cstddef>
#include <cstdint>

// Saves the caller as `*save`, and resumes `load`.
extern "C" void lanewise_switch(void** save, void* load);

namespace lanewise {

constexpr unsigned max_block_threads = 1024;

// Address space that takes memory only where it is touched.
void* reserve(size_t size);
// Makes whole pages read as zero again, and gives their memory back.
void discard(void* pages, size_t size);

class Fibers {
 public:
  explicit Fibers(void (*main)());

  // An idle fiber, or else a new one that starts in `main`.
  void* take() { return idle_count_ ? idle_[--idle_count_] : create(); }
  // Where a fiber that has nothing left to do saves itself.
  void** idle_slot() { return &idle_[idle_count_++]; }
  void abandon_all() { idle_count_ = created_ = 0; }
  bool holds(const volatile void* address) const { return uintptr_t(address) - uintptr_t(stacks_) < total_bytes; }

 private:
  // CUDA allows a thread 512 KB of locals. An odd number of pages spreads the stacks over the TLB's sets.
  static constexpr size_t stack_bytes = 656 << 10, guard_bytes = 16 << 10;
  static constexpr size_t total_bytes = stack_bytes * max_block_threads;

  void* create();

  void (*main_)();
  char* stacks_;
  unsigned created_ = 0, guarded_ = 0, idle_count_ = 0;
  void* idle_[max_block_threads];
};

}  // namespace lanewise
