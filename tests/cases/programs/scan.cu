#include "arrays.h"

__device__ int warp_scan(int value, int lane) {
  for (int step = 1; step < 32; step *= 2) {
    int below = __shfl_up_sync(0xffffffff, value, step);
    if (lane >= step) value += below;
  }
  return value;
}

__global__ void scan(const int* in, int* out, int* totals, int n) {
  __shared__ int sums[32];
  int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x & 31, warp = threadIdx.x >> 5;
  int value = warp_scan(i < n ? in[i] : 0, lane);
  if (lane == 31) sums[warp] = value;
  __syncthreads();
  if (warp == 0) sums[lane] = warp_scan(lane < blockDim.x / 32 ? sums[lane] : 0, lane);
  __syncthreads();
  if (warp > 0) value += sums[warp - 1];
  if (i < n) out[i] = value;
  if (threadIdx.x == blockDim.x - 1) totals[blockIdx.x] = value;
}

__global__ void add_totals(int* out, const int* totals, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int block = 0; block < blockIdx.x && i < n; block++) out[i] += totals[block];
}

int main() {
  int n = 700, *out = zeros<int>(n), *totals = zeros<int>(3);
  scan<<<3, 256>>>(upload(spread<int>(n, -50, 50)), out, totals, n);
  add_totals<<<3, 256>>>(out, totals, n);
  show(out, n);
}
