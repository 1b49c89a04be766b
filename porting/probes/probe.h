// Writes what a CUDA or HIP program launches and copies to the file that PROBE_RECORD names, and can time its launches.
//
// `probed::Memcpy` and its like stand in for the runtime's own. A record is a line, "KIND SIZE TEXT", and SIZE bytes.
#ifndef PROBE_H
#define PROBE_H
#if defined(__HIPCC__) || defined(__HIP_PLATFORM_AMD__)
#include <hip/hip_runtime.h>
#define PROBE_API(name) hip##name
#else
#include <cuda_runtime.h>
#define PROBE_API(name) cuda##name
#endif
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <type_traits>
#include <vector>

#define PROBE_TEXT(...) #__VA_ARGS__
#define PROBE_LAUNCH(stream, ...) \
  for (::probed::Launch probed_launch(PROBE_TEXT(__VA_ARGS__), stream); probed_launch.again();)

namespace probed {

using Status = PROBE_API(Error_t);
using Stream = PROBE_API(Stream_t);
using Kind = PROBE_API(MemcpyKind);

constexpr Kind kToHost = PROBE_API(MemcpyDeviceToHost), kOnDevice = PROBE_API(MemcpyDeviceToDevice);
constexpr size_t kPiece = 64 << 10, kPiecesABuffer = 256, kBytesKept = 256 << 20, kCopiesKept = 1000;
constexpr int kWarmUps = 3, kLaunchesTimed = 64;

// The compiler spells out T in this.
template <class T> const char* type_of() { return __PRETTY_FUNCTION__; }
template <class T> constexpr bool is_untyped = std::is_void_v<T> || std::is_same_v<std::remove_cv_t<T>, char>;

inline size_t setting(const char* name) { return std::getenv(name) ? std::strtoull(std::getenv(name), 0, 10) : 0; }

struct Allocation {
  size_t size, ordinal;
  const char* type;
  bool is_unread;  // Managed, and never copied back, so the host may have read it in place.
};

struct State {
  std::recursive_mutex mutex;
  FILE* file = std::getenv("PROBE_RECORD") ? std::fopen(std::getenv("PROBE_RECORD"), "ab") : nullptr;
  size_t samples = setting("PROBE_SAMPLES"), flush_bytes = setting("PROBE_FLUSH_BYTES");
  std::map<char*, Allocation> allocations;
  std::set<std::string> kernels;
  size_t allocated = 0, launches = 0, copies[2] = {}, bytes[2] = {};
  void* flush = nullptr;
};

// Never destroyed, since static objects free their buffers late.
inline State& state() {
  static State* one = new State;
  return *one;
}

struct Locked {
  Locked() { state().mutex.lock(); }
  ~Locked() { state().mutex.unlock(); }
};

inline void record(const char* kind, const std::string& text, const void* data = "", size_t size = 0) {
  Locked locked;
  if (FILE* file = state().file) {
    std::fprintf(file, "%s %zu %s\n", kind, size, text.c_str());
    std::fwrite(data, 1, size, file);
    std::fflush(file);
  }
}

inline Status checked(Status status, const std::string& what) {
  if (status != PROBE_API(Success)) record("error", what + ": " + PROBE_API(GetErrorString)(status));
  return status;
}

// Of a large buffer, evenly spread pieces are kept, with the first and the last among them.
inline void record_values(bool is_result, const char* type, const void* data, size_t size) {
  Locked locked;
  State& s = state();
  if (++s.copies[is_result] > kCopiesKept || s.bytes[is_result] > kBytesKept) {
    if (is_result) record("dropped", "");
    return;
  }
  s.bytes[is_result] += std::min(size, kPiece * kPiecesABuffer);
  if (size <= kPiece * kPiecesABuffer) return record(is_result ? "result" : "input", type, data, size);
  std::string sample;
  for (size_t piece = 0; piece < kPiecesABuffer; piece++) {
    bool is_last = piece + 1 == kPiecesABuffer;
    size_t start = (is_last ? size - kPiece : size / kPiecesABuffer * piece) / 16 * 16;
    sample.append((const char*)data + start, is_last ? size - start : kPiece);
  }
  record(is_result ? "sample" : "input", type, sample.data(), sample.size());
}

inline Allocation* allocation_at(const void* pointer) {
  auto after = state().allocations.upper_bound((char*)pointer);
  if (after == state().allocations.begin()) return nullptr;
  --after;
  return (char*)pointer < after->first + after->second.size ? &after->second : nullptr;
}

// While a graph is being captured, nothing has run and nothing may wait.
inline bool is_capturing(Stream stream) {
  auto status = PROBE_API(StreamCaptureStatusNone);
  if (stream) (void)PROBE_API(StreamIsCapturing)(stream, &status);
  return status != PROBE_API(StreamCaptureStatusNone);
}

inline void record_unread(char* buffer, Allocation& allocation) {
  if (!allocation.is_unread) return;
  allocation.is_unread = false;
  if (checked(PROBE_API(DeviceSynchronize)(), "a kernel") == PROBE_API(Success))
    record_values(true, allocation.type, buffer, allocation.size);
}

inline void record_all_unread() {
  Locked locked;
  std::map<size_t, char*> in_order;
  for (auto& each : state().allocations) in_order[each.second.ordinal] = each.first;
  for (auto& each : in_order) record_unread(each.second, state().allocations[each.second]);
}

// Fresh device memory is poisoned, so that an output that nothing wrote cannot be right by luck.
template <class T> Status track(Status status, T** pointer, size_t size, bool is_managed, Stream stream = 0) {
  if (status != PROBE_API(Success) || !size || is_capturing(stream)) return status;
  Locked locked;
  void* buffer = (void*)*pointer;
  (void)PROBE_API(MemsetAsync)(buffer, 0xff, size, stream);
  (void)PROBE_API(StreamSynchronize)(stream);
  // The runtime has started by now, so this runs before it shuts down.
  if (!state().allocated++) std::atexit(record_all_unread);
  state().allocations[(char*)buffer] = {size, state().allocated, type_of<T>(), is_managed};
  return status;
}

inline void* forget(void* buffer) {
  Locked locked;
  auto found = state().allocations.find((char*)buffer);
  if (found != state().allocations.end()) {
    record_unread(found->first, found->second);
    state().allocations.erase(found);
  }
  return buffer;
}

template <class To, class From>
Status copied(Status status, To* to, const From* from, size_t size, Kind kind, Stream stream = 0) {
  if (checked(status, "a copy") != PROBE_API(Success) || is_capturing(stream)) return status;
  Locked locked;
  Allocation *source = allocation_at(from), *destination = allocation_at((const void*)to);
  bool is_guessed = kind == PROBE_API(MemcpyDefault);
  const char* type = !is_untyped<To> ? type_of<To>() : !is_untyped<From> || !source ? type_of<From>() : source->type;
  if (kind == kToHost || (is_guessed && source && !destination)) {
    if (source) source->is_unread = false;
    if (checked(PROBE_API(StreamSynchronize)(stream), "a kernel") == PROBE_API(Success))
      record_values(true, type, (const void*)to, size);
  } else if (!source && (kind == PROBE_API(MemcpyHostToDevice) || (is_guessed && destination))) {
    record_values(false, type, from, size);
  }
  return status;
}

template <class T> Status Malloc(T** pointer, size_t size) {
  return track(PROBE_API(Malloc)((void**)pointer, size), pointer, size, false);
}
template <class T, class... Flags> Status MallocManaged(T** pointer, size_t size, Flags... flags) {
  return track(PROBE_API(MallocManaged)(pointer, size, flags...), pointer, size, true);
}
template <class T> Status MallocAsync(T** pointer, size_t size, Stream stream) {
  return track(PROBE_API(MallocAsync)((void**)pointer, size, stream), pointer, size, false, stream);
}
template <class T> Status MallocPitch(T** pointer, size_t* pitch, size_t width, size_t height) {
  Status status = PROBE_API(MallocPitch)((void**)pointer, pitch, width, height);
  return track(status, pointer, *pitch * height, false);
}
inline Status Free(void* buffer) { return PROBE_API(Free)(forget(buffer)); }
inline Status FreeAsync(void* buffer, Stream stream) { return PROBE_API(FreeAsync)(forget(buffer), stream); }
inline Status DeviceReset() {
  Locked locked;
  record_all_unread();
  state().allocations.clear();
  state().flush = nullptr;
  return PROBE_API(DeviceReset)();
}

template <class To, class From> Status Memcpy(To* to, const From* from, size_t size, Kind kind) {
  return copied(PROBE_API(Memcpy)(to, from, size, kind), to, from, size, kind);
}
template <class To, class From> Status MemcpyAsync(To* to, const From* from, size_t size, Kind kind, Stream stream = 0) {
  return copied(PROBE_API(MemcpyAsync)(to, from, size, kind, stream), to, from, size, kind, stream);
}
template <class To, class From>
Status Memcpy2D(To* to, size_t to_pitch, const From* from, size_t from_pitch, size_t width, size_t height, Kind kind) {
  Status status = PROBE_API(Memcpy2D)(to, to_pitch, from, from_pitch, width, height, kind);
  if (kind != kToHost) return status;
  std::string rows;
  for (size_t row = 0; row < height; row++) rows.append((const char*)to + row * to_pitch, width);
  return copied(status, (To*)&rows[0], from, rows.size(), kind);
}
template <class To, class Symbol>
Status MemcpyFromSymbol(To* to, const Symbol& symbol, size_t size, size_t offset = 0, Kind kind = kToHost) {
  return copied(PROBE_API(MemcpyFromSymbol)(to, symbol, size, offset, kind), to, (void*)nullptr, size, kind);
}

// The head of a loop around a launch. It goes round once, unless launches are being timed.
class Launch {
 public:
  Launch(const char* kernel, Stream stream) : kernel_(kernel), stream_(stream) {
    Locked locked;
    if (state().kernels.insert(kernel).second) record("kernel", kernel);
    if (!state().samples) return;
    is_timed_ = !is_capturing(stream) && ++state().launches <= kLaunchesTimed && keep_memory();
    if (!is_timed_) record("untimed", kernel);
  }

