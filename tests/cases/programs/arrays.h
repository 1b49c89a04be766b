#pragma once
#include <cstdio>
#include <vector>
#include <cuda_runtime.h>

// n values from low to high, the same in every run.
template <class T> std::vector<T> spread(int n, double low, double high) {
  std::vector<T> values(n);
  unsigned state = n;
  for (T& value : values) value = T(low + (high - low) * ((state = state * 1664525u + 1013904223u) >> 8) / (1 << 24));
  return values;
}

template <class T> T* upload(const std::vector<T>& values) {
  T* device;
  cudaMalloc(&device, values.size() * sizeof(T));
  cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}

template <class T> T* zeros(int n) { return upload(std::vector<T>(n)); }

// Prints a sum that is weighted by position.
template <class T> void show(const T* device, int n) {
  std::vector<T> values(n);
  cudaMemcpy(values.data(), device, n * sizeof(T), cudaMemcpyDeviceToHost);
  double sum = 0;
  for (int i = 0; i < n; i++) sum += double(values[i]) * (i % 97 + 1);
  printf(T(0.5) ? "%.5g\n" : "%.0f\n", sum);
}
