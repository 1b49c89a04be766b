// target: h100
#include <cooperative_groups.h>
namespace cg = cooperative_groups;
#define TILE 32
typedef float real;

__global__ void column(real* out) {
  __shared__ real tile[TILE][TILE];
  tile[threadIdx.x][threadIdx.y] = 1;  // expect: bank-conflict
  __syncthreads();
  out[threadIdx.y * TILE + threadIdx.x] = tile[threadIdx.y][threadIdx.x];
}

__global__ void swizzled(float* out) {
  __shared__ float tile[32][32];
  tile[threadIdx.x][threadIdx.y ^ threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.y][0] + tile[0][threadIdx.x / 2];
}

__global__ void interleaved(float* out) {
  extern __shared__ float s[];
  cg::thread_block block = cg::this_thread_block();
  unsigned t = block.thread_rank();
  s[t] = out[t];
  for (unsigned step = 1; step < blockDim.x; step *= 2) {
    block.sync();
    int i = 2 * step * t;
    if (i < blockDim.x) s[i] += s[i + step];  // expect: bank-conflict, bank-conflict
  }
}

__global__ void by_modulo(float* out) {
  __shared__ float s[256];
  s[threadIdx.x] = out[threadIdx.x];
  for (unsigned step = 1; step < blockDim.x; step *= 2) {
    __syncthreads();
    if (threadIdx.x % (2 * step) == 0) s[threadIdx.x] += s[threadIdx.x + step];
  }
}

__global__ void widths(float* out, int pitch) {
  __shared__ double d[256];
  __shared__ char c[256];
  __shared__ __align__(16) float f[1024], g[1024];
  int t = threadIdx.x;
  d[t] = c[t] = 0;
  for (int k = 0; k < 1; k++) reinterpret_cast<float4*>(f)[t] = make_float4(0, 0, 0, 0);
  __syncthreads();
  for (int k = 0; k < 4; k++) out[t] += f[4 * t + k] + f[t * pitch] + f[3 * t];
  for (int k = 0; k < 4; k++) out[t] += g[2 * t];  // expect: bank-conflict info
}

__device__ float row_sum(const float (*rows)[64], int row) {
  float sum = 0;
  for (int k = 0; k < 64; k++) sum += rows[row][k];  // expect: bank-conflict
  return sum;
}
__global__ void in_a_helper(float* out) {
  __shared__ float rows[64][64];
  for (int r = 0; r < 64; r++) rows[r][threadIdx.x] = r;
  __syncthreads();
  out[threadIdx.x] = row_sum(rows, threadIdx.x);
}

void launch(float* out) {
  column<<<1, dim3(TILE, TILE)>>>(out);
  swizzled<<<1, dim3(32, 32)>>>(out);
  interleaved<<<1, 256, 1024>>>(out);
  by_modulo<<<1, 256>>>(out);
  widths<<<1, 256>>>(out, 1);
  in_a_helper<<<1, 64>>>(out);
}
