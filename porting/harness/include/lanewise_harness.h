// What a generated `main` uses to give a kernel its buffers.
#pragma once
#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#define LANEWISE_API(name) hip##name
#else
#include <cuda_runtime.h>
#define LANEWISE_API(name) cuda##name
#endif
#ifdef PROBE_H
#define LANEWISE_MEMORY(name) probed::name
#else
#define LANEWISE_MEMORY(name) LANEWISE_API(name)
#endif
#include <cstdlib>
#include <cstring>
#include <type_traits>
#include <vector>

namespace lanewise_harness {

// What an element is made of. A structure of unknown make is filled with floats.
template <class T, class = void> struct Scalar {
  using Word = std::conditional_t<sizeof(T) % 4 == 0, float, char>;
  using type = std::conditional_t<std::is_convertible_v<float, T>, T, Word>;
};
template <class T> struct Scalar<T, std::void_t<decltype(T::x)>> {
  using type = decltype(T::x);
};

struct Range {
  double low, high;  // The high end is left out.
};

// The buffers of one call. They are managed, because a host function may take its pointers to be either kind.
class Buffers {
 public:
  // `Filling` is the type of the values, where the user's comment names one.
  template <class T, class Filling = typename Scalar<T>::type> T* make(size_t count, Range floats, Range integers) {
    size_t bytes = count * sizeof(std::conditional_t<std::is_same_v<Filling, typename Scalar<T>::type>, T, Filling>);
    std::vector<char> values(bytes);
    Range range = std::is_integral_v<Filling> ? integers : floats;
    if (std::is_unsigned_v<Filling> && range.low < 0) range.low = 0;
    for (size_t at = 0; at + sizeof(Filling) <= bytes; at += sizeof(Filling)) {
      Filling value = draw<Filling>(range);
      std::memcpy(&values[at], &value, sizeof value);
    }
    void* buffer = nullptr;
    (void)LANEWISE_MEMORY(MallocManaged)(&buffer, bytes);
    (void)LANEWISE_MEMORY(Memcpy)(buffer, values.data(), bytes, LANEWISE_API(MemcpyHostToDevice));
    made_.push_back({buffer, bytes, copy_back<std::conditional_t<sizeof(Filling) == sizeof(T), Filling, T>>});
    return static_cast<T*>(buffer);
  }

  // Copies everything back, so that what the host code did to it counts too. A launch that was refused ends the run.
  ~Buffers() {
    if (LANEWISE_API(GetLastError)() != LANEWISE_API(Success)) std::exit(3);
    if (LANEWISE_API(DeviceSynchronize)() != LANEWISE_API(Success)) std::exit(3);
    for (Made& made : made_) {
      made.copy_back(made.buffer, made.bytes);
      (void)LANEWISE_MEMORY(Free)(made.buffer);
    }
  }

 private:
  struct Made {
    void* buffer;
    size_t bytes;
    void (*copy_back)(void*, size_t);
  };

  // With its type, by which a probe knows how to compare it.
  template <class T> static void copy_back(void* buffer, size_t bytes) {
    std::vector<char> values(bytes);
    (void)LANEWISE_MEMORY(Memcpy)((T*)values.data(), buffer, bytes, LANEWISE_API(MemcpyDeviceToHost));
  }

  template <class T> T draw(Range range) {
    state_ = state_ * 6364136223846793005u + 1442695040888963407u;
    double offset = (state_ >> 11) * 0x1p-53 * (range.high - range.low);
    if constexpr (std::is_same_v<T, bool>) return state_ >> 63;
    else if constexpr (std::is_integral_v<T>) return T((long long)range.low + (long long)offset);
    else if constexpr (std::is_same_v<T, double>) return range.low + offset;
    else return T(float(range.low + offset));
  }

  std::vector<Made> made_;
  unsigned long long state_ = std::getenv("LANEWISE_SEED") ? std::atoll(std::getenv("LANEWISE_SEED")) : 0;
};

}  // namespace lanewise_harness
