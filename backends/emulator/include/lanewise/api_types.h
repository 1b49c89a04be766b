// The runtime API's types and constants.
#pragma once
#include <lanewise/vectors.h>

#define LANEWISE_ERRORS(each)                                                                 \
  each(cudaSuccess, 0, "no error")                                                            \
  each(cudaErrorInvalidValue, 1, "invalid argument")                                          \
  each(cudaErrorMemoryAllocation, 2, "out of memory")                                         \
  each(cudaErrorInitializationError, 3, "initialization error")                               \
  each(cudaErrorCudartUnloading, 4, "driver shutting down")                                   \
  each(cudaErrorInvalidConfiguration, 9, "invalid configuration argument")                    \
  each(cudaErrorInvalidPitchValue, 12, "invalid pitch argument")                              \
  each(cudaErrorInvalidSymbol, 13, "invalid device symbol")                                   \
  each(cudaErrorInvalidDevicePointer, 17, "invalid device pointer")                           \
  each(cudaErrorInvalidMemcpyDirection, 21, "invalid copy direction for memcpy")              \
  each(cudaErrorInsufficientDriver, 35, "driver version is insufficient for runtime version") \
  each(cudaErrorInvalidDeviceFunction, 98, "invalid device function")                         \
  each(cudaErrorNoDevice, 100, "no capable device is detected")                               \
  each(cudaErrorInvalidDevice, 101, "invalid device ordinal")                                 \
  each(cudaErrorInvalidResourceHandle, 400, "invalid resource handle")                        \
  each(cudaErrorIllegalState, 401, "the operation cannot be performed in the present state")  \
  each(cudaErrorNotReady, 600, "device not ready")                                            \
  each(cudaErrorIllegalAddress, 700, "an illegal memory access was encountered")              \
  each(cudaErrorLaunchOutOfResources, 701, "too many resources requested for launch")         \
  each(cudaErrorLaunchTimeout, 702, "the launch timed out and was terminated")                \
  each(cudaErrorPeerAccessAlreadyEnabled, 704, "peer access is already enabled")              \
  each(cudaErrorAssert, 710, "device-side assert triggered")                                  \
  each(cudaErrorHostMemoryAlreadyRegistered, 712, "the memory range is already mapped")       \
  each(cudaErrorHostMemoryNotRegistered, 713, "the pointer is not in a registered range")     \
  each(cudaErrorMisalignedAddress, 716, "misaligned address")                                 \
  each(cudaErrorLaunchFailure, 719, "unspecified launch failure")                             \
  each(cudaErrorCooperativeLaunchTooLarge, 720, "too many blocks in cooperative launch")      \
  each(cudaErrorNotSupported, 801, "operation not supported")                                 \
  each(cudaErrorUnknown, 999, "unknown error")

#define LANEWISE_ENUMERATOR(name, value, text) name = value,
enum cudaError { LANEWISE_ERRORS(LANEWISE_ENUMERATOR) };
using cudaError_t = cudaError;

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault
};
enum cudaMemoryType { cudaMemoryTypeUnregistered, cudaMemoryTypeHost, cudaMemoryTypeDevice, cudaMemoryTypeManaged };
enum cudaMemoryAdvise {
  cudaMemAdviseSetReadMostly = 1,
  cudaMemAdviseUnsetReadMostly,
  cudaMemAdviseSetPreferredLocation,
  cudaMemAdviseUnsetPreferredLocation,
  cudaMemAdviseSetAccessedBy,
  cudaMemAdviseUnsetAccessedBy
};
enum cudaMemLocationType { cudaMemLocationTypeInvalid, cudaMemLocationTypeDevice, cudaMemLocationTypeHost };
enum cudaMemPoolAttr { cudaMemPoolAttrReleaseThreshold = 4 };
enum cudaComputeMode {
  cudaComputeModeDefault,
  cudaComputeModeExclusive,
  cudaComputeModeProhibited,
  cudaComputeModeExclusiveProcess
};
enum cudaLimit {
  cudaLimitStackSize,
  cudaLimitPrintfFifoSize,
  cudaLimitMallocHeapSize,
  cudaLimitMaxL2FetchGranularity = 5,
  cudaLimitPersistingL2CacheSize
};
enum cudaFuncCache {
  cudaFuncCachePreferNone,
  cudaFuncCachePreferShared,
  cudaFuncCachePreferL1,
  cudaFuncCachePreferEqual
};
enum cudaSharedMemConfig {
  cudaSharedMemBankSizeDefault,
  cudaSharedMemBankSizeFourByte,
  cudaSharedMemBankSizeEightByte
};
enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
  cudaFuncAttributePreferredSharedMemoryCarveout
};
enum cudaSharedCarveout {
  cudaSharedmemCarveoutDefault = -1,
  cudaSharedmemCarveoutMaxL1,
  cudaSharedmemCarveoutMaxShared = 100
};
enum cudaStreamCaptureMode {
  cudaStreamCaptureModeGlobal,
  cudaStreamCaptureModeThreadLocal,
  cudaStreamCaptureModeRelaxed
};
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive };
enum cudaAccessProperty { cudaAccessPropertyNormal, cudaAccessPropertyStreaming, cudaAccessPropertyPersisting };
enum cudaLaunchAttributeID {
  cudaLaunchAttributeAccessPolicyWindow = 1,
  cudaLaunchAttributeCooperative,
  cudaLaunchAttributePriority = 8
};
using cudaStreamAttrID = cudaLaunchAttributeID;
constexpr cudaStreamAttrID cudaStreamAttributeAccessPolicyWindow = cudaLaunchAttributeAccessPolicyWindow;
enum cudaDataType { CUDA_R_32F, CUDA_R_64F, CUDA_R_16F, CUDA_R_8I, CUDA_R_32I = 10, CUDA_R_16BF = 14 };
using cudaDataType_t = cudaDataType;

