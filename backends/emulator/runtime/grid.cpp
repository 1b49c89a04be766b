#include "grid.h"

#include <ctime>

#include "memory.h"

namespace lanewise {

constexpr uint64_t spot_check_stride = 61;  // A prime, so that it falls on every column of a grid.
constexpr size_t max_resident_blocks = 1024;
constexpr double deadlock_seconds = 1.5;

static uint64_t next_grid_serial() {
  static uint64_t serial = 0;
  return ++serial;
}

Grid::Grid(const Launch& launch, Pace pace)
    : launch(launch),
      arguments(launch.arguments.data()),
      serial(next_grid_serial()),
      block_count(uint64_t(launch.shape.grid.x) * launch.shape.grid.y * launch.shape.grid.z),
      pace(pace),
      started_(seconds_running()) {}

void Grid::run() {
  Races::order_everything();
  run_in_turn(true);
  // Helpers start more helpers only while blocks are left, and none are.
  end_turn();
  for (std::thread& helper : helpers_) helper.join();
}

bool Grid::is_sampled(uint64_t position) const {
  const Sample& sample = pace.sample;
  if (sample.stride == 1 || position < sample.lead || position + 1 == block_count) return true;
  uint64_t stretch = position / sample.stride;
  return position % sample.stride == digest_of(&stretch, sizeof stretch, settings().seed) % sample.stride;
}

void Grid::run_block(Block& block, uint64_t position, bool is_watched) {
  Watch watch = is_watched ? Watch::everything : uses_volatile ? Watch::volatiles : Watch::nothing;
  if (is_watched) blocks_watched++;
  blocks_run++;
  block.run(*this, settings().shaken && !launch.shape.cooperative ? block_count - 1 - position : position, watch);
  note_progress();
}

void Grid::run_in_turn(bool is_first) {
  constexpr uint64_t blocks_to_time = 2;
  Block& block = Block::of_this_host_thread();
  uint64_t unwatched = 0;
  double unwatched_seconds = 0;
  while (!error && next_ < block_count) {
    while (!is_sampled(next_)) next_++;
    double now = seconds_running();
    if (is_watching_ && next_ > 0 && now - started_ > pace.watch_seconds && helpers_.empty()) stop_watching();
    if (unwatched == blocks_to_time) choose_sample(next_, unwatched_seconds / unwatched++);
    if (unwatched > blocks_to_time && is_first && next_ + 1 < block_count && may_spread()) spread(block);

    uint64_t position = next_++;
    if (!is_sampled(position)) continue;
    bool is_watched = is_watching_ || position + 1 == block_count || position % spot_check_stride == 0;
    run_block(block, position, is_watched);
    if (!is_watched && unwatched < blocks_to_time) unwatched++, unwatched_seconds += seconds_running() - now;
  }
}

// Unwatched writes go unrecorded, so from here on nothing that the launch can reach counts as unwritten.
void Grid::stop_watching() {
  is_watching_ = false;
  for (Buffer* buffer : launch.reach(serial)) buffer->written = std::vector<uint8_t>();
}

void Grid::choose_sample(uint64_t position, double seconds_a_block) {
  if (!pace.sample_after_seconds || launch.shape.cooperative) return;
  double seconds_left = seconds_a_block * (block_count - position) / (may_spread() ? settings().cores : 1);
  if (seconds_left > pace.sample_after_seconds)
    pace.sample = {position, uint64_t(4 * seconds_left / pace.sample_after_seconds)};
}

// A comparison needs the same results from every run, so there atomics must come in one order.
bool Grid::may_spread() const {
  bool is_ordered = needs_order || (settings().capturing && uses_atomics);
  return settings().cores > 1 && helpers_.empty() && !launch.shape.cooperative && !is_ordered;
}

// Runs all but the last block. Only this host thread makes spot checks, since what they record is not guarded.
void Grid::spread(Block& own) {
  auto work = [this](Block& block, bool makes_spot_checks) {
    for (uint64_t position = next_, taken = 0; !error && position + 1 < block_count; position = next_) {
      if (!next_.compare_exchange_weak(position, position + 1) || !is_sampled(position)) continue;
      bool is_watched = makes_spot_checks && ++taken % spot_check_stride == 0;
      run_block(block, position, is_watched);
    }
  };
  is_spread_ = true;
  std::vector<std::thread> others;
  for (unsigned core = 1; core < settings().cores; core++)
    others.emplace_back([&] { work(Block::of_this_host_thread(), false); });
  work(own, true);
  for (std::thread& other : others) other.join();
  is_spread_ = false;
}

bool Grid::stall() {
  if (is_spread_) {
    std::this_thread::yield();
  } else {
    needs_order = true;
    // Threads that wait for their own block get on without help.
    if (!has_progressed_ && next_ < block_count && !error) {
      if (helpers_.size() == max_resident_blocks) lacks("more than 1,024 blocks that wait for each other");
      helpers_.emplace_back([this, ticket = queue_for_turn()] {
        await_turn(ticket);
        run_in_turn(false);
        end_turn();
      });
      idle_since_ = double(std::clock()) / CLOCKS_PER_SEC;
    }
    if (!has_progressed_ && !helpers_.empty()) {
      uint64_t ticket = queue_for_turn();
      end_turn();
      await_turn(ticket);
      // The clock of races knows one block at a time.
      Races::order_everything();
    }
  }
  if (error) running->abandon(error);
  std::lock_guard hold(lock);
  double now = double(std::clock()) / CLOCKS_PER_SEC;
  if (has_progressed_.exchange(false)) idle_since_ = now;
  return now - idle_since_ < deadlock_seconds;
}

uint64_t Grid::arrive() {
  uint64_t generation = generation_;
  if (++arrived_ == block_count) {
    arrived_ = 0, generation_++;
    Races::order_everything();
  }
  note_progress();
  return generation;
}

uint64_t Grid::queue_for_turn() {
  std::lock_guard hold(lock);
  return tickets_++;
}

void Grid::await_turn(uint64_t ticket) {
  std::unique_lock hold(lock);
  turn_changed_.wait(hold, [&] { return turn_ == ticket; });
}

void Grid::end_turn() {
  std::lock_guard hold(lock);
  turn_++;
  turn_changed_.notify_all();
}

}  // namespace lanewise
