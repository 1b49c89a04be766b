#pragma once
#include <cuda_runtime.h>

constexpr int THREADS = 128, RESULTS = 64;

// Gives each thread RESULTS words of output, in order.
struct Out {
  unsigned* next;
  __device__ explicit Out(unsigned* all) : next(all + threadIdx.x * RESULTS) {}
  __device__ void operator()(unsigned value) { *next++ = value; }
  __device__ void real(float value) { *next++ = value == value ? __float_as_uint(value) : 1; }
  __device__ void real(double value) {
    const long long bits = value == value ? __double_as_longlong(value) : 1;
    *next++ = unsigned(bits) ^ unsigned(bits >> 32);
  }
};

// Runs one block on words that mix small numbers, edge values and noise.
template <class Kernel> int drive(Kernel kernel) {
  const unsigned edges[] = {0, 1, 0x7fffffff, 0x80000000, 0xffffffff, 0x80808080, 0x7f7f7f7f, 0x00800000, 0x7f800000};
  static unsigned host[THREADS * RESULTS];
  unsigned *in, *out, noise = 12345;
  for (int i = 0; i < 3 * THREADS; i++) {
    noise = noise * 1664525 + 1013904223;
    host[i] = i % 5 == 0 ? edges[(noise >> 8) % 9] : i % 5 == 1 ? noise >> 27 : noise;
  }
  cudaMalloc(&in, 3 * THREADS * sizeof *in);
  cudaMalloc(&out, sizeof host);
  cudaMemcpy(in, host, 3 * THREADS * sizeof *in, cudaMemcpyHostToDevice);
  cudaMemset(out, 0, sizeof host);
  int threads = THREADS;
  kernel<<<1, dim3{threads, 1}>>>(in, out);
  return cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
}
