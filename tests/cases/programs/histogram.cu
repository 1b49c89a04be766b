#include "arrays.h"

constexpr int BINS = 200;

__global__ void histogram(const int* in, int* counts, int n) {
  __shared__ int own[BINS];
  for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) own[bin] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) atomicAdd(&own[in[i] % BINS], 1);
  __syncthreads();
  for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) atomicAdd(&counts[bin], own[bin]);
}

int main() {
  int n = 3001, *counts = zeros<int>(BINS);
  histogram<<<3, 128>>>(upload(spread<int>(n, 0, 1000)), counts, n);
  show(counts, BINS);
}
