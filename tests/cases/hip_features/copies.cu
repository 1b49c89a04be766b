// Asynchronous copies, in PTX and through the pipeline primitives. It checks itself.
#include "drive.h"
#include <cassert>
#include <cuda_pipeline.h>

#define LOAD(to, from) asm volatile("ld.global.nc.v2.u32 {%0, %1}, [%2];" : "=r"(to.x), "=r"(to.y) : "l"(from))

__global__ void kernel(const unsigned* in, unsigned*) {
  __shared__ __align__(16) unsigned first[2 * THREADS], second[THREADS];
  const unsigned to = __cvta_generic_to_shared(first + 2 * threadIdx.x);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(to), "l"(in + 2 * threadIdx.x), "r"(threadIdx.x % 2 ? 8 : 4));
  asm volatile("cp.async.commit_group;");
  __pipeline_memcpy_async(second + threadIdx.x, in + 2 * THREADS + threadIdx.x, 4);
  __pipeline_commit();
  asm volatile("cp.async.wait_group 0;");
  __pipeline_wait_prior(0);
  __syncthreads();
  const int other = THREADS - 1 - threadIdx.x;
  uint2 pair;
  LOAD(pair, in + 2 * other);
  assert(first[2 * other] == pair.x && first[2 * other + 1] == (other % 2 ? pair.y : 0));
  assert(second[other] == in[2 * THREADS + other]);
}

int main() { return drive(kernel); }