constexpr unsigned cudaHostAllocDefault = 0, cudaHostAllocPortable = 1, cudaHostAllocMapped = 2,
                   cudaHostAllocWriteCombined = 4;
constexpr unsigned cudaHostRegisterDefault = 0, cudaHostRegisterPortable = 1, cudaHostRegisterMapped = 2;
constexpr unsigned cudaMemAttachGlobal = 1, cudaMemAttachHost = 2, cudaMemAttachSingle = 4;
constexpr unsigned cudaStreamDefault = 0, cudaStreamNonBlocking = 1;
constexpr unsigned cudaEventDefault = 0, cudaEventBlockingSync = 1, cudaEventDisableTiming = 2;
constexpr unsigned cudaDeviceScheduleAuto = 0, cudaDeviceScheduleSpin = 1, cudaDeviceScheduleYield = 2,
                   cudaDeviceScheduleBlockingSync = 4, cudaDeviceBlockingSync = 4, cudaDeviceMapHost = 8;
constexpr int cudaCpuDeviceId = -1, cudaInvalidDeviceId = -2;

using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;
using cudaGraph_t = struct CUgraph_st*;
using cudaGraphExec_t = struct CUgraphExec_st*;
using cudaGraphNode_t = struct CUgraphNode_st*;
using cudaMemPool_t = struct CUmemPoolHandle_st*;
using cudaHostFn_t = void (*)(void*);
using cudaStreamCallback_t = void (*)(cudaStream_t, cudaError_t, void*);
#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)

struct cudaExtent {
  size_t width, height, depth;
};
struct cudaPos {
  size_t x, y, z;
};
struct cudaPitchedPtr {
  void* ptr;
  size_t pitch, xsize, ysize;
};
inline cudaExtent make_cudaExtent(size_t width, size_t height, size_t depth) { return {width, height, depth}; }
inline cudaPos make_cudaPos(size_t x, size_t y, size_t z) { return {x, y, z}; }
inline cudaPitchedPtr make_cudaPitchedPtr(void* ptr, size_t pitch, size_t x, size_t y) { return {ptr, pitch, x, y}; }

struct cudaMemLocation {
  cudaMemLocationType type;
  int id;
};
struct cudaPointerAttributes {
  cudaMemoryType type;
  int device;
  void *devicePointer, *hostPointer;
};
struct cudaAccessPolicyWindow {
  void* base_ptr;
  size_t num_bytes;
  float hitRatio;
  cudaAccessProperty hitProp, missProp;
};
union cudaLaunchAttributeValue {
  cudaAccessPolicyWindow accessPolicyWindow;
  int cooperative, priority;
};
using cudaStreamAttrValue = cudaLaunchAttributeValue;
// Registers and static shared memory are a real compiler's to know, and read as zero.
struct cudaFuncAttributes {
  size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
  int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, maxDynamicSharedSizeBytes;
};

