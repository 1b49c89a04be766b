// target: h100
__device__ void meet() { __syncthreads(); }  // expect: divergent-barrier error

__global__ void in_a_helper(float* a) {
  if (threadIdx.x % 2) meet();
}

__global__ void bounded(float* a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) __syncthreads();  // expect: divergent-barrier
  for (int j = i; j < n; j += blockDim.x * gridDim.x) __syncthreads();  // expect: divergent-barrier
  if (a[i] > 0) __syncthreads();  // expect: divergent-barrier
}

__global__ void last_block(int n) {
  if (blockIdx.x * blockDim.x + threadIdx.x < n) __syncthreads();  // expect: divergent-barrier error
}
__global__ void whole_blocks(int n) {
  if (blockIdx.x * blockDim.x + threadIdx.x < n) __syncthreads();
  for (int i = threadIdx.x; i < n; i += blockDim.x) __syncthreads();
}

__global__ void skipping(float* a) {
  for (int k = 0; k < 8; k++) {
    if (threadIdx.x == k) continue;
    __syncthreads();  // expect: divergent-barrier error
  }
}

__global__ void uniform(float* a, int n, const int* lengths) {
  __shared__ int flag;
  if (blockIdx.x * blockDim.x + threadIdx.x >= n) return;
  if (blockIdx.x < n && a[blockIdx.x] > 0) __syncthreads();
  for (int k = 0; k < lengths[blockIdx.x]; k++) __syncthreads();
  if (threadIdx.x == 0) flag = n;
  __syncthreads();
  if (flag) __syncthreads();
  while (__syncthreads_or(a[threadIdx.x] > 0)) __syncthreads();
  int t = threadIdx.x;
  t = n;
  if (t > 3) __syncthreads();
  if (threadIdx.x / 1024 < n) __syncthreads();
  if (threadIdx.x < 32) __syncwarp();
}

__global__ void reverse(float* a) {
  __shared__ float s[256];
  s[threadIdx.x] = a[threadIdx.x];
  a[threadIdx.x] = s[255 - threadIdx.x];  // expect: missing-barrier
}

__global__ void broadcast(float* a) {
  __shared__ float scale;
  if (threadIdx.x == 0) scale = a[0];
  a[threadIdx.x] *= scale;  // expect: missing-barrier
}

__global__ void tiles(const float* a, float* out, int n) {
  __shared__ float tile[16][16];
  float sum = 0;
  for (int k = 0; k < n; k += 16) {
    tile[threadIdx.y][threadIdx.x] = a[(k + threadIdx.y) * n + threadIdx.x];  // expect: missing-barrier
    __syncthreads();
    for (int i = 0; i < 16; i++) sum += tile[i][threadIdx.x];
  }
  out[threadIdx.y * 16 + threadIdx.x] = sum;
}

__global__ void tree(float* a) {
  __shared__ float s[256];
  s[threadIdx.x] = a[threadIdx.x];
  __syncthreads();
  for (int d = 128; d > 0; d >>= 1)
    if (threadIdx.x < d) s[threadIdx.x] += s[threadIdx.x + d];  // expect: missing-barrier
}

__global__ void ordered(float* a, int n) {
  __shared__ float s[2][256], own[256], same;
  own[threadIdx.x] = a[threadIdx.x];
  same = n;
  a[threadIdx.x] = own[threadIdx.x] + own[threadIdx.x ^ 1] + same;
  int side = 0;
  for (int k = 0; k < n; k++) {
    s[side][threadIdx.x] = a[k];
    __syncthreads();
    a[threadIdx.x] += s[side][255 - threadIdx.x];
    side ^= 1;
  }
  __syncthreads();
  if (n > 5) s[0][threadIdx.x] = 0;
  else a[threadIdx.x] = s[0][255 - threadIdx.x];
  asm volatile("bar.sync 0;");
  a[threadIdx.x] = s[0][255 - threadIdx.x];
}

void launch(float* a, int n) {
  last_block<<<4, 256>>>(1000);
  whole_blocks<<<4, 256>>>(1024);
  tiles<<<1, dim3(16, 16)>>>(a, a, n);
}
