// Libraries that a program may set up and tear down. A run stops only if it asks one of them for work.
#pragma once
#include <lanewise/runtime.h>

#define LANEWISE_SUCCEEDS(Status, name) \
  template <class... A> Status name(A&&...) { return Status(0); }

// Programs test the libraries' own include guards, to define helpers that name each status.
#ifdef LANEWISE_HIP
#define HIPSPARSE_H
#define HIPFFT_H_
#define HIPRAND_H_
#else
#define CUSPARSEAPI
#define CUSOLVER_COMMON_H_
#define _CUFFT_H_
#define CURAND_H_
#endif

enum cudnnStatus_t { CUDNN_STATUS_SUCCESS };
enum cusparseStatus_t {
  CUSPARSE_STATUS_SUCCESS,
  CUSPARSE_STATUS_NOT_INITIALIZED,
  CUSPARSE_STATUS_ALLOC_FAILED,
  CUSPARSE_STATUS_INVALID_VALUE,
  CUSPARSE_STATUS_ARCH_MISMATCH,
  CUSPARSE_STATUS_MAPPING_ERROR,
  CUSPARSE_STATUS_EXECUTION_FAILED,
  CUSPARSE_STATUS_INTERNAL_ERROR,
  CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED,
  CUSPARSE_STATUS_NOT_SUPPORTED,
  CUSPARSE_STATUS_ZERO_PIVOT
};
enum cusolverStatus_t {
  CUSOLVER_STATUS_SUCCESS,
  CUSOLVER_STATUS_NOT_INITIALIZED,
  CUSOLVER_STATUS_ALLOC_FAILED,
  CUSOLVER_STATUS_INVALID_VALUE,
  CUSOLVER_STATUS_ARCH_MISMATCH,
  CUSOLVER_STATUS_MAPPING_ERROR,
  CUSOLVER_STATUS_EXECUTION_FAILED,
  CUSOLVER_STATUS_INTERNAL_ERROR,
  CUSOLVER_STATUS_MATRIX_TYPE_NOT_SUPPORTED,
  CUSOLVER_STATUS_NOT_SUPPORTED,
  CUSOLVER_STATUS_ZERO_PIVOT,
  CUSOLVER_STATUS_INVALID_LICENSE
};
enum cufftResult {
  CUFFT_SUCCESS,
  CUFFT_INVALID_PLAN,
  CUFFT_ALLOC_FAILED,
  CUFFT_INVALID_TYPE,
  CUFFT_INVALID_VALUE,
  CUFFT_INTERNAL_ERROR,
  CUFFT_EXEC_FAILED,
  CUFFT_SETUP_FAILED,
  CUFFT_INVALID_SIZE,
  CUFFT_UNALIGNED_DATA,
  CUFFT_INCOMPLETE_PARAMETER_LIST,
  CUFFT_INVALID_DEVICE,
  CUFFT_PARSE_ERROR,
  CUFFT_NO_WORKSPACE,
  CUFFT_NOT_IMPLEMENTED,
  CUFFT_LICENSE_ERROR,
  CUFFT_NOT_SUPPORTED,
  CUFFT_MISSING_DEPENDENCY,
  CUFFT_NVRTC_FAILURE,
  CUFFT_NVJITLINK_FAILURE,
  CUFFT_NVSHMEM_FAILURE
};
enum curandStatus_t {
  CURAND_STATUS_SUCCESS,
  CURAND_STATUS_VERSION_MISMATCH,
  CURAND_STATUS_NOT_INITIALIZED,
  CURAND_STATUS_ALLOCATION_FAILED,
  CURAND_STATUS_TYPE_ERROR,
  CURAND_STATUS_OUT_OF_RANGE,
  CURAND_STATUS_LENGTH_NOT_MULTIPLE,
  CURAND_STATUS_DOUBLE_PRECISION_REQUIRED,
  CURAND_STATUS_LAUNCH_FAILURE,
  CURAND_STATUS_PREEXISTING_FAILURE,
  CURAND_STATUS_INITIALIZATION_FAILED,
  CURAND_STATUS_ARCH_MISMATCH,
  CURAND_STATUS_INTERNAL_ERROR
};

#define LANEWISE_LIBRARY(name, Status)          \
  using name##Handle_t = struct name##Context*; \
  LANEWISE_SUCCEEDS(Status, name##Create)       \
  LANEWISE_SUCCEEDS(Status, name##Destroy)      \
  LANEWISE_SUCCEEDS(Status, name##SetStream)    \
  inline const char* name##GetErrorString(Status) { return "success"; }

LANEWISE_LIBRARY(cudnn, cudnnStatus_t)
LANEWISE_LIBRARY(cusparse, cusparseStatus_t)
LANEWISE_LIBRARY(cusolverDn, cusolverStatus_t)
LANEWISE_LIBRARY(cufft, cufftResult)

using cufftHandle = int;
using cufftReal = float;
using cufftComplex = float2;
using cufftDoubleComplex = double2;
enum cufftType { CUFFT_R2C, CUFFT_C2R, CUFFT_C2C, CUFFT_D2Z, CUFFT_Z2D, CUFFT_Z2Z };
LANEWISE_SUCCEEDS(cufftResult, cufftPlan1d)
LANEWISE_SUCCEEDS(cufftResult, cufftPlan2d)
LANEWISE_SUCCEEDS(cufftResult, cufftPlan3d)

// No numbers are drawn: the vendors' sequences differ, and any other would be a guess.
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
