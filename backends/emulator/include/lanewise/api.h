// The runtime API's functions. Work runs when it is enqueued, so there is never anything to wait for.
#pragma once
#include <lanewise/api_types.h>

// A hint, or a wait: it has no effect here, and fails only as every call does after a kernel has faulted.
#define LANEWISE_NO_EFFECT(name) \
  template <class... A> cudaError_t name(A&&...) { return lanewise::device_status(); }

namespace lanewise {
cudaError_t device_status();
cudaError_t allocate(void** pointer, size_t size, cudaMemoryType type);
cudaError_t find_symbol(const volatile void* symbol, size_t offset, size_t size, void** address, size_t* total);
cudaError_t launch_checked(const void* kernel, const Shape& shape, void** values);

inline Shape shape_of(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream, bool cooperative = false) {
  return {{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared_bytes, stream, cooperative};
}

// `kernel<<<shape>>>(arguments)` becomes `kernel(arguments), chevrons(shape)`.
inline void chevrons(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t stream = nullptr) {
  launch(shape_of(grid, block, shared_bytes, stream));
}

// Where a macro holds the chevrons but not the arguments, it becomes `kernel % Chevrons{shape}(arguments)`.
struct Chevrons {
  Shape shape;
  Chevrons(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t stream = nullptr)
      : shape(shape_of(grid, block, shared_bytes, stream)) {}

  template <class Call> struct Bound {
    Shape shape;
    Call call;
    template <class... P> friend void operator%(void (*kernel)(P...), Bound bound) {
      bound.call(kernel), launch(bound.shape);
    }
  };
  template <class... A> auto operator()(A... values) const {
    auto call = [=](auto kernel) { kernel(values...); };
    return Bound<decltype(call)>{shape, call};
  }
};

// A symbol is named by the variable itself or, in the C interface, by its address.
template <class T> const volatile void* symbol_address(const T& symbol) { return __builtin_addressof(symbol); }
inline const volatile void* symbol_address(const void*&& address) { return address; }
template <class T> const volatile void* symbol_address(T*&& address) { return address; }
}  // namespace lanewise

// Errors and devices

cudaError_t cudaGetLastError();
cudaError_t cudaPeekAtLastError();
const char* cudaGetErrorName(cudaError_t error);
const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);
cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer);
cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value);
cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit);
cudaError_t cudaDriverGetVersion(int* version);
cudaError_t cudaRuntimeGetVersion(int* version);
cudaError_t cudaDeviceReset();
inline cudaError_t cudaDeviceSynchronize() { return lanewise::device_status(); }
LANEWISE_NO_EFFECT(cudaSetDeviceFlags)
LANEWISE_NO_EFFECT(cudaDeviceSetCacheConfig)
LANEWISE_NO_EFFECT(cudaDeviceSetSharedMemConfig)
LANEWISE_NO_EFFECT(cudaCtxResetPersistingL2Cache)
LANEWISE_NO_EFFECT(cudaProfilerStart)
LANEWISE_NO_EFFECT(cudaProfilerStop)

// Memory

