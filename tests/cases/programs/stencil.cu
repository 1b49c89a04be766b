#include "arrays.h"

constexpr int RADIUS = 2, THREADS = 128;
__constant__ float weights[2 * RADIUS + 1] = {0.1f, 0.25f, 0.4f, 0.2f, 0.05f};

__global__ void stencil(const float* in, float* out, int n) {
  __shared__ float tile[THREADS + 2 * RADIUS];
  int first = blockIdx.x * THREADS - RADIUS;
  for (int at = threadIdx.x; at < THREADS + 2 * RADIUS; at += THREADS)
    tile[at] = first + at >= 0 && first + at < n ? in[first + at] : 0;
  __syncthreads();
  float sum = 0;
  for (int tap = 0; tap <= 2 * RADIUS; tap++) sum += weights[tap] * tile[threadIdx.x + tap];
  int i = blockIdx.x * THREADS + threadIdx.x;
  if (i < n) out[i] = sum;
}

int main() {
  int n = 333;
  float* out = zeros<float>(n);
  stencil<<<3, THREADS>>>(upload(spread<float>(n, -1, 1)), out, n);
  show(out, n);
}
