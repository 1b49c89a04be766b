// target: a100
constexpr int ROWS = 128;
struct Pair { double value; int index; };

template <class T, int N> __global__ void tiled(T* out) {
  __shared__ T big[N][64];  // expect: shared-memory-limit error
  __shared__ Pair small[64], unused[8192];
  big[0][threadIdx.x] = small[0].index;
}
__global__ void fits(float* out) {
  __shared__ float exactly[ROWS][96];
  exactly[0][threadIdx.x] = 0;
}
__global__ void dynamic(float* out) {}
__global__ void __launch_bounds__(128) bounded(float* out) {}  // expect: block-size error

__global__ void sums(const float* x, float* total, int* count, int* bins, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(total, x[i]);  // expect: atomic-contention
  atomicAdd(&count[blockIdx.x], i);  // expect: atomic-contention info
  if (threadIdx.x % 32 == 0) atomicAdd(total, x[i]);
  if (x[i] > 0) atomicAdd(count, 1);
  atomicAdd(&bins[int(x[i])], 1);
  bins[atomicAdd(count, 1)] = i;
}

__global__ void newer(float* out) {
  asm volatile("wgmma.fence.sync.aligned;");  // expect: unsupported-feature error
  out[0] = __shfl_down(out[1], 1);  // expect: unsupported-feature error
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.commit_group;");
#endif
  if constexpr (ROWS < 0) asm volatile("tcgen05.fence::before_thread_sync;");
  asm volatile("cp.async.commit_group;");
}

void launch(double* d, float* out, int n) {
  tiled<double, ROWS><<<1, 64>>>(d);
  dynamic<<<n, 256, 64 * 1024>>>(out);  // expect: shared-memory-limit error
  dynamic<<<n, 256, 12288 * sizeof(float)>>>(out);
  dim3 square(64, 64);
  dynamic<<<n, square>>>(out);  // expect: block-size error
  dynamic<<<n, 48>>>(out);  // expect: block-size
  dynamic<<<n, 1000>>>(out);  // expect: block-size info
  dynamic<<<1, 1>>>(out);
  dynamic<<<n, n>>>(out);
  bounded<<<n, 256>>>(out);
}
