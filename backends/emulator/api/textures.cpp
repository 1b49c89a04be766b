// Arrays, and fetches as the "Texture Fetching" appendix of the CUDA programming guide defines them.
#include <lanewise/narrow.h>

#include <algorithm>

#include "calls.h"

using namespace lanewise;

namespace {

// Never freed, so that a handle always means the same texture.
struct Texture {
  cudaArray array;
  cudaTextureDesc sampling;
};

size_t texel_bytes(const cudaChannelFormatDesc& format) { return (format.x + format.y + format.z + format.w) / 8; }

cudaArray array_of(const cudaResourceDesc& resource) {
  if (resource.resType == cudaResourceTypeArray) return *resource.res.array.array;
  if (resource.resType == cudaResourceTypeLinear) {
    const auto& [data, format, size] = resource.res.linear;
    return {static_cast<char*>(data), format, texel_bytes(format), size, {size / texel_bytes(format), 1, 1}};
  }
  const auto& [data, format, width, height, pitch] = resource.res.pitch2D;
  return {static_cast<char*>(data), format, texel_bytes(format), pitch, {width, height, 1}};
}

char* address_in(const cudaArray& array, size_t x_bytes, size_t y, size_t z) {
  return array.data + (z * array.extent.height + y) * array.pitch + x_bytes;
}

double read_channel(const Texture& texture, const char* bytes) {
  int bits = texture.array.format.x;
  uint32_t raw = 0;
  memcpy(&raw, bytes, bits / 8);
  if (texture.array.format.f == cudaChannelFormatKindFloat)
    return bits == 16 ? HalfFormat::widen(raw) : reinterpret<float>(raw);
  bool is_signed = texture.array.format.f == cudaChannelFormatKindSigned;
  double value = is_signed ? double(int32_t(raw << (32 - bits)) >> (32 - bits)) : raw;
  if (texture.sampling.readMode == cudaReadModeElementType) return value;
  return std::max(value / ((1ull << (bits - is_signed)) - 1), -1.0);
}

// A negative index stands for the border.
Texel read_texel(const Texture& texture, const long* at) {
  const cudaArray& array = texture.array;
  const float* border = texture.sampling.borderColor;
  if (at[0] < 0 || at[1] < 0 || at[2] < 0) return {{border[0], border[1], border[2], border[3]}};
  char bytes[16];
  device_memcpy(bytes, address_in(array, at[0] * array.texel_bytes, at[1], at[2]), array.texel_bytes);
  Texel texel{};
  for (size_t size = array.format.x / 8, i = 0; i * size < array.texel_bytes; i++)
    texel.channels[i] = read_channel(texture, bytes + i * size);
  return texel;
}

// Wrapping and mirroring apply only to normalized coordinates.
long addressed(const cudaTextureDesc& sampling, int axis, long index, long size) {
  if (index >= 0 && index < size) return index;
  cudaTextureAddressMode mode = sampling.addressMode[axis];
  if (mode == cudaAddressModeBorder) return -1;
  if (mode == cudaAddressModeClamp || !sampling.normalizedCoords) return std::clamp(index, 0l, size - 1);
  long place = (index % (2 * size) + 2 * size) % (2 * size);
  return mode == cudaAddressModeWrap || place < size ? place % size : 2 * size - 1 - place;
}

Texel filtered(const Texture& texture, int dimensions, float x, float y, float z) {
  const cudaTextureDesc& sampling = texture.sampling;
  const cudaExtent& extent = texture.array.extent;
  bool is_linear = sampling.filterMode == cudaFilterModeLinear;
  float coordinates[] = {x, y, z};
  long sizes[] = {long(extent.width), long(extent.height), long(extent.depth)};
  long low[] = {0, 0, std::clamp(long(z), 0l, sizes[2] - 1)}, high[3];
  double weights[3];
  for (int axis = 0; axis < dimensions; axis++) {
    double place = (sampling.normalizedCoords ? coordinates[axis] * sizes[axis] : coordinates[axis]) - 0.5 * is_linear;
    place = place == place ? std::clamp(place, -1e15, 1e15) : 0;
    // The hardware keeps eight bits of a weight.
    weights[axis] = round((place - floor(place)) * 256) / 256;
    low[axis] = addressed(sampling, axis, long(floor(place)), sizes[axis]);
    high[axis] = addressed(sampling, axis, long(floor(place)) + 1, sizes[axis]);
  }
  if (!is_linear) return read_texel(texture, low);

  Texel sum{};
  for (int corner = 0; corner < 1 << dimensions; corner++) {
    long at[] = {low[0], low[1], low[2]};
    double weight = 1;
    for (int axis = 0; axis < dimensions; axis++) {
      if (corner >> axis & 1) at[axis] = high[axis];
      weight *= corner >> axis & 1 ? weights[axis] : 1 - weights[axis];
    }
    if (weight == 0) continue;
    Texel texel = read_texel(texture, at);
    for (int i = 0; i < 4; i++) sum.channels[i] += weight * texel.channels[i];
  }
  return sum;
}

}  // namespace

