// Half and bfloat16 functions that HIP lacks, a `min` of two types, and a vector operator that it has too.
#include "drive.h"
#include <cuda_bf16.h>
#include <cuda_fp16.h>

__device__ float2 operator*(float2 a, float2 b) { return make_float2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

__global__ void kernel(const unsigned* in, unsigned* all) {
  Out out(all);
  const float a = int(in[threadIdx.x]) / 1e7f, b = int(in[THREADS + threadIdx.x]) / 1e8f;
  const __nv_bfloat162 pair = __floats2bfloat162_rn(a, b);
  out.real(__low2float(pair) + __high2float(__hmax2(pair, __float2bfloat162_rn(1.0f))));
  out.real(__bfloat162float(__float2bfloat16_rd(a)));
  out.real(__bfloat162float(__float2bfloat16_ru(a)));
  out.real(__bfloat162float(__float2bfloat16_rz(a)));
  const half2 halves = __hmin2(__floats2half2_rn(a, b), __shfl_xor_sync(~0u, __floats2half2_rn(b, a), 1));
  out.real(__low2float(halves) - __high2float(halves));
  out.real(__low2float(__hfma2_relu(halves, halves, halves)) + __high2float(__hmul2_rn(halves, halves)));
  __shared__ half counts[2];
  __shared__ __nv_bfloat162 both;
  if (threadIdx.x == 0) counts[0] = counts[1] = __float2half(0), both = __float2bfloat162_rn(0);
  __syncthreads();
  atomicAdd(&counts[threadIdx.x % 2], __float2half(in[threadIdx.x] % 4));
  atomicAdd(&both, __floats2bfloat162_rn(1, in[threadIdx.x] % 2));
  __syncthreads();
  out.real(__half2float(counts[0]) * __half2float(counts[1]) + __low2float(both) / __high2float(both));
  out(in[min(int(a), blockDim.x - 1) / 2]);
  const float2 product = make_float2(int(a), int(b)) * make_float2(2, 3);
  out.real(product.x + product.y);
}

int main() { return drive(kernel); }
