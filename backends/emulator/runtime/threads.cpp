// What a GPU thread asks of the runtime, apart from warp operations and memory.
#include "grid.h"
#include "report.h"
#include "status.h"
#include "waiting.h"

namespace lanewise {

bool on_device() { return running; }
unsigned thread_rank() { return running_block().thread->rank; }
unsigned lane_id() { return running_block().thread->lane; }

void reached_kernel_end() {
  running->reached_end = running->thread;
  running->warp().ended |= lane_bit(running->thread->lane);
}

// The same in every run, so that results repeat. It speeds up, so that a loop that waits on it soon ends.
uint64_t virtual_clock() {
  Block& block = running_block();
  block.grid->note_progress();
  return block.thread->clock += 1000 + block.thread->clock / 16 % (1 << 24);
}

void trap() {
  Block& block = running_block();
  report("device-trap", Severity::error, block.describe_thread() + " trapped, which ends the kernel.");
  block.abandon(status::launch_failure);
}

BarrierVotes barrier(bool vote, const char* file, int line) { return running_block().barrier(vote, file, line); }
void partial_barrier(unsigned id, unsigned threads, bool wait) { running_block().partial_barrier(id, threads, wait); }
void show(const void* local) { running_block().thread->shown = local; }
const void* shown_by(unsigned rank) { return running->thread_at(rank).shown; }
void yield() { running_block().spin(); }

void grid_barrier() {
  Block& block = running_block();
  if (!block.grid->launch.shape.cooperative) {
    report("deadlock", Severity::error,
           "The grid synchronizes here, but the launch is not cooperative. Launch the "
           "kernel with LaunchCooperativeKernel.");
    block.abandon(status::launch_failure);
  }
  block.barrier(false, __FILE__, __LINE__);
  if (block.thread->lane == lowest_lane(block.warp().live) && block.warp_number() == 0)
    for (uint64_t generation = block.grid->arrive(); !block.grid->has_passed(generation);) block.spin();
  block.barrier(false, __FILE__, __LINE__);
}

// A `__host__ __device__` function calls these on the host too.
void enter_scope() {
  if (running) running->thread->way.enter();
}

void leave_scope() {
  if (running) running->thread->way.leave();
}

void take_arm(unsigned arm) {
  if (running) running->thread->way.take_arm(arm);
}

void rejoin() {
  if (running) running->thread->way.rejoin();
}

void lose_way() {
  if (running) running->thread->way.is_lost = true;
}

}  // namespace lanewise
