// Arrays, texture objects and surface objects.
#pragma once
#include <lanewise/api.h>

enum cudaChannelFormatKind {
  cudaChannelFormatKindSigned,
  cudaChannelFormatKindUnsigned,
  cudaChannelFormatKindFloat,
  cudaChannelFormatKindNone
};
enum cudaResourceType { cudaResourceTypeArray, cudaResourceTypeLinear = 2, cudaResourceTypePitch2D };
enum cudaTextureAddressMode { cudaAddressModeWrap, cudaAddressModeClamp, cudaAddressModeMirror, cudaAddressModeBorder };
enum cudaTextureFilterMode { cudaFilterModePoint, cudaFilterModeLinear };
enum cudaTextureReadMode { cudaReadModeElementType, cudaReadModeNormalizedFloat };
enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap };
constexpr unsigned cudaArrayDefault = 0, cudaArrayLayered = 1, cudaArraySurfaceLoadStore = 2, cudaArrayCubemap = 4;

struct cudaChannelFormatDesc {
  int x, y, z, w;
  cudaChannelFormatKind f;
};

struct cudaArray {
  char* data;
  cudaChannelFormatDesc format;
  size_t texel_bytes, pitch;
  cudaExtent extent;
};
using cudaArray_t = cudaArray*;
using cudaArray_const_t = const cudaArray*;

#ifdef LANEWISE_HIP
using cudaTextureObject_t = struct __hip_texture*;
using cudaSurfaceObject_t = struct __hip_surface*;
#else
using cudaTextureObject_t = unsigned long long;
using cudaSurfaceObject_t = unsigned long long;
#endif

struct cudaResourceDesc {
  cudaResourceType resType;
  union {
    struct {
      cudaArray_t array;
    } array;
    struct {
      void* devPtr;
      cudaChannelFormatDesc desc;
      size_t sizeInBytes;
    } linear;
    struct {
      void* devPtr;
      cudaChannelFormatDesc desc;
      size_t width, height, pitchInBytes;
    } pitch2D;
  } res;
};

struct cudaTextureDesc {
  cudaTextureAddressMode addressMode[3];
  cudaTextureFilterMode filterMode;
  cudaTextureReadMode readMode;
  int sRGB;
  float borderColor[4];
  int normalizedCoords;
  unsigned maxAnisotropy;
};

struct cudaMemcpy3DParms {
  cudaArray_t srcArray;
  cudaPos srcPos;
  cudaPitchedPtr srcPtr;
  cudaArray_t dstArray;
  cudaPos dstPos;
  cudaPitchedPtr dstPtr;
  cudaExtent extent;
  cudaMemcpyKind kind;
};

namespace lanewise {

template <class T, class = void> struct Channels {
  using type = T;
};
template <class T> struct Channels<T, std::void_t<decltype(T::lanewise_length)>> {
  using type = decltype(T::x);
};

// A double holds a channel of any format exactly.
struct Texel {
  double channels[4];
};

// `z` is a layer, if the texture has fewer than three dimensions.
Texel sample(cudaTextureObject_t texture, int dimensions, float x, float y, float z);
Texel sample_cube(cudaTextureObject_t texture, float x, float y, float z);
Texel fetch(cudaTextureObject_t texture, int index);
// Null where a read gives zero and a write is dropped.
void* surface_address(cudaSurfaceObject_t surface, size_t size, int x_bytes, int y, int z,
                      cudaSurfaceBoundaryMode mode);

template <class T> LANEWISE_INLINE T texel_as(Texel texel) {
  using Channel = typename Channels<T>::type;
  Channel channels[sizeof(T) / sizeof(Channel)];
  for (size_t i = 0; i < sizeof(T) / sizeof(Channel); i++)
    channels[i] = std::is_integral_v<Channel> ? Channel(int64_t(texel.channels[i])) : Channel(texel.channels[i]);
  return reinterpret<T>(channels);
}

}  // namespace lanewise

inline cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

template <class T> cudaChannelFormatDesc cudaCreateChannelDesc() {
  using Channel = typename lanewise::Channels<T>::type;
  int bits = 8 * sizeof(Channel), count = sizeof(T) / sizeof(Channel);
  cudaChannelFormatKind kind = !std::is_integral_v<Channel> ? cudaChannelFormatKindFloat
                               : std::is_signed_v<Channel>  ? cudaChannelFormatKindSigned
                                                            : cudaChannelFormatKindUnsigned;
  return {bits, count > 1 ? bits : 0, count > 2 ? bits : 0, count > 3 ? bits : 0, kind};
}

cudaError_t cudaMalloc3DArray(cudaArray_t* array, const cudaChannelFormatDesc* format, cudaExtent extent,
                              unsigned flags = 0);
