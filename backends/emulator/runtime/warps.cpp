// Which lanes go through a warp operation together, and what they get from it.
#include "settings.h"
#include "waiting.h"

namespace lanewise {

// Called only when no lane of the warp can run, so every lane that will come has come.
bool Block::release_lanes(Warp& warp) {
  return (warp.named && release_named(warp, false)) || (warp.converged && release_converged(warp));
}

bool Block::release_named(Warp& warp, bool by_force) {
  for (uint64_t left = warp.named; left;) {
    Thread& first = warp.threads[lowest_lane(left)];
    uint64_t group = 0;
    for_each_lane(left & first.mask, [&](unsigned lane) {
      const Thread& other = warp.threads[lane];
      group |= uint64_t(other.mask == first.mask && other.op == first.op) << lane;
    });
    left &= ~group;
    if (group == (first.mask & warp.live)) {
      if (first.mask & warp.ended) first.complaint = Complaint::exited_lanes;
      release(warp, group);
    } else if (by_force) {
      first.complaint = Complaint::absent_lanes;
      release(warp, group);
      break;
    }
  }
  return warp.ready;
}

static void check_asserted_masks(Warp& warp, uint64_t group) {
  while (group) {
    Thread& first = warp.threads[lowest_lane(group)];
    uint64_t same = 0;
    for_each_lane(group, [&](unsigned lane) { same |= uint64_t(warp.threads[lane].mask == first.mask) << lane; });
    if (same != first.mask) first.complaint = Complaint::wrong_mask;
    group &= ~same;
  }
}

bool Block::release_converged(Warp& warp) {
  const Thread* least = warp.threads + lowest_lane(warp.converged);
  uint64_t group = 0;
  bool is_lost = false;
  for_each_lane(warp.converged, [&](unsigned lane) {
    const Thread& other = warp.threads[lane];
    int order = other.way.compare(least->way);
    if (order < 0) least = &other, group = 0;
    if (order <= 0 && other.op == least->op && other.rule == least->rule) group |= lane_bit(lane);
    is_lost |= other.way.is_lost;
  });
  if (is_lost && group != warp.live) lacks("reconvergence after `goto`");

  // A wavefront has one program counter, so it waits for a lane that spins. A warp gives up on one that gets nowhere.
  bool must_wait = false;
  if (warp.spinning && (settings().is_hip || !is_stuck_))
    for_each_lane(warp.spinning, [&](unsigned lane) { must_wait |= warp.threads[lane].way.compare(least->way) <= 0; });
  if (must_wait) return false;

  if (least->rule == Lanes::asserted) check_asserted_masks(warp, group);
  release(warp, group);
  return true;
}

void Block::release(Warp& warp, uint64_t group) {
  uint64_t votes = 0;
  for_each_lane(group, [&](unsigned lane) {
    warp.values[lane] = warp.threads[lane].offer;
    votes |= uint64_t(warp.values[lane] != 0) << lane;
  });
  for_each_lane(group, [&](unsigned lane) { warp.threads[lane].met = group, warp.threads[lane].votes = votes; });
  warp.named &= ~group, warp.converged &= ~group, warp.ready |= group;
  if (watch == Watch::everything) races.pass_warp_operation(&warp - warps_, group);
}

uint64_t lanes_met() { return running->thread->met & running->thread->mask; }

uint64_t meet(Op op, Lanes lanes) {
  running_block().meet(op, lanes, 0);
  return lanes_met();
}

uint64_t shuffle(Op op, Lanes lanes, uint64_t value, unsigned source) {
  Block& block = running_block();
  block.meet(op, lanes, value);
  Thread& me = *block.thread;
  if (me.met & lane_bit(source)) return block.warp().values[source];
  // Code often reads past its own mask and drops the value. To read a lane that the mask claims is a mistake.
  if (lanes.rule == Lanes::named && me.mask & block.warp().all & ~block.warp().live & lane_bit(source)) {
    me.complaint = Complaint::exited_lanes;
    block.complain();
  }
  return 0;
}

uint64_t ballot(Op op, Lanes lanes, bool vote) {
  Block& block = running_block();
  block.meet(op, lanes, vote);
  return block.thread->votes & block.thread->mask;
}

uint64_t match(Op op, Lanes lanes, uint64_t value) {
  Block& block = running_block();
  block.meet(op, lanes, value);
  uint64_t same = 0;
  for_each_lane(lanes_met(), [&](unsigned lane) { same |= uint64_t(block.warp().values[lane] == value) << lane; });
  return same;
}

uint64_t gather(Op op, Lanes lanes, uint64_t value, uint64_t* by_lane) {
  Block& block = running_block();
  block.meet(op, lanes, value);
  uint64_t met = lanes_met();
  for (unsigned lane = 0; lane < block.lanes; lane++) by_lane[lane] = met >> lane & 1 ? block.warp().values[lane] : 0;
  return met;
}

}  // namespace lanewise
