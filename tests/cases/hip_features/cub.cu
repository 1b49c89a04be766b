// CUB's warp primitives, whose width defaults to the hardware's.
#include "drive.h"
#include <cub/cub.cuh>

__global__ void kernel(const unsigned* in, unsigned* all) {
  using Reduce = cub::WarpReduce<unsigned>;
  __shared__ Reduce::TempStorage for_sums[THREADS / 32];
  __shared__ cub::WarpScan<unsigned>::TempStorage for_scans[THREADS / 32];
  Out out(all);
  unsigned v = in[threadIdx.x];
  const unsigned sum = Reduce(for_sums[threadIdx.x / 32]).Sum(v);
  out(threadIdx.x % 32 ? 0 : sum);
  cub::WarpScan<unsigned>(for_scans[threadIdx.x / 32]).InclusiveSum(v, v);
  out(v);
}

int main() { return drive(kernel); }
