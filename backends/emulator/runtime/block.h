// Runs a block on one host thread. Each GPU thread is a fiber, which runs until it must wait for another.
#pragma once
#include <lanewise/core.h>

#include <string>
#include <utility>

#include "fibers.h"
#include "races.h"
#include "shared.h"
#include "way.h"

namespace lanewise {

class Grid;

// What the scheduler found wrong. The thread reports it when it resumes, since only its own stack knows the line.
enum class Complaint : uint8_t {
  none,
  other_barrier,
  skipped_barrier,
  absent_lanes,
  exited_lanes,
  own_lane_left_out,
  wrong_mask,
  deadlock
};

struct Thread {
  void* context;  // Null until it first waits.
  Index index;
  uint16_t rank;
  uint8_t lane;
  Complaint complaint;

  Op op;
  Lanes::Rule rule;
  uint64_t mask, offer, met, votes;

  const char* barrier_file;
  int barrier_line;
  unsigned polls;
  const volatile void* polled[2];
  const void* shown;
  uint64_t clock;
  Way way;
};

// Each live lane is running, at the barrier, or in one of the other sets.
struct Warp {
  uint64_t live, ready, named, converged, spinning;
  uint64_t all, ended;  // Those that the block has, and those that left by the kernel's closing brace.
  uint64_t values[64];  // What the lanes offered. It holds until they have all run again.
  Thread* threads;
};

enum class Watch : uint8_t {
  nothing,    // The kernel's copy with no hooks runs.
  volatiles,  // Only what keeps lanes in step.
  everything,
};

class Block {
 public:
  static Block& of_this_host_thread();

  void run(Grid& grid, uint64_t number, Watch watch);
  // Drops every thread where it stands, as a fault does on a GPU.
  [[noreturn]] void abandon(int error);

  void meet(Op op, Lanes lanes, uint64_t offer);
  BarrierVotes barrier(bool vote, const char* file, int line);
  void partial_barrier(unsigned id, unsigned threads, bool wait);
  // Lets all others run, because this thread waits for one of them.
  void spin();
  void poll(const volatile void* address);

  void complain();

  Warp& warp() { return *warp_; }
  unsigned warp_number() const { return current_warp_; }
  Thread& thread_at(unsigned rank) { return threads_[rank]; }
  std::string describe(unsigned rank) const;
  std::string describe_thread() const { return describe(thread->rank); }

  Thread* thread = nullptr;
  Grid* grid = nullptr;
  uint64_t number = 0;
  unsigned lanes;
  Watch watch = Watch::nothing;
  bool has_fenced = false;
  Thread* reached_end = nullptr;  // One that left by the kernel's closing brace, not by `return`.
  Fibers fibers;
  SharedMemory shared;
  Races races;

 private:
  Block();
  static void fiber_main();
  void prepare();
  void enter(Thread& next);
  void park();
  void finish();
  Thread* choose_next();
  Thread* choose_from_others();
  Thread* take_ready(Warp& warp);
  bool start_round();
  void release_barrier();

  // In warps.cpp.
  bool release_lanes(Warp& warp);
  bool release_named(Warp& warp, bool by_force);
  bool release_converged(Warp& warp);
  void release(Warp& warp, uint64_t group);

  struct PartialBarrier {
    unsigned arrived, generation;
  };

  void (*entry_)(const void*) = nullptr;
  void* home_ = nullptr;
  Warp* warp_ = nullptr;
  Index prepared_for_{};
  unsigned size_ = 0, live_ = 0, warp_count_ = 0, current_warp_ = 0;
  bool is_reversed_, is_stuck_ = false;
  Thread *first_at_barrier_ = nullptr, *at_other_barrier_ = nullptr;
  BarrierVotes voting_{}, voted_{};
  PartialBarrier partial_barriers_[48];
  Warp warps_[max_block_threads / 32];
  Thread threads_[max_block_threads];
};

// Null in host code.
inline thread_local Block* running = nullptr;
// The same, but only while its accesses are checked.
inline thread_local Block* watched = nullptr;

Block& running_block();
const char* running_kernel_name();

inline unsigned lowest_lane(uint64_t lanes) { return __builtin_ctzll(lanes); }
inline uint64_t lane_bit(unsigned lane) { return 1ull << lane; }
inline uint64_t lowest_bits(unsigned count) { return count >= 64 ? ~0ull : lane_bit(count) - 1; }

template <class Visit> inline void for_each_lane(uint64_t lanes, Visit visit) {
  for (; lanes; lanes &= lanes - 1) visit(lowest_lane(lanes));
}

}  // namespace lanewise
