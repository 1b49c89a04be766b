// Errors, the device's properties, and kernels by address.
#include "../runtime/capture.h"
#include "calls.h"

using namespace lanewise;

// Programs size their grids by this. It is small so that they stay quick, and the same on every chip so that a program
// and its port make the same launches.
constexpr int multiprocessors = 4, threads_a_multiprocessor = 2048, blocks_a_multiprocessor = 8;

cudaError_t lanewise::device_status() { return cudaError_t(device().sticky_error); }

cudaError_t cudaPeekAtLastError() { return device_status() ? device_status() : cudaError_t(last_error); }

cudaError_t cudaGetLastError() {
  cudaError_t error = cudaPeekAtLastError();
  last_error = cudaSuccess;
  return error;
}

const char* cudaGetErrorName(cudaError_t error) {
#define LANEWISE_NAME(name, value, text) \
  if (error == name) return #name;
  LANEWISE_ERRORS(LANEWISE_NAME)
  return "unrecognized error code";
}

const char* cudaGetErrorString(cudaError_t error) {
#define LANEWISE_DESCRIPTION(name, value, text) \
  if (error == name) return text;
  LANEWISE_ERRORS(LANEWISE_DESCRIPTION)
  return "unrecognized error code";
}

cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : failure(cudaErrorInvalidDevice); }
cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) { return *can = 0, cudaSetDevice(device | peer); }
cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

cudaError_t cudaRuntimeGetVersion(int* version) {
#ifdef LANEWISE_HIP
  *version = HIP_VERSION;
#else
  *version = CUDART_VERSION;
#endif
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  if (device != 0) return failure(cudaErrorInvalidDevice);
  const Settings& chip = settings();
  cudaDeviceProp& p = *properties = {};
  snprintf(p.name, sizeof p.name, "%s (emulated)", chip.chip.c_str());
  snprintf(p.gcnArchName, sizeof p.gcnArchName, "%s", chip.arch.c_str());
  p.major = chip.capability / 10, p.minor = chip.capability % 10;
  p.warpSize = chip.lanes;
  p.sharedMemPerBlock = chip.shared_bytes_unasked;
  p.sharedMemPerBlockOptin = p.sharedMemPerMultiprocessor = p.maxSharedMemoryPerMultiProcessor = chip.shared_bytes;
  p.multiProcessorCount = multiprocessors;
  p.maxThreadsPerMultiProcessor = threads_a_multiprocessor, p.maxBlocksPerMultiProcessor = blocks_a_multiprocessor;
  p.maxThreadsPerBlock = p.maxThreadsDim[0] = p.maxThreadsDim[1] = max_block_threads;
  p.maxThreadsDim[2] = chip.is_hip ? max_block_threads : 64;
  p.maxGridSize[0] = INT_MAX, p.maxGridSize[1] = p.maxGridSize[2] = 65535;
  p.totalGlobalMem = Memory::capacity, p.totalConstMem = 64 << 10, p.memPitch = INT_MAX;
  p.regsPerBlock = p.regsPerMultiprocessor = 64 << 10;
  p.textureAlignment = 512, p.texturePitchAlignment = 32;
  p.maxTexture1D = p.maxTexture2D[0] = p.maxTexture2D[1] = 65536;
  p.maxTexture3D[0] = p.maxTexture3D[1] = p.maxTexture3D[2] = 16384;
  // Round figures for what only timings depend on.
  p.clockRate = p.memoryClockRate = 1'000'000, p.memoryBusWidth = 4096;
  p.l2CacheSize = 4 << 20, p.persistingL2CacheMaxSize = p.accessPolicyMaxWindowSize = 1 << 20;
  p.canMapHostMemory = p.concurrentKernels = p.deviceOverlap = p.asyncEngineCount = p.unifiedAddressing = 1;
  p.managedMemory = p.concurrentManagedAccess = p.cooperativeLaunch = p.memoryPoolsSupported = 1;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  cudaDeviceProp properties;
  if (cudaError_t error = cudaGetDeviceProperties(&properties, device)) return error;
#define LANEWISE_READ(name, field) \
  if (attribute == name) return *value = properties.field, cudaSuccess;
  LANEWISE_ATTRIBUTES(LANEWISE_READ)
  return failure(cudaErrorInvalidValue);
}

static size_t limits[cudaLimitPersistingL2CacheSize + 1] = {1 << 10, 1 << 20, 8 << 20};

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) { return limits[limit] = value, cudaSuccess; }
cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) { return *value = limits[limit], cudaSuccess; }

cudaError_t cudaDeviceReset() {
  DeviceLock hold(device().lock);
  for (auto [serial, buffer] : std::map(memory().live())) {
    capture_last_contents(*buffer);
    if (buffer->kind != Kind::symbol) memory().release(*buffer);
  }
  device().sticky_error = last_error = cudaSuccess;
  return cudaSuccess;
}

int lanewise::resident_blocks(int block_size, size_t shared_bytes) {
  if (block_size <= 0 || block_size > int(max_block_threads)) return 0;
  size_t by_memory = shared_bytes ? settings().shared_bytes / shared_bytes : blocks_a_multiprocessor;
  return std::min<size_t>({by_memory, size_t(threads_a_multiprocessor / block_size), blocks_a_multiprocessor});
}

cudaError_t lanewise::get_attributes(cudaFuncAttributes* attributes, const void* kernel) {
  DeviceLock hold(device().lock);
  Launch launch = bind_by_address(kernel, nullptr);
  *attributes = {};
  attributes->maxThreadsPerBlock = launch.kernel.max_threads ? launch.kernel.max_threads : max_block_threads;
  attributes->ptxVersion = attributes->binaryVersion = settings().capability;
  attributes->maxDynamicSharedSizeBytes =
      std::max(settings().shared_bytes_unasked, device().shared_opt_in[launch.identity()]);
  return device_status();
}

cudaError_t lanewise::set_attribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return device_status();
  if (size_t(value) > settings().shared_bytes) return failure(cudaErrorInvalidValue);
  DeviceLock hold(device().lock);
  device().shared_opt_in[bind_by_address(kernel, nullptr).identity()] = value;
  return device_status();
}

cudaError_t lanewise::launch_checked(const void* kernel, const Shape& shape, void** values) {
  if (!kernel) return failure(cudaErrorInvalidDeviceFunction);
  cudaError_t earlier = device_status();
  return earlier ? earlier : cudaError_t(launch_by_address(kernel, shape, values));
}
