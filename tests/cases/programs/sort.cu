#include "arrays.h"

__global__ void bitonic_sort(int* values) {
  extern __shared__ int keys[];
  unsigned t = threadIdx.x;
  keys[t] = values[blockIdx.x * blockDim.x + t];
  __syncthreads();
  for (unsigned size = 2; size <= blockDim.x; size <<= 1)
    for (unsigned step = size >> 1; step > 0; step >>= 1) {
      unsigned other = t ^ step;
      if (other > t && (keys[t] > keys[other]) == ((t & size) == 0)) {
        int own = keys[t];
        keys[t] = keys[other];
        keys[other] = own;
      }
      __syncthreads();
    }
  values[blockIdx.x * blockDim.x + t] = keys[t];
}

int main() {
  int* values = upload(spread<int>(3 * 128, -999, 999));
  bitonic_sort<<<3, 128, 128 * sizeof(int)>>>(values);
  show(values, 3 * 128);
}