template <class T> cudaError_t cudaMalloc(T** pointer, size_t size) {
  return lanewise::allocate((void**)pointer, size, cudaMemoryTypeDevice);
}
template <class T> cudaError_t cudaMallocManaged(T** pointer, size_t size, unsigned = cudaMemAttachGlobal) {
  return lanewise::allocate((void**)pointer, size, cudaMemoryTypeManaged);
}
template <class T> cudaError_t cudaMallocHost(T** pointer, size_t size, unsigned = 0) {
  return lanewise::allocate((void**)pointer, size, cudaMemoryTypeHost);
}
template <class T> cudaError_t cudaHostAlloc(T** pointer, size_t size, unsigned) {
  return cudaMallocHost(pointer, size);
}
template <class T> cudaError_t cudaMallocAsync(T** pointer, size_t size, cudaStream_t) {
  return cudaMalloc(pointer, size);
}
template <class T> cudaError_t cudaMallocPitch(T** pointer, size_t* pitch, size_t width, size_t height) {
  *pitch = (width + 511) / 512 * 512;
  return cudaMalloc(pointer, *pitch * height);
}
inline cudaError_t cudaMalloc3D(cudaPitchedPtr* pitched, cudaExtent extent) {
  *pitched = {nullptr, 0, extent.width, extent.height};
  return cudaMallocPitch(&pitched->ptr, &pitched->pitch, extent.width, extent.height * extent.depth);
}
cudaError_t cudaFree(void* pointer);
cudaError_t cudaFreeHost(void* pointer);
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream);
cudaError_t cudaHostRegister(void* pointer, size_t size, unsigned flags);
cudaError_t cudaHostUnregister(void* pointer);
cudaError_t cudaHostGetDevicePointer(void** device_pointer, void* pointer, unsigned flags);
template <class T> cudaError_t cudaHostGetDevicePointer(T** device_pointer, void* pointer, unsigned flags) {
  return cudaHostGetDevicePointer((void**)device_pointer, pointer, flags);
}
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer);
cudaError_t cudaMemGetInfo(size_t* free, size_t* total);
inline cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int) { return *pool = nullptr, cudaSuccess; }
LANEWISE_NO_EFFECT(cudaMemPoolSetAttribute)
LANEWISE_NO_EFFECT(cudaMemPrefetchAsync)
LANEWISE_NO_EFFECT(cudaMemAdvise)
LANEWISE_NO_EFFECT(cudaStreamAttachMemAsync)

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream = nullptr);
cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int byte, size_t width, size_t height,
                              cudaStream_t stream = nullptr);

inline cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                                size_t height, cudaMemcpyKind kind) {
  return cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind);
}
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                                   cudaStream_t stream = nullptr) {
  return cudaMemcpy2DAsync(to, size, from, size, size, 1, kind, stream);
}
inline cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  return cudaMemcpyAsync(to, from, size, kind);
}
inline cudaError_t cudaMemcpyPeer(void* to, int, const void* from, int, size_t size) {
  return cudaMemcpy(to, from, size, cudaMemcpyDeviceToDevice);
}
inline cudaError_t cudaMemset2D(void* to, size_t pitch, int byte, size_t width, size_t height) {
  return cudaMemset2DAsync(to, pitch, byte, width, height);
}
inline cudaError_t cudaMemsetAsync(void* to, int byte, size_t size, cudaStream_t stream = nullptr) {
  return cudaMemset2DAsync(to, size, byte, size, 1, stream);
}
inline cudaError_t cudaMemset(void* to, int byte, size_t size) { return cudaMemsetAsync(to, byte, size); }
inline cudaError_t cudaMemset3D(cudaPitchedPtr to, int byte, cudaExtent extent) {
  cudaError_t status = cudaSuccess;
  for (size_t z = 0; z < extent.depth && !status; z++)
    status = cudaMemset2D((char*)to.ptr + z * to.pitch * to.ysize, to.pitch, byte, extent.width, extent.height);
  return status;
}

#define LANEWISE_SYMBOL_AT(offset, size, address, total) \
  lanewise::find_symbol(lanewise::symbol_address(std::forward<T>(symbol)), offset, size, address, total)

template <class T> cudaError_t cudaGetSymbolAddress(void** address, T&& symbol) {
  return LANEWISE_SYMBOL_AT(0, 0, address, nullptr);
}
template <class T> cudaError_t cudaGetSymbolSize(size_t* size, T&& symbol) {
  return LANEWISE_SYMBOL_AT(0, 0, nullptr, size);
}

