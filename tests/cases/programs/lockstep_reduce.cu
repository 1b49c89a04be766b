#include "arrays.h"

// The last 64 sums are folded by one warp, which counts on its lanes keeping in step.
__global__ void reduce(const int* in, int* out, int n) {
  __shared__ int sums[256];
  unsigned t = threadIdx.x, i = blockIdx.x * 512 + t;
  sums[t] = (i < n ? in[i] : 0) + (i + 256 < n ? in[i + 256] : 0);
  __syncthreads();
  for (unsigned step = 128; step > 32; step >>= 1) {
    if (t < step) sums[t] += sums[t + step];
    __syncthreads();
  }
  if (t < 32) {
    volatile int* shared = sums;
    for (unsigned step = 32; step > 0; step >>= 1) shared[t] += shared[t + step];
    if (t == 0) out[blockIdx.x] = shared[0];
  }
}

int main() {
  int n = 1400, *out = zeros<int>(3);
  reduce<<<3, 256>>>(upload(spread<int>(n, -99, 99)), out, n);
  show(out, 3);
}