struct cudaDeviceProp {
  char name[256], gcnArchName[256];
  size_t totalGlobalMem, totalConstMem, sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor,
      maxSharedMemoryPerMultiProcessor, memPitch, textureAlignment, texturePitchAlignment;
  int major, minor, warpSize, multiProcessorCount, regsPerBlock, regsPerMultiprocessor, maxThreadsPerBlock,
      maxThreadsPerMultiProcessor, maxBlocksPerMultiProcessor, maxThreadsDim[3], maxGridSize[3], clockRate,
      memoryClockRate, memoryBusWidth, l2CacheSize, persistingL2CacheMaxSize, accessPolicyMaxWindowSize, computeMode,
      integrated, canMapHostMemory, concurrentKernels, deviceOverlap, asyncEngineCount, unifiedAddressing,
      managedMemory, concurrentManagedAccess, pageableMemoryAccess, cooperativeLaunch, memoryPoolsSupported,
      streamPrioritiesSupported, kernelExecTimeoutEnabled, ECCEnabled, tccDriver, isMultiGpuBoard, pciBusID,
      pciDeviceID, pciDomainID, maxTexture1D, maxTexture2D[2], maxTexture3D[3];
};

#define LANEWISE_ATTRIBUTES(each)                                               \
  each(cudaDevAttrMaxThreadsPerBlock, maxThreadsPerBlock)                       \
  each(cudaDevAttrMaxBlockDimX, maxThreadsDim[0])                               \
  each(cudaDevAttrMaxBlockDimY, maxThreadsDim[1])                               \
  each(cudaDevAttrMaxBlockDimZ, maxThreadsDim[2])                               \
  each(cudaDevAttrMaxGridDimX, maxGridSize[0])                                  \
  each(cudaDevAttrMaxGridDimY, maxGridSize[1])                                  \
  each(cudaDevAttrMaxGridDimZ, maxGridSize[2])                                  \
  each(cudaDevAttrMaxSharedMemoryPerBlock, sharedMemPerBlock)                   \
  each(cudaDevAttrMaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin)         \
  each(cudaDevAttrMaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor) \
  each(cudaDevAttrTotalConstantMemory, totalConstMem)                           \
  each(cudaDevAttrWarpSize, warpSize)                                           \
  each(cudaDevAttrMaxRegistersPerBlock, regsPerBlock)                           \
  each(cudaDevAttrMaxRegistersPerMultiprocessor, regsPerMultiprocessor)         \
  each(cudaDevAttrClockRate, clockRate)                                         \
  each(cudaDevAttrMemoryClockRate, memoryClockRate)                             \
  each(cudaDevAttrGlobalMemoryBusWidth, memoryBusWidth)                         \
  each(cudaDevAttrTextureAlignment, textureAlignment)                           \
  each(cudaDevAttrGpuOverlap, deviceOverlap)                                    \
  each(cudaDevAttrAsyncEngineCount, asyncEngineCount)                           \
  each(cudaDevAttrMultiProcessorCount, multiProcessorCount)                     \
  each(cudaDevAttrKernelExecTimeout, kernelExecTimeoutEnabled)                  \
  each(cudaDevAttrIntegrated, integrated)                                       \
  each(cudaDevAttrCanMapHostMemory, canMapHostMemory)                           \
  each(cudaDevAttrComputeMode, computeMode)                                     \
  each(cudaDevAttrConcurrentKernels, concurrentKernels)                         \
  each(cudaDevAttrL2CacheSize, l2CacheSize)                                     \
  each(cudaDevAttrMaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor)     \
  each(cudaDevAttrMaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor)       \
  each(cudaDevAttrUnifiedAddressing, unifiedAddressing)                         \
  each(cudaDevAttrComputeCapabilityMajor, major)                                \
  each(cudaDevAttrComputeCapabilityMinor, minor)                                \
  each(cudaDevAttrManagedMemory, managedMemory)                                 \
  each(cudaDevAttrConcurrentManagedAccess, concurrentManagedAccess)             \
  each(cudaDevAttrPageableMemoryAccess, pageableMemoryAccess)                   \
  each(cudaDevAttrCooperativeLaunch, cooperativeLaunch)                         \
  each(cudaDevAttrMemoryPoolsSupported, memoryPoolsSupported)

#define LANEWISE_ATTRIBUTE(name, field) name,
enum cudaDeviceAttr { LANEWISE_ATTRIBUTES(LANEWISE_ATTRIBUTE) };
