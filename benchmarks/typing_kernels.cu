// Everyday kernels, some with faults, for typing_latency.py to make long files of.
#define TILE 32
constexpr int THREADS = 256;

__device__ __forceinline__ float warp_sum(float v) {
  for (int offset = 16; offset > 0; offset /= 2) v += __shfl_xor_sync(0xffffffff, v, offset);
  return v;
}

__device__ float block_sum(float v) {
  __shared__ float partial[32];
  const int lane = threadIdx.x % 32;
  const int warp = threadIdx.x / 32;
  v = warp_sum(v);
  if (lane == 0) partial[warp] = v;
  __syncthreads();
  v = lane < blockDim.x / 32 ? partial[lane] : 0.0f;
  __syncthreads();
  return warp_sum(v);
}

// One block for each row.
__global__ void layer_norm(const float* x, const float* gamma, const float* beta, float* y, int columns) {
  const float* row = x + size_t(blockIdx.x) * columns;
  const int first = threadIdx.x;
  float sum = 0.0f, squares = 0.0f;
  for (int i = first; i < columns; i += blockDim.x) {
    const float v = row[i];
    sum += v;
    squares += v * v;
  }
  const float mean = block_sum(sum) / columns;
  const float scale = rsqrtf(block_sum(squares) / columns - mean * mean + 1e-5);
  for (int i = first; i < columns; i += blockDim.x) {
    y[size_t(blockIdx.x) * columns + i] = (row[i] - mean) * scale * gamma[i] + beta[i];
  }
}

template <int BLOCK>
__global__ void matmul(const float* a, const float* b, float* c, int m, int n, int k) {
  __shared__ float left[BLOCK][BLOCK];
  __shared__ float right[BLOCK][BLOCK];
  const int tx = threadIdx.x;
  const int ty = threadIdx.y;
  const int row = blockIdx.y * BLOCK + ty;
  const int column = blockIdx.x * BLOCK + tx;
  float sum = 0.0f;
  for (int start = 0; start < k; start += BLOCK) {
    left[ty][tx] = row < m && start + tx < k ? a[row * k + start + tx] : 0.0f;
    right[ty][tx] = column < n && start + ty < k ? b[(start + ty) * n + column] : 0.0f;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < BLOCK; i++) {
      sum += left[ty][i] * right[i][tx];
    }
    __syncthreads();
  }
  if (row < m && column < n) c[row * n + column] = sum;
}

__global__ void transpose(const float* in, float* out, int width, int height) {
  __shared__ float tile[TILE][TILE];
  int x = blockIdx.x * TILE + threadIdx.x;
  int y = blockIdx.y * TILE + threadIdx.y;
  for (int j = 0; j < TILE; j += 8) {
    if (x < width && y + j < height) tile[threadIdx.y + j][threadIdx.x] = in[(y + j) * width + x];
  }
  __syncthreads();
  x = blockIdx.y * TILE + threadIdx.x;
  y = blockIdx.x * TILE + threadIdx.y;
  for (int j = 0; j < TILE; j += 8) {
    if (x < height && y + j < width) out[(y + j) * height + x] = tile[threadIdx.x][threadIdx.y + j];
  }
}

__global__ void row_maximum(const float* in, float* out, int rows, int columns) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float most = in[row * columns];
  for (int i = 1; i < columns; i++) {
    most = fmaxf(most, in[row * columns + i]);
  }
  out[row] = most;
}

void run(const float* a, const float* b, float* c, int n) {
  const dim3 tiles((n + TILE - 1) / TILE, (n + TILE - 1) / TILE);
  layer_norm<<<n, THREADS>>>(a, b, b, c, n);
  matmul<TILE><<<tiles, dim3(TILE, TILE)>>>(a, b, c, n, n, n);
  transpose<<<tiles, dim3(TILE, 8)>>>(a, c, n, n);
  row_maximum<<<(n + THREADS - 1) / THREADS, THREADS>>>(a, c, n, n);
}

