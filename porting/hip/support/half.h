// Functions that HIP 6 lacks, for half and bfloat16 and their pairs.
// Stands in for: __hmax2 __hmin2 __hfma_relu __hfma2_relu __double2half htanh h2tanh
#ifndef HIP_SUPPORT_HALF_H
#define HIP_SUPPORT_HALF_H

#include "convert.h"

namespace ported {

template <class Pair, class Op> __device__ inline Pair each_half(Pair a, Pair b, Op op) {
  using Half = decltype(a.x);
  const auto apply = [=](Half x, Half y) { return convert<Half>(op(convert<float>(x), convert<float>(y))); };
  return Pair(apply(a.x, b.x), apply(a.y, b.y));
}

template <class Pair> __device__ inline Pair hmax2(Pair a, Pair b) {
  return each_half(a, b, [](float x, float y) { return fmaxf(x, y); });
}

template <class Pair> __device__ inline Pair hmin2(Pair a, Pair b) {
  return each_half(a, b, [](float x, float y) { return fminf(x, y); });
}

template <class Half> __device__ inline Half hfma_relu(Half a, Half b, Half c) {
  const Half sum = __hfma(a, b, c);
  return convert<float>(sum) < 0 ? convert<Half>(0.0f) : sum;
}

template <class Pair> __device__ inline Pair hfma2_relu(Pair a, Pair b, Pair c) {
  return each_half(__hfma2(a, b, c), a, [](float sum, float) { return sum < 0 ? 0.0f : sum; });
}

template <class Half> __device__ inline Half htanh(Half value) { return convert<Half>(tanhf(convert<float>(value))); }

template <class Pair> __device__ inline Pair h2tanh(Pair values) {
  return each_half(values, values, [](float value, float) { return tanhf(value); });
}

// This rounds twice, and so may be one step off where the float lies halfway between two halves.
__host__ __device__ inline __half double2half(double value) { return convert<__half>(value); }

}  // namespace ported

#endif
