#include "block.h"

#include <cfenv>
#include <cstring>
#include <mutex>
#include <vector>

#include "counters.h"
#include "grid.h"
#include "report.h"
#include "settings.h"
#include "signals.h"
#include "waiting.h"

// Programs see these as constants, which for any one GPU thread they are.
__thread lanewise::Index threadIdx, blockIdx, blockDim, gridDim;

namespace lanewise {

Block::Block() : lanes(settings().lanes), fibers(fiber_main), is_reversed_(settings().shaken) {}

Block& Block::of_this_host_thread() {
  static auto* spares = new std::vector<Block*>;
  static auto* lock = new std::mutex;
  struct Lease {
    Block* block;
    Lease() {
      std::lock_guard hold(*lock);
      if (spares->empty()) spares->push_back(new Block);
      block = spares->back();
      spares->pop_back();
      block->shared.forget_variables();
      // An idle fiber may hold the address of its last host thread's data in a register.
      block->fibers.abandon_all();
      use_signal_stack();
    }
    ~Lease() {
      std::lock_guard hold(*lock);
      spares->push_back(block);
    }
  };
  static thread_local Lease lease;
  return *lease.block;
}

static Index index_in(Index extent, uint64_t rank) {
  return {unsigned(rank % extent.x), unsigned(rank / extent.x % extent.y), unsigned(rank / extent.x / extent.y)};
}

void Block::prepare() {
  if (memcmp(&prepared_for_, &blockDim, sizeof blockDim)) {
    prepared_for_ = blockDim;
    size_ = blockDim.x * blockDim.y * blockDim.z;
    warp_count_ = (size_ + lanes - 1) / lanes;
    for (unsigned rank = 0; rank < size_; rank++) {
      threads_[rank].index = index_in(blockDim, rank);
      threads_[rank].rank = rank;
      threads_[rank].lane = rank % lanes;
    }
  }
  for (unsigned rank = 0; rank < size_; rank++) threads_[rank].context = nullptr;
  for (unsigned w = 0; w < warp_count_; w++) {
    Warp& warp = warps_[w];
    warp.all = warp.live = warp.ready = lowest_bits(std::min(lanes, size_ - w * lanes));
    warp.named = warp.converged = warp.spinning = warp.ended = 0;
    warp.threads = threads_ + w * lanes;
  }
  live_ = size_;
  current_warp_ = is_reversed_ ? warp_count_ - 1 : 0;
  first_at_barrier_ = at_other_barrier_ = reached_end = nullptr;
  has_fenced = is_stuck_ = false;
  voting_ = {};
  memset(partial_barriers_, 0, sizeof partial_barriers_);
}

void Block::run(Grid& of, uint64_t block_number, Watch what) {
  grid = &of, number = block_number, watch = what;
  gridDim = of.launch.shape.grid, blockDim = of.launch.shape.block, blockIdx = index_in(gridDim, number);
  entry_ = watch == Watch::nothing ? of.launch.kernel.unwatched : of.launch.kernel.watched;
  prepare();
  shared.start_block(of.launch.shape.shared_bytes);
  races.start_block();

  int rounding = fegetround();
  if (settings().shaken) fesetround(FE_UPWARD);
  running = this;
  watched = watch == Watch::everything ? this : nullptr;
  enter(*choose_from_others());
  lanewise_switch(&home_, fibers.take());
  running = watched = nullptr;
  fesetround(rounding);
  if (grid->is_counting && watch == Watch::everything) count_requests();
}

void Block::fiber_main() {
  for (Block& block = *running;; block.finish()) {
    Thread& thread = *block.thread;
    thread.complaint = Complaint::none;
    thread.polls = thread.clock = 0;
    thread.polled[0] = thread.polled[1] = nullptr;
    thread.way.reset();
    block.entry_(block.grid->arguments);
  }
}

Thread* Block::choose_from_others() {
  for (;;) {
    Warp& warp = *(warp_ = warps_ + current_warp_);
    if (warp.ready) return take_ready(warp);
    if ((warp.named | warp.converged) && release_lanes(warp)) continue;
    current_warp_ += is_reversed_ ? -1 : 1;
    if (current_warp_ < warp_count_) continue;
    current_warp_ = is_reversed_ ? warp_count_ - 1 : 0;
    if (!start_round()) return nullptr;
  }
}

bool Block::start_round() {
  if (!live_) return false;
  Thread* spinner = nullptr;
  for (Warp* warp = warps_; warp < warps_ + warp_count_; warp++) {
    if (warp->spinning) spinner = warp->threads + lowest_lane(warp->spinning);
    warp->ready = std::exchange(warp->spinning, 0);
  }
  is_stuck_ = spinner && !grid->has_progressed();
  if (spinner) {
    if (!grid->stall()) spinner->complaint = Complaint::deadlock;
    return true;
  }
  for (Warp* warp = warps_; warp < warps_ + warp_count_; warp++)
    if (warp->named) return release_named(*warp, true);
  release_barrier();
  return true;
}

void Block::release_barrier() {
  if (at_other_barrier_) at_other_barrier_->complaint = Complaint::other_barrier;
  else if (reached_end) first_at_barrier_->complaint = Complaint::skipped_barrier;
  for (unsigned w = 0; w < warp_count_; w++) warps_[w].ready = warps_[w].live;
  first_at_barrier_ = at_other_barrier_ = nullptr;
  voted_ = std::exchange(voting_, {});
  races.pass_barrier();
}

// A thread that never waited hands its fiber straight on, so a kernel with no barrier makes no switch at all.
inline void Block::finish() {
  races.settle(*this);
  warp().live ^= lane_bit(thread->lane);
  live_--;
  Thread* next = choose_next();
  if (next) enter(*next);
  if (!next || next->context) lanewise_switch(fibers.idle_slot(), next ? next->context : home_);
}

void Block::abandon(int error) {
  grid->fail(error);
  fibers.abandon_all();
  void* never_resumed;
  lanewise_switch(&never_resumed, home_);
  __builtin_unreachable();
}

void Block::partial_barrier(unsigned id, unsigned threads, bool wait) {
  PartialBarrier& barrier = partial_barriers_[id % std::size(partial_barriers_)];
  unsigned generation = barrier.generation;
  if (++barrier.arrived == threads) {
    barrier = {0, generation + 1};
    races.pass_barrier();
    grid->note_progress();
  }
  while (wait && barrier.generation == generation) spin();
}

void Block::spin() {
  warp().spinning |= lane_bit(thread->lane);
  park();
}

void Block::poll(const volatile void* address) {
  Thread& me = *thread;
  if (address != me.polled[0] && address != me.polled[1]) {
    me.polled[1] = std::exchange(me.polled[0], address);
    grid->note_progress();
  } else if (++me.polls % 32 == 0) {
    spin();
  }
}

std::string Block::describe(unsigned rank) const {
  auto text = [](Index at, Index extent) {
    if (extent.z > 1) return format("(%u, %u, %u)", at.x, at.y, at.z);
    return extent.y > 1 ? format("(%u, %u)", at.x, at.y) : format("%u", at.x);
  };
  return "thread " + text(threads_[rank].index, blockDim) + " of block " + text(blockIdx, gridDim);
}

Block& running_block() {
  if (!running) lacks("a host version of code that a file-level test of the architecture chose");
  return *running;
}

const char* running_kernel_name() { return running ? running->grid->launch.kernel.name : ""; }

}  // namespace lanewise
