// Buffers that are copied back before a call and after it, so that a port in another language can be given the same.
#pragma once
#include <algorithm>
#include <numeric>
#include <random>

#include "lanewise_harness.h"

namespace lanewise_harness {

inline std::mt19937_64& generator() {
  static std::mt19937_64 own(std::getenv("LANEWISE_SEED") ? std::atoll(std::getenv("LANEWISE_SEED")) : 0);
  return own;
}

template <class T> class Witnessed {
 public:
  // The first `distinct` values are all different.
  Witnessed(size_t count, Range range, size_t distinct) : values_(count * sizeof(T)) {
    T* values = reinterpret_cast<T*>(values_.data());
    for (size_t at = 0; at < count; at++) {
      double offset = (generator()() >> 11) * 0x1p-53 * (range.high - range.low);
      if constexpr (std::is_integral_v<T>) values[at] = T((long long)range.low + (long long)offset);
      else values[at] = T(float(range.low + offset));
    }
    if constexpr (std::is_integral_v<T>) {
      std::vector<long long> choices(distinct ? size_t(range.high) : 0);
      std::iota(choices.begin(), choices.end(), 0);
      std::shuffle(choices.begin(), choices.end(), generator());
      std::copy_n(choices.begin(), std::min(distinct, choices.size()), values);
    }
    (void)LANEWISE_API(MallocManaged)(&buffer_, values_.size());
    (void)LANEWISE_API(Memcpy)(buffer_, values, values_.size(), LANEWISE_API(MemcpyHostToDevice));
    copy_back();
  }

  // A launch that was refused ends the run.
  ~Witnessed() {
    if (LANEWISE_API(GetLastError)() != LANEWISE_API(Success)) std::exit(3);
    if (LANEWISE_API(DeviceSynchronize)() != LANEWISE_API(Success)) std::exit(3);
    copy_back();
    (void)LANEWISE_API(Free)(buffer_);
  }

  template <class Element> operator Element*() const { return static_cast<Element*>(buffer_); }

  template <class Symbol> void give_to(Symbol& symbol, size_t count) {
    (void)LANEWISE_API(MemcpyToSymbol)(symbol, buffer_, count * sizeof(T), 0, LANEWISE_API(MemcpyDefault));
  }
  template <class Symbol> void take_from(Symbol& symbol, size_t count) {
    (void)LANEWISE_API(MemcpyFromSymbol)(buffer_, symbol, count * sizeof(T), 0, LANEWISE_API(MemcpyDefault));
  }

 private:
  // A host function may take its pointers to be either kind, so they are managed. But only a copy from the device's own
  // memory is recorded.
  void copy_back() {
    void* passing = nullptr;
    (void)LANEWISE_API(Malloc)(&passing, values_.size());
    (void)LANEWISE_API(Memcpy)(passing, buffer_, values_.size(), LANEWISE_API(MemcpyDefault));
    (void)LANEWISE_API(Memcpy)(values_.data(), passing, values_.size(), LANEWISE_API(MemcpyDeviceToHost));
    (void)LANEWISE_API(Free)(passing);
  }

  std::vector<char> values_;
  void* buffer_ = nullptr;
};

}  // namespace lanewise_harness
