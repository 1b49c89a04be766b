// How a thread waits. It is inline, because each call that is open at a switch costs a mispredicted return.
#pragma once
#include <cstring>

#include "block.h"

extern __thread lanewise::Index threadIdx, blockIdx;

namespace lanewise {

inline void Block::enter(Thread& next) {
  thread = &next;
  threadIdx = next.index;
}

inline Thread* Block::take_ready(Warp& warp) {
  unsigned lane = is_reversed_ ? 63 - __builtin_clzll(warp.ready) : lowest_lane(warp.ready);
  warp.ready ^= lane_bit(lane);
  return warp.threads + lane;
}

// A warp runs until none of its lanes can, and then the next does.
LANEWISE_INLINE Thread* Block::choose_next() {
  Warp& warp = *warp_;
  return warp.ready ? take_ready(warp) : choose_from_others();
}

LANEWISE_INLINE void Block::park() {
  races.settle(*this);
  Thread& me = *thread;
  Thread& next = *choose_next();
  if (&next != &me) {
    enter(next);
    lanewise_switch(&me.context, next.context ? next.context : fibers.take());
  }
  if (me.complaint != Complaint::none) complain();
}

LANEWISE_INLINE void Block::meet(Op op, Lanes group, uint64_t offer) {
  Thread& me = *thread;
  me.op = op, me.rule = group.rule, me.mask = group.mask & lowest_bits(lanes), me.offer = offer;
  if (group.rule == Lanes::named) {
    if (!(me.mask & lane_bit(me.lane))) {
      me.complaint = Complaint::own_lane_left_out;
      complain();
      me.mask |= lane_bit(me.lane);
    }
    warp().named |= lane_bit(me.lane);
    park();
  } else {
    warp().converged |= lane_bit(me.lane);
    park();
    me.way.advance();
  }
}

LANEWISE_INLINE BarrierVotes Block::barrier(bool vote, const char* file, int line) {
  thread->barrier_file = file, thread->barrier_line = line;
  Thread& first = *(first_at_barrier_ ? first_at_barrier_ : first_at_barrier_ = thread);
  if (first.barrier_line != line || (first.barrier_file != file && strcmp(first.barrier_file, file)))
    at_other_barrier_ = thread;
  voting_.ayes += vote, voting_.voters++;
  park();
  return voted_;
}

}  // namespace lanewise
