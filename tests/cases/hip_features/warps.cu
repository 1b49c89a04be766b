// Shuffles, votes, matches and reductions: at every width, behind macros, and in divergent code.
#include "drive.h"

#define SHUFFLE(kind, ...) __shfl_##kind##_sync(~0u, __VA_ARGS__)

template <int Width, class T> __device__ T neighbours(T v) {
  return SHUFFLE(up, v, 3, Width) + SHUFFLE(down, v, 5, Width) + SHUFFLE(xor, v, 9, Width) + __shfl_sync(~0u, v, 19, Width);
}

__global__ void kernel(const unsigned* in, unsigned* all) {
  Out out(all);
  const unsigned v = in[threadIdx.x], lane = threadIdx.x % warpSize;
  out(threadIdx.x / warpSize);
  out(neighbours<32>(v));
  out(neighbours<8>(v));
  out(neighbours<16>((unsigned long long)v << 20) >> 24);
  out.real(neighbours<32>(double(v)));
  out(__shfl_sync(~0u, v, v));
  out(__shfl_down_sync(~0u, v, 16));
  out(__ballot_sync(~0u, v & 4));
  out(__any_sync(~0u, threadIdx.x == 40) + 2 * __all_sync(~0u, threadIdx.x != 70) + 4 * __uni_sync(~0u, threadIdx.x < 50));
  out(__match_any_sync(~0u, v % 5));
  int same;
  out(__match_all_sync(~0u, threadIdx.x / 48, &same) + same);
  out(__reduce_add_sync(~0u, v));
  out(__reduce_min_sync(~0u, int(v)) ^ __reduce_max_sync(~0u, v));
  const unsigned odd = __ballot_sync(~0u, v & 16);
  if (v & 16) {
    out(__activemask() & odd);
    out(__reduce_xor_sync(odd, v) + __reduce_or_sync(odd, 1u << lane) + __reduce_and_sync(odd, v));
    out(__shfl_sync(odd, v, __ffs(odd) - 1));
  }
  __shared__ unsigned staged[THREADS];
  staged[threadIdx.x] = v;
  __syncwarp();
  out(staged[threadIdx.x ^ 17]);
}

int main() { return drive(kernel); }
