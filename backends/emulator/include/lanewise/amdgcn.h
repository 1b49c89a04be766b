// The compiler's builtins for AMD GPUs, as the instruction set defines them.
#pragma once
#include <lanewise/builtins.h>

#include <initializer_list>

namespace lanewise::amdgcn {

// Lane numbers wrap, and a lane that is switched off gives zero.
LANEWISE_INLINE int ds_bpermute(int byte_address, int value) {
  return shuffled(Op::shuffle, converged_lanes, value, unsigned(byte_address) / 4 % warpSize);
}

// Of several lanes that send to one, the highest wins.
inline int ds_permute(int byte_address, int value) {
  uint64_t by_lane[64], destination = unsigned(byte_address) / 4 % warpSize;
  uint64_t met = gather(Op::shuffle, converged_lanes, destination << 32 | unsigned(value), by_lane);
  for (int lane = warpSize - 1; lane >= 0; lane--)
    if (met >> lane & 1 && by_lane[lane] >> 32 == lane_id()) return int(by_lane[lane]);
  return 0;
}

inline int ds_swizzle(int value, int pattern) {
  unsigned own = lane_id();
  if (pattern >= 0xc000) lacks("the rotate and FFT modes of `ds_swizzle`");
  unsigned in_quad = (own & ~3u) | (pattern >> 2 * (own & 3) & 3);
  unsigned by_masks = (own & 32) | ((((own & pattern) | pattern >> 5) ^ pattern >> 10) & 31);
  return shuffled(Op::shuffle, converged_lanes, value, pattern & 0x8000 ? in_quad : by_masks);
}

LANEWISE_INLINE int readlane(int value, int lane) {
  return shuffled(Op::shuffle, converged_lanes, value, lane % warpSize);
}

inline int readfirstlane(int value) {
  uint64_t by_lane[64], met = gather(Op::shuffle, converged_lanes, unsigned(value), by_lane);
  return int(by_lane[__builtin_ctzll(met)]);
}

// The lane that a data-parallel primitive reads, or -1 for none.
inline int dpp_source(int control) {
  int own = lane_id(), row = own & ~15, place = own & 15, step = control & 15;
  if (control <= 0xff) return (own & ~3) | (control >> 2 * (own & 3) & 3);
  if (control >> 4 == 0x10) return place + step < 16 ? own + step : -1;
  if (control >> 4 == 0x11) return place >= step ? own - step : -1;
  if (control >> 4 == 0x12) return row | ((place - step) & 15);
  if (control == 0x140) return row | (15 - place);
  if (control == 0x141) return own ^ 7;
  if (control == 0x142) return row - 1;
  if (control == 0x143) return own >= 32 ? 31 : -1;
  lacks("this DPP control");
}

inline int update_dpp(int old, int value, int control, int row_mask, int bank_mask, bool zero_if_absent) {
  int own = lane_id(), source = dpp_source(control);
  int read = shuffled(Op::shuffle, converged_lanes, value, source < 0 ? own : source);
  if (!(row_mask >> own / 16 & 1) || !(bank_mask >> own / 4 % 4 & 1)) return old;
  return source >= 0 && lanes_met() >> source & 1 ? read : zero_if_absent ? 0 : old;
}

LANEWISE_INLINE unsigned count_below(uint64_t bits, unsigned base) {
  return base + __builtin_popcountll(bits & ((1ull << lane_id()) - 1));
}

LANEWISE_INLINE unsigned permute_bytes(unsigned high, unsigned low, unsigned selectors) {
  uint64_t bytes = uint64_t(high) << 32 | low;
  unsigned result = 0;
  for (int shift : {0, 8, 16, 24}) {
    unsigned which = selectors >> shift & 0xff;
    unsigned byte = which < 8    ? bytes >> 8 * which
                    : which < 12 ? -(bytes >> (16 * (which - 8) + 15) & 1)
                                 : -(which > 12);
    result |= (byte & 0xff) << shift;
  }
  return result;
}

}  // namespace lanewise::amdgcn

#define __builtin_amdgcn_ds_bpermute ::lanewise::amdgcn::ds_bpermute
#define __builtin_amdgcn_ds_permute ::lanewise::amdgcn::ds_permute
#define __builtin_amdgcn_ds_swizzle ::lanewise::amdgcn::ds_swizzle
#define __builtin_amdgcn_readlane ::lanewise::amdgcn::readlane
#define __builtin_amdgcn_readfirstlane ::lanewise::amdgcn::readfirstlane
#define __builtin_amdgcn_update_dpp ::lanewise::amdgcn::update_dpp
#define __builtin_amdgcn_mov_dpp(...) ::lanewise::amdgcn::update_dpp(0, __VA_ARGS__)
#define __builtin_amdgcn_perm ::lanewise::amdgcn::permute_bytes
#define __builtin_amdgcn_mbcnt_lo(bits, base) ::lanewise::amdgcn::count_below(unsigned(bits), base)
#define __builtin_amdgcn_mbcnt_hi(bits, base) ::lanewise::amdgcn::count_below(uint64_t(unsigned(bits)) << 32, base)
#define __builtin_amdgcn_ballot_w64(vote) ::lanewise::ballot(::lanewise::Op::ballot, ::lanewise::converged_lanes, vote)
#define __builtin_amdgcn_ballot_w32(vote) unsigned(__builtin_amdgcn_ballot_w64(vote))
#define __builtin_amdgcn_read_exec() __builtin_amdgcn_ballot_w64(true)
#define __builtin_amdgcn_read_exec_lo() unsigned(__builtin_amdgcn_read_exec())
#define __builtin_amdgcn_read_exec_hi() unsigned(__builtin_amdgcn_read_exec() >> 32)
#define __builtin_amdgcn_wavefrontsize() unsigned(LANEWISE_LANES)
#define __builtin_amdgcn_wave_barrier() ((void)::lanewise::meet(::lanewise::Op::sync, ::lanewise::converged_lanes))
#define __builtin_amdgcn_s_barrier() __syncthreads()
#define __builtin_amdgcn_fence(...) ::lanewise::fence()
#define __builtin_amdgcn_s_sleep(cycles) ::lanewise::yield()
#define __builtin_amdgcn_s_waitcnt(counts) __builtin_amdgcn_wave_barrier()
#define __builtin_amdgcn_s_setprio(priority) ((void)0)
#define __builtin_amdgcn_sched_barrier(mask) ((void)0)
#define __builtin_amdgcn_s_memtime() ::lanewise::virtual_clock()
#define __builtin_amdgcn_s_memrealtime() ::lanewise::virtual_clock()
#define __builtin_amdgcn_is_shared(address) ::lanewise::is_shared(address)
#define __builtin_amdgcn_alignbit(high, low, shift) __funnelshift_r(low, high, shift)
#define __builtin_amdgcn_rcpf(x) (1.0f / float(x))
#define __builtin_amdgcn_rsqf(x) rsqrtf(x)
#define __builtin_amdgcn_sqrtf(x) sqrtf(x)
#define __builtin_amdgcn_exp2f(x) exp2f(x)
#define __builtin_amdgcn_logf(x) log2f(x)
#define __builtin_amdgcn_workitem_id_x() threadIdx.x
#define __builtin_amdgcn_workitem_id_y() threadIdx.y
#define __builtin_amdgcn_workitem_id_z() threadIdx.z
#define __builtin_amdgcn_workgroup_id_x() blockIdx.x
#define __builtin_amdgcn_workgroup_id_y() blockIdx.y
#define __builtin_amdgcn_workgroup_id_z() blockIdx.z
