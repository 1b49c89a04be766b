
// Full occupancy, which HIP counts in waves for each SIMD and CUDA in blocks.
#ifdef __HIP__
#define BOUND 8
#else
#define BOUND 2
#endif

namespace ops {
template <int N, class T> __global__ void __launch_bounds__(1024, BOUND) spills(const T* in, T* out, int n) {
  T v[N];
#pragma unroll
  for (int i = 0; i < N; i++) v[i] = in[i * n + threadIdx.x];
  for (int k = 0; k < n; k++)
#pragma unroll
    for (int i = 0; i < N; i++) v[i] = v[i] * v[(i + 7) % N] + k;
#pragma unroll
  for (int i = 0; i < N; i++) out[i * n + threadIdx.x] = v[i];
}
template __global__ void spills<72, float>(const float*, float*, int);
}

__device__ float twice(float x) { return 2 * x; }
extern "C" __global__ void indexed(const float* in, float* out, int n) {
  float v[100];
  for (int i = 0; i < n; i++) v[i] = twice(in[i]);
  out[threadIdx.x] = v[n / 2];
}

__global__ void staged(float* out) {
  __shared__ float s[10240];
  s[threadIdx.x] = out[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = s[int(out[0])];
}
__global__ void staged(int* out) { out[threadIdx.x] = 0; }

void launch(float* out) { staged<<<8, 64>>>(out); }
