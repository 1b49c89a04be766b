// Finds two accesses to one word, at least one a write, that nothing orders.
//
// A barrier orders a block's accesses, and a warp operation those of its lanes. A lock, or a fence followed by an
// atomic, is taken to order all that came before it, which can hide a race but never invents one.
#pragma once
#include <atomic>
#include <cstdint>
#include <vector>

#include "report.h"

namespace lanewise {

class Block;

enum class Space : uint8_t { shared, global };

struct Access {
  const volatile char* address;
  size_t size;
  bool is_write;
  bool is_atomic;  // Or volatile.
  Pc pc;
  bool is_update = false;  // The read or the write of an atomic operation.
};

struct Visit {
  uint32_t time;  // Zero for none.
  Pc pc;
  uint16_t rank;
  uint8_t bytes;
  bool is_atomic;
};

// The first reader is kept beside the last, because the last is often the thread that goes on to write.
struct History {
  Visit write, first_read, last_read;
};

class Races {
 public:
  void start_block() { pass_barrier(), block_start_ = now_; }
  void pass_barrier() { barrier_time_ = ++now_; }
  void pass_warp_operation(unsigned warp, uint64_t lanes);
  // Everything so far, in every block, is ordered before all that follows.
  static void order_everything() { ordered_until_ = ++now_; }

  void visit_shared(Block& block, History& history, const Access& access, const volatile char* word, uint8_t bytes);
  void visit_global(Block& block, const Access& access, const volatile char* word, uint8_t bytes);

  // A write races only if it changes the value, which is known once the thread has made it.
  void settle(Block& block) {
    if (!suspects_.empty()) judge_suspects(block);
  }

 private:
  struct Meeting {
    uint64_t lanes;
    uint32_t time;
  };
  struct Suspect {
    Space space;
    const volatile char* word;
    uint8_t bytes;
    char before[4];
    Pc pc;
    Visit earlier;
    bool earlier_wrote;
  };

  bool is_ordered(const Block& block, const Visit& earlier) const;
  void visit(Block& block, Space space, History& history, const Access& access, const volatile char* word,
             uint8_t bytes);
  void judge_suspects(Block& block);
  void tell(Block& block, Space space, Pc pc, bool is_write, const Visit& earlier, bool earlier_wrote) const;

  // Only one block at a time is watched. The others tick a clock that nobody reads.
  static inline std::atomic<uint32_t> now_{1};
  static inline std::atomic<uint32_t> ordered_until_{1};
  uint32_t block_start_ = 0, barrier_time_ = 0;
  std::vector<Meeting> meetings_[32];  // For each warp, the latest of each set of lanes.
  std::vector<Suspect> suspects_;
};

}  // namespace lanewise