cudaError_t cudaFreeArray(cudaArray_t array);
cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream = nullptr);
cudaError_t cudaCreateTextureObject(cudaTextureObject_t* texture, const cudaResourceDesc* resource,
                                    const cudaTextureDesc* sampling, const void* view);
cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t* surface, const cudaResourceDesc* resource);
LANEWISE_NO_EFFECT(cudaDestroyTextureObject)
LANEWISE_NO_EFFECT(cudaDestroySurfaceObject)

inline cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* copy) { return cudaMemcpy3DAsync(copy); }
inline cudaError_t cudaMallocArray(cudaArray_t* array, const cudaChannelFormatDesc* format, size_t width,
                                   size_t height = 0, unsigned flags = 0) {
  return cudaMalloc3DArray(array, format, {width, height, 0}, flags);
}
inline cudaError_t cudaMemcpyToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t size,
                                     cudaMemcpyKind kind) {
  return cudaMemcpy(to->data + y * to->pitch + x, from, size, kind);
}
inline cudaError_t cudaMemcpyFromArray(void* to, cudaArray_const_t from, size_t x, size_t y, size_t size,
                                       cudaMemcpyKind kind) {
  return cudaMemcpy(to, from->data + y * from->pitch + x, size, kind);
}
inline cudaError_t cudaMemcpy2DToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch, size_t width,
                                       size_t height, cudaMemcpyKind kind) {
  return cudaMemcpy2D(to->data + y * to->pitch + x, to->pitch, from, pitch, width, height, kind);
}
inline cudaError_t cudaMemcpy2DFromArray(void* to, size_t pitch, cudaArray_const_t from, size_t x, size_t y,
                                         size_t width, size_t height, cudaMemcpyKind kind) {
  return cudaMemcpy2D(to, pitch, from->data + y * from->pitch + x, from->pitch, width, height, kind);
}

#define LANEWISE_UNPACK(...) __VA_ARGS__
#define LANEWISE_TEXTURE(name, parameters, texel)                                                                    \
  template <class T> LANEWISE_INLINE T name(cudaTextureObject_t texture, LANEWISE_UNPACK parameters) {               \
    return lanewise::texel_as<T>(texel);                                                                             \
  }                                                                                                                  \
  template <class T> LANEWISE_INLINE void name(T* result, cudaTextureObject_t texture, LANEWISE_UNPACK parameters) { \
    *result = lanewise::texel_as<T>(texel);                                                                          \
  }

LANEWISE_TEXTURE(tex1Dfetch, (int x), lanewise::fetch(texture, x))
LANEWISE_TEXTURE(tex1D, (float x), lanewise::sample(texture, 1, x, 0, 0))
LANEWISE_TEXTURE(tex2D, (float x, float y), lanewise::sample(texture, 2, x, y, 0))
LANEWISE_TEXTURE(tex3D, (float x, float y, float z), lanewise::sample(texture, 3, x, y, z))
LANEWISE_TEXTURE(tex1DLayered, (float x, int layer), lanewise::sample(texture, 1, x, 0, layer))
LANEWISE_TEXTURE(tex2DLayered, (float x, float y, int layer), lanewise::sample(texture, 2, x, y, layer))
LANEWISE_TEXTURE(texCubemap, (float x, float y, float z), lanewise::sample_cube(texture, x, y, z))

#define LANEWISE_SURFACE_PARAMETERS(coordinates) \
  cudaSurfaceObject_t surface, LANEWISE_UNPACK coordinates, cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap
#define LANEWISE_SURFACE(name, coordinates, ...)                                                            \
  template <class T> LANEWISE_INLINE T name##read(LANEWISE_SURFACE_PARAMETERS(coordinates)) {               \
    void* address = lanewise::surface_address(surface, sizeof(T), __VA_ARGS__, mode);                       \
    return address ? *static_cast<T*>(address) : T{};                                                       \
  }                                                                                                         \
  template <class T> LANEWISE_INLINE void name##read(T* result, LANEWISE_SURFACE_PARAMETERS(coordinates)) { \
    void* address = lanewise::surface_address(surface, sizeof(T), __VA_ARGS__, mode);                       \
    *result = address ? *static_cast<T*>(address) : T{};                                                    \
  }                                                                                                         \
  template <class T> LANEWISE_INLINE void name##write(T value, LANEWISE_SURFACE_PARAMETERS(coordinates)) {  \
    if (void* address = lanewise::surface_address(surface, sizeof(T), __VA_ARGS__, mode))                   \
      *static_cast<T*>(address) = value;                                                                    \
  }

LANEWISE_SURFACE(surf1D, (int x), x, 0, 0)
LANEWISE_SURFACE(surf2D, (int x, int y), x, y, 0)
LANEWISE_SURFACE(surf3D, (int x, int y, int z), x, y, z)
LANEWISE_SURFACE(surf2DLayered, (int x, int y, int layer), x, y, layer)
