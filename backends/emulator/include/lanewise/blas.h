// The BLAS routines that kernels are usually checked against. They run on the host, and sum in double precision.
#pragma once
#include <lanewise/halves.h>

#ifdef LANEWISE_HIP
#define HIPBLAS_H
#else
#define CUBLAS_API_H_
#endif

enum cublasStatus_t {
  CUBLAS_STATUS_SUCCESS,
  CUBLAS_STATUS_NOT_INITIALIZED,
  CUBLAS_STATUS_ALLOC_FAILED = 3,
  CUBLAS_STATUS_INVALID_VALUE = 7,
  CUBLAS_STATUS_ARCH_MISMATCH,
  CUBLAS_STATUS_MAPPING_ERROR = 11,
  CUBLAS_STATUS_EXECUTION_FAILED = 13,
  CUBLAS_STATUS_INTERNAL_ERROR,
  CUBLAS_STATUS_NOT_SUPPORTED,
  CUBLAS_STATUS_LICENSE_ERROR,
#ifdef LANEWISE_HIP
  HIPBLAS_STATUS_HANDLE_IS_NULLPTR,
  HIPBLAS_STATUS_INVALID_ENUM,
  HIPBLAS_STATUS_UNKNOWN
#endif
};
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C };
enum cublasPointerMode_t { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE };
enum cublasMath_t { CUBLAS_DEFAULT_MATH, CUBLAS_TENSOR_OP_MATH, CUBLAS_PEDANTIC_MATH, CUBLAS_TF32_TENSOR_OP_MATH };
enum cublasGemmAlgo_t { CUBLAS_GEMM_DEFAULT = -1, CUBLAS_GEMM_DFALT = -1, CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99 };
enum cublasComputeType_t {
  CUBLAS_COMPUTE_16F = 64,
  CUBLAS_COMPUTE_32F = 68,
  CUBLAS_COMPUTE_32F_PEDANTIC,
  CUBLAS_COMPUTE_64F,
  CUBLAS_COMPUTE_32I = 72,
  CUBLAS_COMPUTE_32F_FAST_16F = 74,
  CUBLAS_COMPUTE_32F_FAST_16BF,
  CUBLAS_COMPUTE_32F_FAST_TF32
};

struct cublasContext {
  cudaStream_t stream;
};
using cublasHandle_t = cublasContext*;
using cublasLtHandle_t = cublasContext*;

namespace lanewise {

// Column-major.
struct Matrix {
  const void* data;
  cudaDataType type;
  int leading;
  long long stride = 0;  // From one of a batch to the next.
  bool is_transposed = false;
};

struct Gemm {
  int m, n, k;
  const void *alpha, *beta;
  cudaDataType scalar_type;
  Matrix a, b, c;
  int batch = 1;
};

cublasStatus_t gemm(cublasHandle_t handle, const Gemm& product);

constexpr cudaDataType scalar_type(cudaDataType compute) { return compute; }
constexpr cudaDataType scalar_type(cublasComputeType_t compute) {
  if (compute == CUBLAS_COMPUTE_16F) return CUDA_R_16F;
  return compute == CUBLAS_COMPUTE_64F ? CUDA_R_64F : compute == CUBLAS_COMPUTE_32I ? CUDA_R_32I : CUDA_R_32F;
}

}  // namespace lanewise

inline cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return *handle = new cublasContext{}, CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasDestroy(cublasHandle_t handle) { return delete handle, CUBLAS_STATUS_SUCCESS; }
inline cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) { return cublasCreate(handle); }
inline cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return cublasDestroy(handle); }
inline cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t) { return CUBLAS_STATUS_SUCCESS; }
inline cublasStatus_t cublasSetPointerMode(cublasHandle_t, cublasPointerMode_t) { return CUBLAS_STATUS_SUCCESS; }
inline cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return handle->stream = stream, CUBLAS_STATUS_SUCCESS;
}
inline const char* cublasGetStatusString(cublasStatus_t status) { return status ? "the call failed" : "success"; }

