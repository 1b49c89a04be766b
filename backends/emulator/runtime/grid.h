// Runs a launch's blocks.
//
// They start one at a time and watched. A launch that outlasts its time for that goes on unwatched, on every core, with
// spot checks. A block that waits for a later one keeps its host thread and starts another; they then take turns.
#pragma once
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "block.h"
#include "launch.h"
#include "settings.h"

namespace lanewise {

struct Pace {
  double watch_seconds;
  double sample_after_seconds = 0;  // Run only a sample if the whole would take longer. Zero for never.
  Sample sample;
};

class Grid {
 public:
  Grid(const Launch& launch, Pace pace);
  void run();

  // Lets other blocks run. False when nothing has happened anywhere for so long that nothing will.
  bool stall();
  void note_progress() {
    if (!has_progressed_.load(std::memory_order_relaxed)) has_progressed_ = true;
  }
  bool has_progressed() const { return has_progressed_; }
  void fail(int status) { error = status; }

  // The grid-wide barrier.
  uint64_t arrive();
  bool has_passed(uint64_t generation) const { return generation_ > generation; }

  const Launch& launch;
  const void* const arguments;
  const uint64_t serial, block_count;
  bool is_counting = false;
  Pace pace;

  std::atomic<int> error{0};
  std::atomic<bool> uses_atomics{false}, uses_volatile{false}, needs_order{false}, has_side_effects{false};
  uint64_t blocks_watched = 0;
  std::atomic<uint64_t> blocks_run{0};
  std::mutex lock;
  std::vector<std::string> printed;

 private:
  void run_in_turn(bool is_first);
  void spread(Block& own);
  bool may_spread() const;
  bool is_sampled(uint64_t position) const;
  void run_block(Block& block, uint64_t position, bool is_watched);
  void choose_sample(uint64_t position, double seconds_a_block);
  void stop_watching();
  uint64_t queue_for_turn();
  void await_turn(uint64_t ticket);
  void end_turn();

  const double started_;
  std::atomic<uint64_t> next_{0};
  bool is_watching_ = true, is_spread_ = false;
  std::vector<std::thread> helpers_;
  std::condition_variable turn_changed_;
  uint64_t tickets_ = 1, turn_ = 0, arrived_ = 0;
  std::atomic<uint64_t> generation_{0};
  std::atomic<bool> has_progressed_{true};
  double idle_since_ = 0;
};

}  // namespace lanewise
