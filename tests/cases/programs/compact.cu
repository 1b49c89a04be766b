#include "arrays.h"

// Each warp moves its positive values to the front of its own 32 places.
__global__ void compact(const int* in, int* out, int* counts, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
  unsigned present = __ballot_sync(0xffffffff, i < n);
  if (i >= n) return;
  unsigned kept = __ballot_sync(present, in[i] > 0);
  if (in[i] > 0) out[i - lane + __popc(kept & ((1u << lane) - 1))] = in[i];
  int first = __shfl_sync(present, in[i], 0);
  if (lane == 1) counts[i / 32] = __popc(kept) * 100 + first;
}

int main() {
  int n = 365, *out = zeros<int>(n), *counts = zeros<int>(12);
  compact<<<3, 128>>>(upload(spread<int>(n, -9, 9)), out, counts, n);
  show(out, n);
  show(counts, 12);
}
