// How many threads a second the emulator runs, and in how much memory: `lanewise run benchmarks/shuffle_reduction.cu`.
#include <sys/resource.h>

#include <chrono>
#include <cstdio>
#include <vector>

__device__ int warp_sum(int value) {
  for (int step = 16; step; step /= 2) value += __shfl_down_sync(0xffffffff, value, step);
  return value;
}

__global__ void reduce(const int* in, int* total) {
  __shared__ int partial[32];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  int value = warp_sum(in[blockIdx.x * blockDim.x + threadIdx.x]);
  if (lane == 0) partial[warp] = value;
  __syncthreads();
  if (warp > 0) return;
  value = warp_sum(lane < blockDim.x / 32 ? partial[lane] : 0);
  if (lane == 0) atomicAdd(total, value);
}

static double cpu_seconds() { return double(clock()) / CLOCKS_PER_SEC; }

int main() {
  constexpr int n = 1 << 26, rounds = 4;
  std::vector<int> ones(n, 1);
  int *in, *total, sum;
  cudaMalloc(&in, n * sizeof(int));
  cudaMalloc(&total, sizeof(int));
  cudaMemcpy(in, ones.data(), n * sizeof(int), cudaMemcpyHostToDevice);
  cudaMemset(total, 0, sizeof(int));

  // The first rounds spend a second each with every access watched. The total grows, so no round repeats another.
  for (int round = 1; round <= rounds; round++) {
    auto start = std::chrono::steady_clock::now();
    double cpu_start = cpu_seconds();
    reduce<<<n / 256, 256>>>(in, total);
    double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    printf("round %d: %.1f million threads a second, %.1f million a CPU second\n", round, n / seconds / 1e6,
           n / (cpu_seconds() - cpu_start) / 1e6);
  }
  cudaMemcpy(&sum, total, sizeof sum, cudaMemcpyDeviceToHost);
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("peak memory %ld MB, of which the program's own is %zu MB\n", usage.ru_maxrss >> 10, 2 * n * sizeof(int) >> 20);
  return sum != rounds * n;
}