  bool again() {
    if (rounds_) checked(PROBE_API(PeekAtLastError)(), kernel_);
    return is_timed_ ? time_again() : !rounds_++;
  }

  ~Launch() {
    for (Copy& copy : kept_) (void)PROBE_API(Free)(copy.kept);
  }

 private:
  struct Copy {
    void *own, *kept;
    size_t size;
  };

  // Every round starts from the same memory, so the program's results stay what they would have been.
  bool keep_memory() {
    State& s = state();
    (void)PROBE_API(DeviceSynchronize)();
    if (!s.flush && PROBE_API(Malloc)(&s.flush, s.flush_bytes)) return out_of_memory();
    for (auto& each : s.allocations) {
      void* kept = nullptr;
      if (PROBE_API(Malloc)(&kept, each.second.size)) return out_of_memory();
      kept_.push_back({each.first, kept, each.second.size});
      (void)PROBE_API(Memcpy)(kept, each.first, each.second.size, kOnDevice);
    }
    return !PROBE_API(EventCreate)(&start_) && !PROBE_API(EventCreate)(&stop_);
  }

  static bool out_of_memory() {
    (void)PROBE_API(GetLastError)();
    return false;
  }

  bool time_again() {
    if (rounds_ && !take_time()) return false;
    for (Copy& copy : kept_) (void)PROBE_API(Memcpy)(copy.own, copy.kept, copy.size, kOnDevice);
    (void)PROBE_API(DeviceSynchronize)();
    // This flushes the caches, and keeps the device busy while the launch is queued behind it.
    (void)PROBE_API(MemsetAsync)(state().flush, rounds_++, state().flush_bytes, stream_);
    (void)PROBE_API(EventRecord)(start_, stream_);
    return true;
  }

  // Whether another round is wanted.
  bool take_time() {
    float milliseconds = 0;
    (void)PROBE_API(EventRecord)(stop_, stream_);
    if (checked(PROBE_API(DeviceSynchronize)(), kernel_) != PROBE_API(Success)) return false;
    (void)PROBE_API(EventElapsedTime)(&milliseconds, start_, stop_);
    if (rounds_ > kWarmUps) times_.push_back(milliseconds);
    if (times_.size() < state().samples) return true;
    record("times", kernel_, times_.data(), times_.size() * sizeof(float));
    (void)PROBE_API(EventDestroy)(start_);
    (void)PROBE_API(EventDestroy)(stop_);
    return false;
  }

  const char* kernel_;
  Stream stream_;
  bool is_timed_ = false;
  int rounds_ = 0;
  std::vector<Copy> kept_;
  std::vector<float> times_;
  PROBE_API(Event_t) start_, stop_;
};

}  // namespace probed

#endif