template <class T>
cudaError_t cudaMemcpyToSymbolAsync(T&& symbol, const void* from, size_t size, size_t offset = 0,
                                    cudaMemcpyKind kind = cudaMemcpyHostToDevice, cudaStream_t stream = nullptr) {
  void* to;
  cudaError_t status = LANEWISE_SYMBOL_AT(offset, size, &to, nullptr);
  return status ? status : cudaMemcpyAsync(to, from, size, kind, stream);
}
template <class T>
cudaError_t cudaMemcpyFromSymbolAsync(void* to, T&& symbol, size_t size, size_t offset = 0,
                                      cudaMemcpyKind kind = cudaMemcpyDeviceToHost, cudaStream_t stream = nullptr) {
  void* from;
  cudaError_t status = LANEWISE_SYMBOL_AT(offset, size, &from, nullptr);
  return status ? status : cudaMemcpyAsync(to, from, size, kind, stream);
}
template <class T>
cudaError_t cudaMemcpyToSymbol(T&& symbol, const void* from, size_t size, size_t offset = 0,
                               cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  return cudaMemcpyToSymbolAsync(std::forward<T>(symbol), from, size, offset, kind);
}
template <class T>
cudaError_t cudaMemcpyFromSymbol(void* to, T&& symbol, size_t size, size_t offset = 0,
                                 cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  return cudaMemcpyFromSymbolAsync(to, std::forward<T>(symbol), size, offset, kind);
}

// Streams, events and captured graphs

cudaError_t cudaStreamCreate(cudaStream_t* stream);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags = 0);
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data);
cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data, unsigned flags);
inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) { return cudaStreamCreate(stream); }
inline cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
  return cudaStreamCreate(stream);
}
inline cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return *least = *greatest = 0, cudaSuccess;
}
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return lanewise::device_status(); }
inline cudaError_t cudaStreamQuery(cudaStream_t) { return lanewise::device_status(); }
LANEWISE_NO_EFFECT(cudaStreamSetAttribute)

cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned flags = 0);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream = nullptr);
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end);
inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return cudaEventCreate(event, flags);
}
inline cudaError_t cudaEventSynchronize(cudaEvent_t) { return lanewise::device_status(); }
inline cudaError_t cudaEventQuery(cudaEvent_t) { return lanewise::device_status(); }

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status);
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags = 0);
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable);
template <class... A> cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, A...) {
  return cudaGraphInstantiateWithFlags(executable, graph);
}
LANEWISE_NO_EFFECT(cudaGraphUpload)

// Kernels, by address

namespace lanewise {
cudaError_t get_attributes(cudaFuncAttributes* attributes, const void* kernel);
cudaError_t set_attribute(const void* kernel, cudaFuncAttribute attribute, int value);
int resident_blocks(int block_size, size_t shared_bytes);
}  // namespace lanewise

template <class K>
cudaError_t cudaLaunchKernel(K* kernel, dim3 grid, dim3 block, void** values, size_t shared = 0,
                             cudaStream_t stream = nullptr) {
  return lanewise::launch_checked((const void*)kernel, lanewise::shape_of(grid, block, shared, stream), values);
}
template <class K>
cudaError_t cudaLaunchCooperativeKernel(K* kernel, dim3 grid, dim3 block, void** values, size_t shared = 0,
                                        cudaStream_t stream = nullptr) {
  return lanewise::launch_checked((const void*)kernel, lanewise::shape_of(grid, block, shared, stream, true), values);
}
template <class K> cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, K* kernel) {
  return lanewise::get_attributes(attributes, (const void*)kernel);
}
template <class K> cudaError_t cudaFuncSetAttribute(K* kernel, cudaFuncAttribute attribute, int value) {
  return lanewise::set_attribute((const void*)kernel, attribute, value);
}
template <class K> cudaError_t cudaFuncSetCacheConfig(K*, cudaFuncCache) { return lanewise::device_status(); }
template <class K> cudaError_t cudaFuncSetSharedMemConfig(K*, cudaSharedMemConfig) { return lanewise::device_status(); }

template <class K>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, K*, int block_size, size_t shared) {
  return *blocks = lanewise::resident_blocks(block_size, shared), cudaSuccess;
}
template <class K>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int* grid_size, int* block_size, K* kernel, size_t shared = 0,
                                               int limit = 0) {
  cudaFuncAttributes attributes;
  int processors;
  cudaFuncGetAttributes(&attributes, kernel);
  cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
  *block_size = limit && limit < attributes.maxThreadsPerBlock ? limit : attributes.maxThreadsPerBlock;
  *grid_size = processors * lanewise::resident_blocks(*block_size, shared);
  return cudaSuccess;
}
