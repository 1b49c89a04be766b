// CUB's operators and its warp-wide primitives. Where CUB leaves a result undefined, a thread gets no useful one.
#pragma once
#include <lanewise/runtime.h>

#include <limits>

#ifdef LANEWISE_HIP
#define HIPCUB_DEVICE_WARP_THREADS LANEWISE_LANES
#define HIPCUB_WARP_THREADS LANEWISE_LANES
#else
#define CUB_VERSION 300000
#define CUB_PTX_WARP_THREADS 32
#endif

namespace cub {

struct NullType {};

template <class Key, class Value> struct KeyValuePair {
  Key key;
  Value value;
  KeyValuePair() = default;
  KeyValuePair(const Key& key, const Value& value) : key(key), value(value) {}
};

#define LANEWISE_OPERATOR(name, expression)                                                              \
  struct name {                                                                                          \
    template <class T> LANEWISE_INLINE T operator()(const T& a, const T& b) const { return expression; } \
  };

LANEWISE_OPERATOR(Sum, a + b)
LANEWISE_OPERATOR(Min, b < a ? b : a)
LANEWISE_OPERATOR(Max, a < b ? b : a)
LANEWISE_OPERATOR(ArgMin, b.value < a.value || (a.value == b.value && b.key < a.key) ? b : a)
LANEWISE_OPERATOR(ArgMax, a.value < b.value || (a.value == b.value && b.key < a.key) ? b : a)

LANEWISE_INLINE unsigned LaneId() { return lanewise::lane_id(); }

namespace details {

// `Size` neighbouring lanes.
template <int Size> struct LogicalWarp {
  struct TempStorage {};
  static constexpr bool is_tiled = !(Size & (Size - 1));

  static LANEWISE_INLINE unsigned rank() { return is_tiled ? LaneId() % Size : LaneId(); }
  template <class T> static LANEWISE_INLINE T from(unsigned source, T value) {
    unsigned first = LaneId() - rank();
    uint64_t mask = (Size == 64 ? ~0ull : (1ull << Size % 64) - 1) << first;
    return lanewise::shuffled(lanewise::Op::shuffle, {lanewise::Lanes::named, mask}, value,
                              first + min(source, Size - 1u));
  }
};

}  // namespace details

template <class T, int Size = warpSize, int = 0> struct WarpReduce : details::LogicalWarp<Size> {
  explicit WarpReduce(typename WarpReduce::TempStorage&) {}

  template <class Combine> T Reduce(T value, Combine combine, int valid = Size) {
    for (int step = 1; step < Size; step *= 2) {
      T above = this->from(this->rank() + step, value);
      if (int(this->rank()) + step < valid) value = combine(value, above);
    }
    return value;
  }
  T Sum(T value, int valid = Size) { return Reduce(value, cub::Sum(), valid); }
};

template <class T, int Size = warpSize, int = 0> struct WarpScan : details::LogicalWarp<Size> {
  explicit WarpScan(typename WarpScan::TempStorage&) {}

  T Broadcast(T value, unsigned source) { return this->from(source, value); }

  template <class Combine> void InclusiveScan(T value, T& result, Combine combine) {
    for (unsigned step = 1; step < Size; step *= 2) {
      T below = this->from(this->rank() - step, value);
      if (this->rank() >= step) value = combine(below, value);
    }
    result = value;
  }
  template <class Combine> void InclusiveScan(T value, T& result, Combine combine, T& total) {
    InclusiveScan(value, result, combine);
    total = Broadcast(result, Size - 1);
  }
  template <class Combine> void ExclusiveScan(T value, T& result, T initial, Combine combine, T& total) {
    InclusiveScan(value, value, combine, total);
    T below = this->from(this->rank() - 1, value);
    result = this->rank() ? combine(initial, below) : initial;
  }
  template <class Combine> void ExclusiveScan(T value, T& result, T initial, Combine combine) {
    T total;
    ExclusiveScan(value, result, initial, combine, total);
  }
  template <class... Total> void InclusiveSum(T value, T& result, Total&... total) {
    InclusiveScan(value, result, cub::Sum(), total...);
  }
  template <class... Total> void ExclusiveSum(T value, T& result, Total&... total) {
    ExclusiveScan(value, result, T(), cub::Sum(), total...);
  }
};

}  // namespace cub