inline cublasStatus_t cublasSetMatrix(int rows, int columns, int size, const void* from, int from_leading, void* to,
                                      int to_leading) {
  bool failed = cudaMemcpy2D(to, size_t(to_leading) * size, from, size_t(from_leading) * size, size_t(rows) * size,
                             columns, cudaMemcpyDefault);
  return failed ? CUBLAS_STATUS_MAPPING_ERROR : CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasSetVector(int n, int size, const void* from, int from_step, void* to, int to_step) {
  return cublasSetMatrix(1, n, size, from, from_step, to, to_step);
}
constexpr auto cublasGetMatrix = cublasSetMatrix;
constexpr auto cublasGetVector = cublasSetVector;

template <class Compute>
cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                          int n, int k, const void* alpha, const void* a, cudaDataType a_type, int lda,
                                          long long a_stride, const void* b, cudaDataType b_type, int ldb,
                                          long long b_stride, const void* beta, void* c, cudaDataType c_type, int ldc,
                                          long long c_stride, int batch, Compute compute, cublasGemmAlgo_t) {
  lanewise::Matrix left{a, a_type, lda, a_stride, op_a != CUBLAS_OP_N},
      right{b, b_type, ldb, b_stride, op_b != CUBLAS_OP_N};
  return lanewise::gemm(
      handle, {m, n, k, alpha, beta, lanewise::scalar_type(compute), left, right, {c, c_type, ldc, c_stride}, batch});
}

template <class Compute>
cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                            const void* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            Compute compute, cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0, beta, c,
                                    c_type, ldc, 0, 1, compute, algorithm);
}

// A vector is a matrix of one row, whose leading dimension is its step.
#define LANEWISE_BLAS(prefix, T, type)                                                                                \
  inline cublasStatus_t prefix##gemmStridedBatched(                                                                   \
      cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, const T* alpha,     \
      const T* a, int lda, long long a_stride, const T* b, int ldb, long long b_stride, const T* beta, T* c, int ldc, \
      long long c_stride, int batch) {                                                                                \
    return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type, lda, a_stride, b, type, ldb,       \
                                      b_stride, beta, c, type, ldc, c_stride, batch, type, CUBLAS_GEMM_DEFAULT);      \
  }                                                                                                                   \
  inline cublasStatus_t prefix##gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,    \
                                     int n, int k, const T* alpha, const T* a, int lda, const T* b, int ldb,          \
                                     const T* beta, T* c, int ldc) {                                                  \
    return prefix##gemmStridedBatched(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);  \
  }                                                                                                                   \
  inline cublasStatus_t prefix##gemv(cublasHandle_t handle, cublasOperation_t op, int m, int n, const T* alpha,       \
                                     const T* a, int lda, const T* x, int x_step, const T* beta, T* y, int y_step) {  \
    bool is_plain = op == CUBLAS_OP_N;                                                                                \
    return prefix##gemm(handle, CUBLAS_OP_N, is_plain ? CUBLAS_OP_T : CUBLAS_OP_N, 1, is_plain ? m : n,               \
                        is_plain ? n : m, alpha, x, x_step, a, lda, beta, y, y_step);                                 \
  }

LANEWISE_BLAS(cublasS, float, CUDA_R_32F)
LANEWISE_BLAS(cublasD, double, CUDA_R_64F)

#ifdef LANEWISE_HIP
using cublasHalf = unsigned short;
using cublasDatatype_t = cudaDataType;
constexpr cudaDataType CUBLAS_R_16F = CUDA_R_16F, CUBLAS_R_32F = CUDA_R_32F, CUBLAS_R_64F = CUDA_R_64F,
                       CUBLAS_R_16B = CUDA_R_16BF;
constexpr auto cublasStatusToString = cublasGetStatusString;
#define cublasGemmEx_v2 cublasGemmEx
#define cublasGemmStridedBatchedEx_v2 cublasGemmStridedBatchedEx
LANEWISE_BLAS(cublasH, cublasHalf, CUDA_R_16F)
#else
#define cublasCreate_v2 cublasCreate
#define cublasDestroy_v2 cublasDestroy
#define cublasSgemm_v2 cublasSgemm
#define cublasDgemm_v2 cublasDgemm
#endif
LANEWISE_BLAS(cublasH, __half, CUDA_R_16F)
