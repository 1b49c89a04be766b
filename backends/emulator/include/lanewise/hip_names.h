// What HIP calls otherwise than by CUDA's name with a new prefix, and what only HIP has.
#pragma once
#include <lanewise/textures.h>

#define HIP_VERSION_MAJOR 6
#define HIP_VERSION_MINOR 4
#define HIP_VERSION_PATCH 0
#define HIP_VERSION 60400000
#define HIP_INCLUDE_HIP_HIP_RUNTIME_H
#define HIP_INCLUDE_HIP_HIP_RUNTIME_API_H
#define HIP_INCLUDE_HIP_DRIVER_TYPES_H

#define HIP_SYMBOL(symbol) symbol
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_DYNAMIC_SHARED(T, name) static thread_local auto& name = ::lanewise::dynamic_shared<T[]>();
#define hipLaunchKernelGGL(kernel, grid, block, shared_bytes, stream, ...) \
  ((kernel)(__VA_ARGS__), ::lanewise::chevrons(grid, block, shared_bytes, stream))

using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned;
using ulong = unsigned long;
using hipDeviceptr_t = void*;
using hipDevice_t = int;
using hipPointerAttribute_t = hipPointerAttributes;
using hipDeviceAttribute_t = hipDeviceAttr;
using hipLimit_t = hipLimit;
using hipFuncCache_t = hipFuncCache;

constexpr hipError_t hipErrorMemoryAllocation = hipErrorOutOfMemory,
                     hipErrorNotInitialized = hipErrorInitializationError,
                     hipErrorDeinitialized = hipErrorCudartUnloading, hipErrorLaunchTimeOut = hipErrorLaunchTimeout,
                     hipErrorInvalidHandle = hipErrorInvalidResourceHandle;
constexpr hipDeviceAttr hipDeviceAttributeMultiprocessorCount = hipDeviceAttributeMultiProcessorCount,
                        hipDeviceAttributeSharedMemPerBlockOptin = hipDeviceAttributeMaxSharedMemoryPerBlockOptin,
                        hipDeviceAttributeMemoryBusWidth = hipDeviceAttributeGlobalMemoryBusWidth,
                        hipDeviceAttributeDeviceOverlap = hipDeviceAttributeGpuOverlap,
                        hipDeviceAttributeMaxBlocksPerMultiProcessor = hipDeviceAttributeMaxBlocksPerMultiprocessor;
constexpr unsigned hipHostMallocDefault = 0, hipHostMallocPortable = 1, hipHostMallocMapped = 2,
                   hipHostMallocWriteCombined = 4, hipHostMallocCoherent = 1u << 30,
                   hipHostMallocNonCoherent = 1u << 31;

template <class T> hipError_t hipHostMalloc(T** pointer, size_t size, unsigned = 0) {
  return hipMallocHost(pointer, size);
}
inline hipError_t hipHostFree(void* pointer) { return hipFreeHost(pointer); }
inline hipError_t hipInit(unsigned) { return hipSuccess; }

inline hipError_t hipMemcpyWithStream(void* to, const void* from, size_t size, hipMemcpyKind kind, hipStream_t stream) {
  return hipMemcpyAsync(to, from, size, kind, stream);
}
inline hipError_t hipMemcpyHtoD(void* to, const void* from, size_t n) {
  return hipMemcpy(to, from, n, hipMemcpyHostToDevice);
}
inline hipError_t hipMemcpyDtoH(void* to, const void* from, size_t n) {
  return hipMemcpy(to, from, n, hipMemcpyDeviceToHost);
}
inline hipError_t hipMemcpyDtoD(void* to, const void* from, size_t n) {
  return hipMemcpy(to, from, n, hipMemcpyDeviceToDevice);
}
