// CUB, BLAS, and libraries that are only set up. It builds as CUDA and as HIP.
#include "check.h"
#ifdef __HIPCC__
#include <hipblas/hipblas.h>
#include <hipcub/hipcub.hpp>
#include <hiprand/hiprand.h>
#include <rccl/rccl.h>
namespace cub = hipcub;
#define BLAS(name) hipblas##name
#define OP(name) HIPBLAS_OP_##name
#else
#include <cublas_v2.h>
#include <cudnn.h>
#include <nccl.h>
#include <cub/cub.cuh>
#define BLAS(name) cublas##name
#define OP(name) CUBLAS_OP_##name
#endif

struct Running {
  int total;
  __device__ int operator()(int more) { return (total += more) - more; }
};

__global__ void primitives(int* values) {
  using Reduce = cub::BlockReduce<int, 128>;
  using Scan = cub::BlockScan<int, 128>;
  using Sort = cub::BlockRadixSort<float, 128, 2, int>;
  __shared__ union {
    Reduce::TempStorage reduce;
    Scan::TempStorage scan;
    Sort::TempStorage sort;
  } storage;
  __shared__ cub::WarpReduce<int, 16>::TempStorage warp_reduce[8];
  __shared__ cub::WarpScan<int>::TempStorage warp_scan[4];
  int t = threadIdx.x, items[2], total, sum;

  sum = cub::WarpReduce<int, 16>(warp_reduce[t / 16]).Sum(t);
  CHECK(t % 16 || sum == 16 * t + 120);
  cub::WarpScan<int>(warp_scan[t / warpSize]).ExclusiveSum(2, sum, total);
  CHECK(sum == t % warpSize * 2 && total == 2 * warpSize);

  cub::BlockLoad<int, 128, 2>().Load(values, items, 250, 0);
  sum = Reduce(storage.reduce).Sum(items);
  CHECK(t || sum == 249 * 125);
  __syncthreads();
  sum = Reduce(storage.reduce).Reduce(t * 37 % 101, cub::Max(), 3);
  CHECK(t || sum == 74);
  __syncthreads();
  Scan(storage.scan).InclusiveSum(items, items, total);
  CHECK(total == 249 * 125 && (t >= 125 || items[1] == (2 * t + 1) * (t + 1)));
  Running running{5};
  for (int round = 0; round < 2; round++) {
    __syncthreads();
    Scan(storage.scan).ExclusiveSum(1, sum, running);
    CHECK(sum == 5 + 128 * round + t);
  }
  __syncthreads();
  float keys[2] = {100.f - 2 * t, 99.f - 2 * t};
  items[0] = 2 * t, items[1] = 2 * t + 1;
  Sort(storage.sort).Sort(keys, items);
  CHECK(keys[0] == 2 * t - 155 && items[1] == 254 - 2 * t);
}

int main(int count, char**) {
  int* values = managed<int>(250);
  for (int i = 0; i < 250; i++) values[i] = i;
  primitives<<<1, 128>>>(values);

  // By columns, A is (1 3 5; 2 4 6).
  float *a = managed<float>(6), *c = managed<float>(4), two = 2, one = 1;
  for (int i = 0; i < 6; i++) a[i] = i + 1;
  c[1] = 1000;
  BLAS(Handle_t) blas;
  BLAS(Create)(&blas);
  CHECK(!BLAS(Sgemm)(blas, OP(N), OP(T), 2, 2, 3, &two, a, 2, a, 2, &one, c, 2));
  CHECK(c[0] == 70 && c[1] == 1088 && c[2] == 88 && c[3] == 112);
  CHECK(!BLAS(Sgemv)(blas, OP(N), 2, 3, &one, a, 2, a, 1, &one, c, 1) && c[0] == 92 && c[1] == 1116);
  CHECK(BLAS(Sgemm)(blas, OP(N), OP(N), 2, 2, 3, &two, a, 2, a, 2, &one, c, 2));
#ifndef __HIPCC__
  cudnnHandle_t dnn;
  CHECK(cudnnCreate(&dnn) == CUDNN_STATUS_SUCCESS);
  if (count > 1) cudnnSoftmaxForward(dnn, CUDNN_SOFTMAX_FAST, a, c);
#endif
  return done();
}
