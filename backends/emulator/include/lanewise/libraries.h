// Libraries that a program may set up and tear down. A run stops only if it asks one of them for work.
#pragma once
#include <lanewise/runtime.h>

#define LANEWISE_SUCCEEDS(Status, name) \
  template <class... A> Status name(A&&...) { return Status(0); }

#define LANEWISE_LIBRARY(name, Status, success) \
  enum Status { success };                      \
  using name##Handle_t = struct name##Context*; \
  LANEWISE_SUCCEEDS(Status, name##Create)       \
  LANEWISE_SUCCEEDS(Status, name##Destroy)      \
  LANEWISE_SUCCEEDS(Status, name##SetStream)    \
  inline const char* name##GetErrorString(Status) { return "success"; }

LANEWISE_LIBRARY(cudnn, cudnnStatus_t, CUDNN_STATUS_SUCCESS)
LANEWISE_LIBRARY(cusparse, cusparseStatus_t, CUSPARSE_STATUS_SUCCESS)
LANEWISE_LIBRARY(cusolverDn, cusolverStatus_t, CUSOLVER_STATUS_SUCCESS)
LANEWISE_LIBRARY(cufft, cufftResult, CUFFT_SUCCESS)

using cufftHandle = int;
using cufftReal = float;
using cufftComplex = float2;
using cufftDoubleComplex = double2;
enum cufftType { CUFFT_R2C, CUFFT_C2R, CUFFT_C2C, CUFFT_D2Z, CUFFT_Z2D, CUFFT_Z2Z };
LANEWISE_SUCCEEDS(cufftResult, cufftPlan1d)
LANEWISE_SUCCEEDS(cufftResult, cufftPlan2d)
LANEWISE_SUCCEEDS(cufftResult, cufftPlan3d)

// No numbers are drawn: the vendors' sequences differ, and any other would be a guess.
enum curandStatus_t { CURAND_STATUS_SUCCESS };
enum curandRngType_t {
  CURAND_RNG_PSEUDO_DEFAULT,
  CURAND_RNG_PSEUDO_XORWOW,
  CURAND_RNG_PSEUDO_MTGP32,
  CURAND_RNG_PSEUDO_PHILOX4_32_10
};
using curandGenerator_t = struct curandGenerator_st*;
using curandState_t = struct curandState {};
LANEWISE_SUCCEEDS(curandStatus_t, curandCreateGenerator)
LANEWISE_SUCCEEDS(curandStatus_t, curandDestroyGenerator)
LANEWISE_SUCCEEDS(curandStatus_t, curandSetPseudoRandomGeneratorSeed)
LANEWISE_SUCCEEDS(curandStatus_t, curandSetStream)

#ifdef LANEWISE_HIP
LANEWISE_SUCCEEDS(int, roctxRangePush)
LANEWISE_SUCCEEDS(int, roctxRangePushA)
LANEWISE_SUCCEEDS(int, roctxRangePop)
LANEWISE_SUCCEEDS(void, roctxMark)
LANEWISE_SUCCEEDS(void, roctxMarkA)
#else
LANEWISE_SUCCEEDS(int, nvtxRangePush)
LANEWISE_SUCCEEDS(int, nvtxRangePushA)
LANEWISE_SUCCEEDS(int, nvtxRangePop)
LANEWISE_SUCCEEDS(void, nvtxMark)
LANEWISE_SUCCEEDS(void, nvtxMarkA)
#endif
