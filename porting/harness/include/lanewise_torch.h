// The few of PyTorch's names that kernels themselves use, for running them without PyTorch.
#pragma once
#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#else
#include <cuda_runtime.h>
#endif
#include <cassert>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#ifdef __HIPCC__
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#define LANEWISE_BFLOAT16 __hip_bfloat16
#else
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define LANEWISE_BFLOAT16 __nv_bfloat16
#endif

namespace c10 {

// As in PyTorch, it is computed in float, and rounded when both operands are narrow.
template <class Stored> struct Narrow {
#ifdef LANEWISE_DEVICE_FILE
  static constexpr auto lanewise_element = Stored::lanewise_element;
#endif
  Stored value;

  Narrow() = default;
  __host__ __device__ Narrow(float wide) : value(wide) {}
  __host__ __device__ operator float() const { return float(value); }
  __host__ __device__ Narrow operator-() const { return -float(*this); }

#define LANEWISE_OPERATOR(op)                                                                       \
  __host__ __device__ Narrow& operator op##=(float other) { return *this = float(*this) op other; } \
  template <class T, class = std::enable_if_t<std::is_same_v<T, Narrow>>>                           \
  __host__ __device__ Narrow operator op(T other) const { return float(*this) op float(other); }
  LANEWISE_OPERATOR(+)
  LANEWISE_OPERATOR(-)
  LANEWISE_OPERATOR(*)
  LANEWISE_OPERATOR(/)
#undef LANEWISE_OPERATOR
};

using Half = Narrow<__half>;
using BFloat16 = Narrow<LANEWISE_BFLOAT16>;

}  // namespace c10

namespace at {
using c10::BFloat16;
using c10::Half;
template <class T> using opmath_type = std::conditional_t<std::is_class_v<T>, float, T>;
template <class T, bool> using acc_type = std::conditional_t<std::is_integral_v<T>, int64_t, opmath_type<T>>;
}  // namespace at

namespace torch {
using namespace at;
}

#define CUDA_KERNEL_ASSERT(condition) assert(condition)
#define C10_WARP_SIZE warpSize
