// A kernel with no main. The comment below is all the harness that it needs.

// lanewise: launch <<<4, 256>>>(n=1000, keys=i32[n] < 16, counts=i32[16])
__global__ void histogram(const int* keys, int* counts, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int key = i < n ? keys[i] : -1;
  for (int bin = 0; bin < 16; bin++) {
    unsigned votes = __ballot_sync(0xffffffff, key == bin);
    if (threadIdx.x % 32 == 0) atomicAdd(&counts[bin], __popc(votes));
  }
}
