// What the emulator's headers ask of its runtime. Nothing here depends on the dialect or on the chip.
#pragma once
#include <stddef.h>
#include <stdint.h>

// A finding is placed by its caller's address, so a wrapper must leave no frame of its own.
#define LANEWISE_INLINE inline __attribute__((always_inline))

namespace lanewise {

struct Index {
  unsigned x, y, z;
};

// Ends the run and names the missing feature. The emulator never goes on with a guess.
[[noreturn]] void lacks(const char* feature);
bool on_device();

// Buffers

enum class Element : uint8_t { opaque, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64 };

void declare_symbol(const char* name, const volatile void* address, size_t size, Element element);
void* allocate_shared(const char* name, size_t size);
void* dynamic_shared_base();
size_t dynamic_shared_size();
bool is_shared(const volatile void* address);
void* device_malloc(size_t size);
void device_free(void* address);
void* device_memcpy(void* to, const void* from, size_t size);
void* device_memset(void* to, int byte, size_t size);

// Launches

struct Parameter {
  size_t offset, size;
  bool is_pointer, is_const;
  Element element;
};

struct Kernel {
  const char* name;
  int instance;                 // From `declare_kernel`.
  const char* parameter_names;  // Separated by spaces.
  unsigned max_threads;         // From `__launch_bounds__`, or 0.
  void (*watched)(const void* arguments);
  void (*unwatched)(const void* arguments);
};

struct Shape {
  Index grid, block;
  size_t shared_bytes;
  void* stream;
  bool cooperative;
};

// Numbers an instance of a kernel. `type` is the mangled name of a class that is local to it, and so holds its
// namespaces, template arguments and parameters. It is null for a definition, which may have no instance.
int declare_kernel(const char* name, const char* type, const char* file, int line);
// Calling a kernel as a function only binds its arguments. The `launch` that follows runs it.
void bind(const Kernel& kernel, const Parameter* parameters, size_t count, const void* const* values);
int launch(const Shape& shape);
int launch_by_address(const void* kernel, const Shape& shape, void** values);
void reached_kernel_end();
[[noreturn]] void trap();

// Threads

unsigned thread_rank();
unsigned lane_id();
uint64_t virtual_clock();

struct BarrierVotes {
  unsigned ayes, voters;
};
BarrierVotes barrier(bool vote, const char* file, int line);
void partial_barrier(unsigned id, unsigned threads, bool wait);
void grid_barrier();
// Lets a block's threads read each other's locals. `shown_by` holds from the next barrier on.
void show(const void* local);
const void* shown_by(unsigned rank);

// Warps

enum class Op : uint8_t {
  sync,
  shuffle,
  shuffle_up,
  shuffle_down,
  shuffle_xor,
  ballot,
  any,
  all,
  match_any,
  match_all,
  reduce,
  active_mask,
  matrix,
  lockstep
};

// Who takes part in an operation.
struct Lanes {
  enum Rule : uint8_t {
    named,      // CUDA: wait for each lane in the mask that has not exited.
    converged,  // Whichever lanes came the same way through the program.
    asserted,   // HIP's `*_sync`: converged, and the mask must say so.
  };
  Rule rule;
  uint64_t mask;
};
constexpr Lanes converged_lanes{Lanes::converged, ~0ull};

// Each of these waits for the other lanes. A lane that takes no part reads as zero.
uint64_t meet(Op op, Lanes lanes);
uint64_t shuffle(Op op, Lanes lanes, uint64_t value, unsigned source);
uint64_t ballot(Op op, Lanes lanes, bool vote);
uint64_t match(Op op, Lanes lanes, uint64_t value);
uint64_t gather(Op op, Lanes lanes, uint64_t value, uint64_t* by_lane);
// The lanes that took part in this thread's latest operation.
uint64_t lanes_met();

// A thread's way through branches, loops and calls, which says what is converged.
void enter_scope();
void leave_scope();
void take_arm(unsigned arm);
void rejoin();
void lose_way();

// Atomics and fences

enum class Ordering : uint8_t { relaxed, synchronizing };
void before_atomic(const volatile void* address, size_t size, Ordering ordering);
uint64_t atomic_load(const volatile void* address, size_t size);
bool atomic_replace(volatile void* address, size_t size, uint64_t& expected, uint64_t desired);
void fence();
void yield();

}  // namespace lanewise
