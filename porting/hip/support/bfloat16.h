// Conversions of bfloat16 that HIP 6 lacks.
// Stands in for: __float2bfloat162_rn __floats2bfloat162_rn __float2bfloat16_rz __float2bfloat16_rd
// Stands in for: __float2bfloat16_ru __int2bfloat16_rn __uint2bfloat16_rn __bfloat162int_rn __bfloat162int_rz
// Stands in for: __bfloat162int_rd __bfloat162int_ru
#ifndef HIP_SUPPORT_BFLOAT16_H
#define HIP_SUPPORT_BFLOAT16_H

#include <hip/hip_runtime.h>
#include <hip/hip_bf16.h>

namespace ported {

__host__ __device__ inline __hip_bfloat162 floats2bfloat162_rn(float low, float high) {
  return __hip_bfloat162(__float2bfloat16(low), __float2bfloat16(high));
}

__host__ __device__ inline __hip_bfloat162 float2bfloat162_rn(float both) { return floats2bfloat162_rn(both, both); }

// A bfloat16 is a float's upper half, so the next one away from zero is one more.
__device__ inline __hip_bfloat16 truncated(float value, bool away_if_inexact) {
  if (value != value) return __float2bfloat16(value);
  const unsigned bits = __float_as_uint(value);
  return __ushort_as_bfloat16((bits >> 16) + (away_if_inexact && bits << 16));
}

__device__ inline __hip_bfloat16 float2bfloat16_rz(float value) { return truncated(value, false); }
__device__ inline __hip_bfloat16 float2bfloat16_rd(float value) { return truncated(value, value < 0); }
__device__ inline __hip_bfloat16 float2bfloat16_ru(float value) { return truncated(value, value > 0); }

__device__ inline __hip_bfloat16 int2bfloat16_rn(int value) { return __double2bfloat16(value); }
__device__ inline __hip_bfloat16 uint2bfloat16_rn(unsigned value) { return __double2bfloat16(value); }
__device__ inline int bfloat162int_rn(__hip_bfloat16 value) { return __float2int_rn(__bfloat162float(value)); }
__device__ inline int bfloat162int_rz(__hip_bfloat16 value) { return __float2int_rz(__bfloat162float(value)); }
__device__ inline int bfloat162int_rd(__hip_bfloat16 value) { return __float2int_rd(__bfloat162float(value)); }
__device__ inline int bfloat162int_ru(__hip_bfloat16 value) { return __float2int_ru(__bfloat162float(value)); }

}  // namespace ported

#endif
