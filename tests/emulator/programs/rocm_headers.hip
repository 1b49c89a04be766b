// The emulator's wavefront functions beside ROCm's own definitions of them, which run over the emulated builtins.
#include <type_traits>

#include "check.h"

namespace rocm {
namespace __hip_internal = std;
__device__ int __ockl_wfany_i32(int vote) { return __builtin_amdgcn_ballot_w64(vote) != 0; }
__device__ int __ockl_wfall_i32(int vote) { return __builtin_amdgcn_ballot_w64(vote) == __builtin_amdgcn_read_exec(); }
#define __hip_assert(condition) CHECK(condition)
#define __HIPCC_RTC__
#define HIP_ENABLE_WARP_SYNC_BUILTINS
#include "amd_warp_functions.h"
#include "amd_warp_sync_functions.h"
}  // namespace rocm

#define SAME(call) \
  do { \
    auto ours = ::call; \
    auto theirs = rocm::call; \
    CHECK(ours == theirs); \
  } while (0)

__global__ void compare(unsigned long long chosen) {
  int lane = threadIdx.x % warpSize, value = 100 + lane * 7 % 5, ours_equal, theirs_equal;
  if (!(chosen >> lane & 1)) return;
  SAME(__lane_id());
  SAME(__activemask());
  SAME(__ballot(value > 101));
  SAME(__any(lane == 40));
  SAME(__all(lane != 3));
  SAME(__match_any(value));
  CHECK(__match_all(value / 200, &ours_equal) == rocm::__match_all(value / 200, &theirs_equal));
  CHECK(ours_equal == theirs_equal);

  // The active lanes, as two groups with a mask each.
  unsigned long long mask = __activemask() & (lane % 4 < 2 ? 0x3333333333333333 : 0xcccccccccccccccc);
  SAME(__ballot_sync(mask, value > 101));
  SAME(__any_sync(mask, lane == 2));
  SAME(__all_sync(mask, lane % 4 < 2));
  SAME(__match_any_sync(mask, value));
  for (int width = 2; width <= warpSize; width *= 2)
    for (int operand : {0, 1, 3, 16, 31, 32, 33, 70, lane / 3}) {
      SAME(__shfl(lane + 1, operand, width));
      SAME(__shfl_up(lane + 1.5f, operand, width));
      SAME(__shfl_down(lane + 1.25, operand, width));
      SAME(__shfl_xor(lane + (1ll << 40), operand, width));
      SAME(__shfl_sync(mask, lane + 1, operand, width));
      SAME(__shfl_down_sync(mask, lane + 1, operand, width));
    }
}

int main() {
  for (unsigned long long chosen : {~0ull, 0xffffffffull, 0xffffffff00000000ull, 0x9d3c5a17e4b80f62ull})
    compare<<<1, 96>>>(chosen);
  return done();
}
