// Allocation, copies and symbols.
#include "../runtime/capture.h"
#include "calls.h"

using namespace lanewise;

namespace {

// Programs often ignore what a call returns, so a refusal is a finding too.
cudaError_t refuse(const char* code, cudaError_t error, const std::string& message) {
  if (is_news(code, digest_of(message.data(), message.size()))) report(code, Severity::warning, message);
  return failure(error);
}

Buffer* live_buffer(const void* address) {
  Buffer* buffer = memory().find(address);
  return buffer && !buffer->is_free ? buffer : nullptr;
}

size_t span_of(size_t pitch, size_t width, size_t height) { return pitch * (height - 1) + width; }

// Memory that is not the device's cannot be checked, and is fine on the host's side of a copy.
cudaError_t check_range(const void* address, size_t size, bool must_be_on_device, const char* side) {
  Buffer* buffer = memory().find(address);
  if (!buffer && address && !must_be_on_device) return cudaSuccess;
  if (!buffer || buffer->is_free)
    return refuse("invalid-copy", cudaErrorInvalidValue,
                  format("The call failed: its %s is %s.", side, buffer ? "freed" : "not the device's memory"));
  if (buffer->contains(address, size)) return cudaSuccess;
  return refuse("invalid-copy", cudaErrorInvalidValue,
                format("The call failed: its %s is %zu bytes at offset %td of a buffer that has %zu.", side, size,
                       static_cast<const char*>(address) - buffer->base, buffer->size));
}

template <class Fill> void write_rows(void* to, size_t pitch, size_t width, size_t height, Fill fill) {
  Buffer* buffer = live_buffer(to);
  if (pitch == width) width *= std::exchange(height, 1);
  for (size_t row = 0; row < height; row++) {
    char* start = static_cast<char*>(to) + row * pitch;
    fill(start, row, width);
    if (buffer) buffer->mark_written(start - buffer->base, width);
  }
}

void copy_rows(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height) {
  auto* source = static_cast<const char*>(from);
  std::string packed;
  if (from_pitch != width) {
    for (size_t row = 0; row < height; row++) packed.append(source + row * from_pitch, width);
    source = packed.data();
  }
  Buffer *from_buffer = live_buffer(from), *to_buffer = live_buffer(to);
  if (from_buffer && !from_buffer->is_host_visible() && (!to_buffer || to_buffer->is_host_visible()))
    capture_copy_back(*from_buffer, source, width * height);
  if (to_buffer && (!from_buffer || from_buffer->is_host_visible())) to_buffer->is_from_host = true;
  if (from_buffer && to_buffer && to_buffer->element == Element::opaque) to_buffer->element = from_buffer->element;
  write_rows(to, to_pitch, width, height,
             [&](char* start, size_t row, size_t size) { memmove(start, source + row * size, size); });
}

cudaError_t release(void* pointer, std::initializer_list<Kind> kinds) {
  DeviceLock hold(device().lock);
  if (!pointer) return device_status();
  Buffer* buffer = live_buffer(pointer);
  if (!buffer || buffer->base != pointer || !std::count(kinds.begin(), kinds.end(), buffer->kind))
    return refuse("invalid-free", cudaErrorInvalidValue,
                  "The call failed: the pointer was freed already, or is not one that the matching call returned.");
  capture_last_contents(*buffer);
  memory().release(*buffer);
  return device_status();
}

}  // namespace

cudaError_t lanewise::allocate(void** pointer, size_t size, cudaMemoryType type) {
  DeviceLock hold(device().lock);
  if (!pointer) return failure(cudaErrorInvalidValue);
  Kind kind = type == cudaMemoryTypeDevice ? Kind::device : type == cudaMemoryTypeHost ? Kind::pinned : Kind::managed;
  Buffer* buffer = size ? memory().allocate(size, kind) : nullptr;
  *pointer = buffer ? buffer->base : nullptr;
  // A real device would have had room for this.
  if (size && !buffer && size <= size_t(64) << 30) lacks("more than 16 GB of device memory");
  return size && !buffer ? failure(cudaErrorMemoryAllocation) : device_status();
}

// HIP frees pinned memory with either call.
cudaError_t cudaFree(void* pointer) {
  return release(pointer, {Kind::device, Kind::managed, settings().is_hip ? Kind::pinned : Kind::device});
}

cudaError_t cudaFreeHost(void* pointer) { return release(pointer, {Kind::pinned}); }
cudaError_t cudaHostUnregister(void* pointer) { return release(pointer, {Kind::registered}); }

// A graph may be launched again, so what it would free stays.
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  DeviceLock hold(device().lock);
  return device().capturing.count(stream) ? cudaSuccess : cudaFree(pointer);
}

cudaError_t cudaHostRegister(void* pointer, size_t size, unsigned) {
  DeviceLock hold(device().lock);
  if (memory().find(pointer)) return failure(cudaErrorHostMemoryAlreadyRegistered);
  memory().adopt(pointer, size, Kind::registered);
  return device_status();
}

cudaError_t cudaHostGetDevicePointer(void** device_pointer, void* pointer, unsigned) {
  DeviceLock hold(device().lock);
  return live_buffer(pointer) ? *device_pointer = pointer, cudaSuccess : failure(cudaErrorInvalidValue);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  DeviceLock hold(device().lock);
  Buffer* buffer = live_buffer(pointer);
  void* address = const_cast<void*>(pointer);
  if (!buffer) *attributes = {cudaMemoryTypeUnregistered, cudaInvalidDeviceId, nullptr, address};
  else if (!buffer->is_host_visible()) *attributes = {cudaMemoryTypeDevice, 0, address, nullptr};
  else *attributes = {buffer->kind == Kind::managed ? cudaMemoryTypeManaged : cudaMemoryTypeHost, 0, address, address};
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *total = Memory::capacity, *free = Memory::capacity - memory().bytes_in_use();
  return device_status();
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  DeviceLock hold(device().lock);
  if (device_status() || !width || !height) return device_status();
  if (width > to_pitch || width > from_pitch) return failure(cudaErrorInvalidPitchValue);
  bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
  bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
  if (cudaError_t error = check_range(to, span_of(to_pitch, width, height), to_device, "destination")) return error;
  if (cudaError_t error = check_range(from, span_of(from_pitch, width, height), from_device, "source")) return error;
  device().enqueue(stream, [=] { copy_rows(to, to_pitch, from, from_pitch, width, height); });
  return cudaSuccess;
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int byte, size_t width, size_t height, cudaStream_t stream) {
  DeviceLock hold(device().lock);
  if (device_status() || !width || !height) return device_status();
  if (cudaError_t error = check_range(to, span_of(pitch, width, height), true, "destination")) return error;
  device().enqueue(stream, [=] {
    write_rows(to, pitch, width, height, [&](char* start, size_t, size_t size) { memset(start, byte, size); });
  });
  return cudaSuccess;
}

cudaError_t lanewise::find_symbol(const volatile void* symbol, size_t offset, size_t size, void** address,
                                  size_t* total) {
  DeviceLock hold(device().lock);
  Buffer* buffer = memory().find(symbol);
  if (!buffer && is_in_executable(const_cast<const void*>(symbol)))
    lacks("a symbol whose definition it could not read, such as a variable template");
  if (!buffer || buffer->kind != Kind::symbol)
    return refuse("invalid-copy", cudaErrorInvalidSymbol, "The call failed: its symbol is no device variable.");
  if (cudaError_t error = check_range(buffer->base + offset, size, true, "symbol")) return error;
  if (address) *address = buffer->base + offset;
  if (total) *total = buffer->size;
  return cudaSuccess;
}
