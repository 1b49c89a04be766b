// HIP's wavefront operations. They act on whichever lanes are converged, and a mask only asserts which those are.
#pragma once
#include <lanewise/amdgcn.h>

namespace lanewise {

template <class Mask> LANEWISE_INLINE Lanes asserted(Mask mask) {
  static_assert(std::is_integral_v<Mask> && sizeof(Mask) == 8, "HIP's masks are 64-bit integers");
  return {Lanes::asserted, uint64_t(mask)};
}

template <class T> LANEWISE_INLINE T wave_shuffle(Op op, Lanes lanes, T value, int operand, int width) {
  int own = lane_id(), first = own & -width;
  int source = first + (operand & (width - 1));
  if (op == Op::shuffle_up) source = own - operand >= first ? own - operand : own;
  if (op == Op::shuffle_down) source = own - first + operand < width ? own + operand : own;
  if (op == Op::shuffle_xor) source = (own ^ operand) < ((own + width) & -width) ? own ^ operand : own;
  return shuffled(Op::shuffle, lanes, value, unsigned(source) % warpSize);
}

// HIP compares values, not bits, so the two zeros match.
template <class T> LANEWISE_INLINE uint64_t wave_match(Lanes lanes, T value) {
  return match(Op::match_any, lanes, value == 0 ? 0 : reinterpret<uint64_t>(value));
}

template <class T> LANEWISE_INLINE uint64_t wave_match_all(Lanes lanes, T value, int* are_equal) {
  uint64_t same = wave_match(lanes, value);
  *are_equal = same == lanes_met();
  return *are_equal ? same : 0;
}

}  // namespace lanewise

#define LANEWISE_SHUFFLE(name, op)                                                                                    \
  template <class T> LANEWISE_INLINE lanewise::Shuffled<T> name(T value, int operand, int width = warpSize) {         \
    return lanewise::wave_shuffle<lanewise::Shuffled<T>>(lanewise::Op::op, lanewise::converged_lanes, value, operand, \
                                                         width);                                                      \
  }                                                                                                                   \
  template <class Mask, class T>                                                                                      \
  LANEWISE_INLINE T name##_sync(Mask mask, T value, int operand, int width = warpSize) {                              \
    return lanewise::wave_shuffle(lanewise::Op::op, lanewise::asserted(mask), value, operand, width);                 \
  }

LANEWISE_SHUFFLE(__shfl, shuffle)
LANEWISE_SHUFFLE(__shfl_up, shuffle_up)
LANEWISE_SHUFFLE(__shfl_down, shuffle_down)
LANEWISE_SHUFFLE(__shfl_xor, shuffle_xor)
LANEWISE_REDUCTIONS(unsigned long long, lanewise::asserted)

LANEWISE_INLINE unsigned __lane_id() { return lanewise::lane_id(); }
LANEWISE_INLINE unsigned long long __ballot(int vote) { return __builtin_amdgcn_ballot_w64(vote); }
LANEWISE_INLINE unsigned long long __ballot64(int vote) { return __ballot(vote); }
LANEWISE_INLINE unsigned long long __activemask() { return __ballot(true); }
LANEWISE_INLINE int __any(int vote) { return __ballot(vote) != 0; }
LANEWISE_INLINE int __all(int vote) { return __ballot(!vote) == 0; }
LANEWISE_INLINE void __syncwarp() { __builtin_amdgcn_wave_barrier(); }

template <class Mask> LANEWISE_INLINE void __syncwarp(Mask mask) {
  lanewise::meet(lanewise::Op::sync, lanewise::asserted(mask));
}

template <class Mask> LANEWISE_INLINE unsigned long long __ballot_sync(Mask mask, int vote) {
  return lanewise::ballot(lanewise::Op::ballot, lanewise::asserted(mask), vote);
}

template <class Mask> LANEWISE_INLINE int __any_sync(Mask mask, int vote) { return __ballot_sync(mask, vote) != 0; }
template <class Mask> LANEWISE_INLINE int __all_sync(Mask mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

template <class T> LANEWISE_INLINE unsigned long long __match_any(T value) {
  return lanewise::wave_match(lanewise::converged_lanes, value);
}

template <class Mask, class T> LANEWISE_INLINE unsigned long long __match_any_sync(Mask mask, T value) {
  return lanewise::wave_match(lanewise::asserted(mask), value);
}

template <class T> LANEWISE_INLINE unsigned long long __match_all(T value, int* are_equal) {
  return lanewise::wave_match_all(lanewise::converged_lanes, value, are_equal);
}

template <class Mask, class T> LANEWISE_INLINE unsigned long long __match_all_sync(Mask mask, T value, int* are_equal) {
  return lanewise::wave_match_all(lanewise::asserted(mask), value, are_equal);
}

LANEWISE_INLINE uint64_t __lanemask_eq() { return 1ull << __lane_id(); }
LANEWISE_INLINE uint64_t __lanemask_lt() { return __lanemask_eq() - 1; }
LANEWISE_INLINE uint64_t __lanemask_gt() { return __ballot(true) & ~1ull << __lane_id(); }
LANEWISE_INLINE long long wall_clock64() { return clock64(); }
LANEWISE_INLINE long long __clock64() { return clock64(); }

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z
