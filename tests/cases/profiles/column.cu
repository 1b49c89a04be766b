// lanewise: launch <<<4, dim3(32, 32)>>>(in=f32[4096], out=f32[4096])
__global__ void column(const float* in, float* out) {
  __shared__ float tile[32][32];
  int at = blockIdx.x * 1024 + threadIdx.y * 32 + threadIdx.x;
  tile[threadIdx.y][threadIdx.x] = in[at];
  __syncthreads();
  out[at] = tile[threadIdx.x][threadIdx.y];
}
