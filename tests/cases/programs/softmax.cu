#include "arrays.h"

// A warp for each row.
__global__ void softmax(const float* in, float* out, int rows, int columns) {
  int row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  float top = -1e30f, total = 0;
  for (int i = lane; i < columns; i += 32) top = fmaxf(top, in[row * columns + i]);
  for (int step = 16; step > 0; step /= 2) top = fmaxf(top, __shfl_xor_sync(0xffffffff, top, step));
  for (int i = lane; i < columns; i += 32) total += expf(in[row * columns + i] - top);
  for (int step = 16; step > 0; step /= 2) total += __shfl_xor_sync(0xffffffff, total, step);
  for (int i = lane; i < columns; i += 32) out[row * columns + i] = expf(in[row * columns + i] - top) / total;
}

int main() {
  int rows = 11, columns = 75;
  float* out = zeros<float>(rows * columns);
  softmax<<<3, 128>>>(upload(spread<float>(rows * columns, -4, 4)), out, rows, columns);
  show(out, rows * columns);
}
