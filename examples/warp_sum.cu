// Right on NVIDIA's 32 lanes. On AMD's 64, a port that only renames would drop half of the sum.
#include <cstdio>
#include <cuda_runtime.h>

__global__ void sum(const int* values, int* total, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int value = i < n ? values[i] : 0;
  for (int offset = 16; offset > 0; offset /= 2) value += __shfl_down_sync(0xffffffff, value, offset);
  if (threadIdx.x % warpSize == 0) atomicAdd(total, value);
}

int main() {
  const int n = 1000;
  int *values, *total;
  cudaMallocManaged(&values, n * sizeof(int));
  cudaMallocManaged(&total, sizeof(int));
  for (int i = 0; i < n; i++) values[i] = i + 1;
  *total = 0;
  sum<<<(n + 255) / 256, 256>>>(values, total, n);
  cudaDeviceSynchronize();
  printf("1 + 2 + ... + %d = %d\n", n, *total);
}