Texel lanewise::sample(cudaTextureObject_t texture, int dimensions, float x, float y, float z) {
  return filtered(*(const Texture*)texture, dimensions, x, y, z);
}

Texel lanewise::fetch(cudaTextureObject_t handle, int index) {
  const Texture& texture = *(const Texture*)handle;
  long at[] = {index, 0, 0};
  return size_t(index) < texture.array.extent.width ? read_texel(texture, at) : Texel{};
}

Texel lanewise::sample_cube(cudaTextureObject_t handle, float x, float y, float z) {
  struct Face {
    float number, major, s, t;
  };
  Face face = fabsf(x) > fabsf(y) && fabsf(x) > fabsf(z) ? (x >= 0 ? Face{0, x, -z, -y} : Face{1, -x, z, -y})
              : fabsf(y) > fabsf(z)                      ? (y >= 0 ? Face{2, y, x, z} : Face{3, -y, x, -z})
                                                         : (z >= 0 ? Face{4, z, x, -y} : Face{5, -z, -x, -y});
  Texture texture = *(const Texture*)handle;
  texture.sampling.normalizedCoords = true;
  texture.sampling.addressMode[0] = texture.sampling.addressMode[1] = cudaAddressModeClamp;
  return filtered(texture, 2, (face.s / face.major + 1) / 2, (face.t / face.major + 1) / 2, face.number);
}

void* lanewise::surface_address(cudaSurfaceObject_t surface, size_t size, int x_bytes, int y, int z,
                                cudaSurfaceBoundaryMode mode) {
  const cudaArray& array = *(const cudaArray*)surface;
  int inside_x = std::clamp<int>(x_bytes, 0, array.pitch - size);
  int inside_y = std::clamp<int>(y, 0, array.extent.height - 1),
      inside_z = std::clamp<int>(z, 0, array.extent.depth - 1);
  if (mode == cudaBoundaryModeClamp || (inside_x == x_bytes && inside_y == y && inside_z == z))
    return address_in(array, inside_x, inside_y, inside_z);
  if (mode == cudaBoundaryModeTrap) trap();
  return nullptr;
}

cudaError_t cudaMalloc3DArray(cudaArray_t* array, const cudaChannelFormatDesc* format, cudaExtent extent, unsigned) {
  extent = {extent.width, std::max<size_t>(extent.height, 1), std::max<size_t>(extent.depth, 1)};
  size_t pitch = extent.width * texel_bytes(*format);
  *array = new cudaArray{nullptr, *format, texel_bytes(*format), pitch, extent};
  return cudaMalloc(&(*array)->data, pitch * extent.height * extent.depth);
}

cudaError_t cudaFreeArray(cudaArray_t array) {
  cudaError_t status = cudaFree(array ? array->data : nullptr);
  delete array;
  return status;
}

// Positions and widths count texels where there is an array, and bytes elsewhere.
cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream) {
  auto side = [](cudaArray_t array, const cudaPitchedPtr& pitched) {
    return array ? *array : cudaArray{static_cast<char*>(pitched.ptr), {}, 1, pitched.pitch, {0, pitched.ysize, 0}};
  };
  cudaArray from = side(copy->srcArray, copy->srcPtr), to = side(copy->dstArray, copy->dstPtr);
  const cudaPos &source = copy->srcPos, &target = copy->dstPos;
  size_t width = copy->extent.width * std::max(from.texel_bytes, to.texel_bytes);
  cudaError_t status = cudaSuccess;
  for (size_t z = 0; z < copy->extent.depth && !status; z++)
    status = cudaMemcpy2DAsync(address_in(to, target.x * to.texel_bytes, target.y, target.z + z), to.pitch,
                               address_in(from, source.x * from.texel_bytes, source.y, source.z + z), from.pitch, width,
                               copy->extent.height, copy->kind, stream);
  return status;
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t* texture, const cudaResourceDesc* resource,
                                    const cudaTextureDesc* sampling, const void* view) {
  if (view || sampling->sRGB) lacks("resource views and sRGB textures");
  *texture = (cudaTextureObject_t) new Texture{array_of(*resource), *sampling};
  return device_status();
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t* surface, const cudaResourceDesc* resource) {
  *surface = (cudaSurfaceObject_t) new cudaArray(array_of(*resource));
  return device_status();
}
