// CUDA's warp operations. A shuffle picks its lane as PTX's `shfl.sync` does.
#pragma once
#include <lanewise/builtins.h>

namespace lanewise {

LANEWISE_INLINE Lanes named(unsigned mask) { return {Lanes::named, mask}; }

struct ShuffleSource {
  unsigned lane;
  bool is_in_range;
};

// `control` has the bits that select a segment at 8, and the bound within the segment at 0.
LANEWISE_INLINE ShuffleSource shuffle_source(Op op, unsigned operand, unsigned control) {
  int own = lane_id(), step = operand & 31, segment = control >> 8 & 31;
  int bound = (own & segment) | (control & 31 & ~segment);
  int lane = op == Op::shuffle_up     ? own - step
             : op == Op::shuffle_down ? own + step
             : op == Op::shuffle_xor  ? own ^ step
                                      : (own & segment) | (step & ~segment);
  bool is_in_range = op == Op::shuffle_up ? lane >= bound : lane <= bound;
  return {unsigned(is_in_range ? lane : own), is_in_range};
}

template <class T> LANEWISE_INLINE T warp_shuffle(Op op, unsigned mask, T value, unsigned operand, int width) {
  unsigned control = unsigned(32 - width) << 8 | (op == Op::shuffle_up ? 0 : 31);
  return shuffled(op, named(mask), value, shuffle_source(op, operand, control).lane);
}

}  // namespace lanewise

#define LANEWISE_SHUFFLE(name, op)                                                                                     \
  template <class T> LANEWISE_INLINE lanewise::Shuffled<T> name(unsigned mask, T value, int operand, int width = 32) { \
    return lanewise::warp_shuffle<lanewise::Shuffled<T>>(lanewise::Op::op, mask, value, operand, width);               \
  }

LANEWISE_SHUFFLE(__shfl_sync, shuffle)
LANEWISE_SHUFFLE(__shfl_up_sync, shuffle_up)
LANEWISE_SHUFFLE(__shfl_down_sync, shuffle_down)
LANEWISE_SHUFFLE(__shfl_xor_sync, shuffle_xor)
LANEWISE_REDUCTIONS(unsigned, lanewise::named)

LANEWISE_INLINE void __syncwarp(unsigned mask = ~0u) { lanewise::meet(lanewise::Op::sync, lanewise::named(mask)); }
LANEWISE_INLINE unsigned __activemask() { return lanewise::meet(lanewise::Op::active_mask, lanewise::converged_lanes); }

LANEWISE_INLINE unsigned __ballot_sync(unsigned mask, int vote) {
  return lanewise::ballot(lanewise::Op::ballot, lanewise::named(mask), vote);
}

LANEWISE_INLINE int __any_sync(unsigned mask, int vote) {
  return lanewise::ballot(lanewise::Op::any, lanewise::named(mask), vote) != 0;
}

LANEWISE_INLINE int __all_sync(unsigned mask, int vote) {
  return lanewise::ballot(lanewise::Op::all, lanewise::named(mask), !vote) == 0;
}

LANEWISE_INLINE int __uni_sync(unsigned mask, int vote) {
  uint64_t ayes = __ballot_sync(mask, vote);
  return ayes == 0 || ayes == lanewise::lanes_met();
}

template <class T> LANEWISE_INLINE unsigned __match_any_sync(unsigned mask, T value) {
  return lanewise::match(lanewise::Op::match_any, lanewise::named(mask), lanewise::reinterpret<uint64_t>(value));
}

template <class T> LANEWISE_INLINE unsigned __match_all_sync(unsigned mask, T value, int* are_equal) {
  uint64_t same =
      lanewise::match(lanewise::Op::match_all, lanewise::named(mask), lanewise::reinterpret<uint64_t>(value));
  *are_equal = same == lanewise::lanes_met();
  return *are_equal ? mask : 0;
}
