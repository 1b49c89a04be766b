// Kernels that each tuning for CDNA has something to say about.
#include <hip/hip_runtime.h>

constexpr int TILE = 32, SIDE = 64, N = SIDE * SIDE, LIVE = 160;

__global__ void saxpy(int n, float a, const float* x, float* y) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    const float scaled = a * x[i];
    y[i] = scaled + y[i];
  }
}

__global__ void transpose(const float* in, float* out) {
  __shared__ float tile[TILE][TILE];
  for (int r = threadIdx.y; r < TILE; r += blockDim.y)
    tile[r][threadIdx.x] = in[(blockIdx.y * TILE + r) * SIDE + blockIdx.x * TILE + threadIdx.x];
  __syncthreads();
  for (int r = threadIdx.y; r < TILE; r += blockDim.y)
    out[(blockIdx.x * TILE + r) * SIDE + blockIdx.y * TILE + threadIdx.x] = tile[threadIdx.x][r];
}

// It keeps more values live than a thread of a block of 1,024 has registers.
__global__ void mix(const float* in, float* out, int rounds) {
  float live[LIVE];
#pragma unroll
  for (int j = 0; j < LIVE; j++) live[j] = in[threadIdx.x + j];
  for (int round = 0; round < rounds; round++) {
#pragma unroll
    for (int j = 0; j < LIVE; j++) live[j] = 0.5f * (live[j] + live[(j + 7) % LIVE]);
  }
  float sum = 0;
#pragma unroll
  for (int j = 0; j < LIVE; j++) sum += live[j];
  out[threadIdx.x] = sum;
}

int main() {
  static float host[N];
  float *x, *y;
  for (int i = 0; i < N; i++) host[i] = i % 19 - 7;
  hipMalloc(&x, sizeof host);
  hipMalloc(&y, sizeof host);
  hipMemcpy(x, host, sizeof host, hipMemcpyHostToDevice);
  transpose<<<dim3(SIDE / TILE, SIDE / TILE), dim3(TILE, 8)>>>(x, y);
  saxpy<<<5, 96>>>(N - 3, 2, x, y);
  mix<<<1, 128>>>(x, y, 3);
  return hipMemcpy(host, y, sizeof host, hipMemcpyDeviceToHost);
}
