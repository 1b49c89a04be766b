// CUB's block-wide primitives. The choice of algorithm changes nothing but, for a striped one, the arrangement.
#pragma once
#include <lanewise/cub_warps.h>

#include <algorithm>

namespace cub {

enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };
enum BlockLoadAlgorithm {
  BLOCK_LOAD_DIRECT,
  BLOCK_LOAD_STRIPED,
  BLOCK_LOAD_VECTORIZE,
  BLOCK_LOAD_TRANSPOSE,
  BLOCK_LOAD_WARP_TRANSPOSE,
  BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED
};
enum BlockStoreAlgorithm {
  BLOCK_STORE_DIRECT,
  BLOCK_STORE_STRIPED,
  BLOCK_STORE_VECTORIZE,
  BLOCK_STORE_TRANSPOSE,
  BLOCK_STORE_WARP_TRANSPOSE,
  BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED
};

namespace details {

class Collective {
 public:
  struct TempStorage {
    unsigned uses;
  };

  Collective() = default;
  explicit Collective(TempStorage& storage) : storage_(&storage) {}

 protected:
  // Thread 0 calls `work`, with `of(rank)` for each thread's own `local`, while the others wait.
  template <class Local, class Work> void together(Local& local, unsigned threads, Work work) {
    if (threads != blockDim.x * blockDim.y * blockDim.z)
      lanewise::lacks("a CUB primitive for another size of block than the launch has");
    unsigned rank = lanewise::thread_rank();
    // The real ones use their storage before their first barrier and after their last, so reuse needs one more.
    if (storage_ && rank == threads - 1) storage_->uses = lanewise::virtual_clock();
    lanewise::show(&local);
    __syncthreads();
    if (rank == 0) work([](unsigned other) -> Local& { return *(Local*)lanewise::shown_by(other); });
    __syncthreads();
    if (storage_ && rank == 0) asm volatile("" : : "r"(storage_->uses));
  }

 private:
  TempStorage* storage_ = nullptr;
};

template <class T, int Items> struct Row {
  T items[Items];
};

constexpr int place(int rank, int item, int threads, int items, bool is_striped) {
  return is_striped ? item * threads + rank : rank * items + item;
}

}  // namespace details

template <class T, int X, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int Y = 1, int Z = 1>
struct BlockReduce : details::Collective {
  using Collective::Collective;

  template <class Combine> T Reduce(T value, Combine combine, int valid = X * Y * Z) {
    together(value, X * Y * Z, [&](auto of) {
      valid = min(valid, X * Y * Z);
      for (int step = 1; step < valid; step *= 2)
        for (int rank = 0; rank + step < valid; rank += 2 * step) of(rank) = combine(of(rank), of(rank + step));
    });
    return value;
  }
  template <int Items, class Combine> T Reduce(T (&values)[Items], Combine combine) {
    T own = values[0];
    for (int i = 1; i < Items; i++) own = combine(own, values[i]);
    return Reduce(own, combine);
  }
  T Sum(T value, int valid = X * Y * Z) { return Reduce(value, cub::Sum(), valid); }
  template <int Items> T Sum(T (&values)[Items]) { return Reduce(values, cub::Sum()); }
};

template <class T, int X, BlockScanAlgorithm = BLOCK_SCAN_RAKING, int Y = 1, int Z = 1>
class BlockScan : public details::Collective {
 public:
  using Collective::Collective;

  // The input and the output are each one value or an array. `last` is nothing, a place for the total, or a callback
  // that turns the total into the prefix.
  template <class In, class Out, class Combine, class... Last>
  void InclusiveScan(const In& in, Out& out, Combine combine, Last&... last) {
    scan(in, out, combine, true, nullptr, last...);
  }
  template <class In, class Out, class Combine, class... Last>
  auto ExclusiveScan(const In& in, Out& out, T initial, Combine combine, Last&... last)
      -> decltype(void(combine(initial, initial))) {
    scan(in, out, combine, false, &initial, last...);
  }
  template <class In, class Out, class Combine, class... Last,
            class = std::enable_if_t<std::is_invocable_v<Combine, T, T>>>
  void ExclusiveScan(const In& in, Out& out, Combine combine, Last&... last) {
    scan(in, out, combine, false, nullptr, last...);
  }
  template <class In, class Out, class... Last> void InclusiveSum(const In& in, Out& out, Last&... last) {
    InclusiveScan(in, out, cub::Sum(), last...);
  }
  template <class In, class Out, class... Last> void ExclusiveSum(const In& in, Out& out, Last&... last) {
    ExclusiveScan(in, out, T(), cub::Sum(), last...);
  }

 private:
  template <class In, class Out, class Combine>
  void scan(const In& in, Out& out, Combine combine, bool is_inclusive, const T* initial) {
    T total;
    scan(in, out, combine, is_inclusive, initial, total);
  }

  template <class In, class Out, class Combine, class Last>
  void scan(const In& in, Out& out, Combine combine, bool is_inclusive, const T* initial, Last& last) {
    constexpr int threads = X * Y * Z, items = sizeof(Out) / sizeof(T);
    struct {
      T items[sizeof(Out) / sizeof(T)], total;
    } own;
    for (int i = 0; i < items; i++) {
      if constexpr (std::is_array_v<In>) own.items[i] = in[i];
      else own.items[i] = in;
    }
    together(own, threads, [&](auto of) {
      auto at = [&](int index) -> T& { return of(index / items).items[index % items]; };
      for (int index = 1; index < threads * items; index++) at(index) = combine(at(index - 1), at(index));
      T total = at(threads * items - 1), prefix = initial ? *initial : total;
      if constexpr (!std::is_same_v<Last, T>) prefix = last(total), initial = &prefix;
      for (int index = threads * items - 1; index >= 0; index--) {
        if (!is_inclusive && !index) at(0) = prefix;
        else at(index) = initial ? combine(prefix, at(index - !is_inclusive)) : at(index - !is_inclusive);
      }
      for (int rank = 0; rank < threads; rank++) of(rank).total = total;
    });
    for (int i = 0; i < items; i++) reinterpret_cast<T*>(&out)[i] = own.items[i];
    if constexpr (std::is_same_v<Last, T>) last = own.total;
    // The callback runs in all of the first warp, so each of those lanes keeps the running prefix.
    else if (unsigned rank = lanewise::thread_rank(); rank && rank < warpSize) last(own.total);
  }
};

template <class T, int X, int Items, BlockLoadAlgorithm Algorithm = BLOCK_LOAD_DIRECT, int Y = 1, int Z = 1>
struct BlockLoad : details::Collective {
  using Collective::Collective;

  template <class From> LANEWISE_INLINE void Load(From from, T (&items)[Items], int valid = X * Y * Z * Items) {
    for (int i = 0; i < Items; i++)
      if (int at = details::place(lanewise::thread_rank(), i, X * Y * Z, Items, Algorithm == BLOCK_LOAD_STRIPED);
          at < valid)
        items[i] = from[at];
  }
  template <class From, class Filler>
  LANEWISE_INLINE void Load(From from, T (&items)[Items], int valid, Filler filler) {
    for (T& item : items) item = filler;
    Load(from, items, valid);
  }
};

template <class T, int X, int Items, BlockStoreAlgorithm Algorithm = BLOCK_STORE_DIRECT, int Y = 1, int Z = 1>
struct BlockStore : details::Collective {
  using Collective::Collective;

  template <class To> LANEWISE_INLINE void Store(To to, T (&items)[Items], int valid = X * Y * Z * Items) {
    for (int i = 0; i < Items; i++)
      if (int at = details::place(lanewise::thread_rank(), i, X * Y * Z, Items, Algorithm == BLOCK_STORE_STRIPED);
          at < valid)
        to[at] = items[i];
  }
};

template <int Threads, class T, int Items, class From>
LANEWISE_INLINE void LoadDirectStriped(int rank, From from, T (&items)[Items], int valid = Threads * Items) {
  for (int i = 0; i < Items && i * Threads + rank < valid; i++) items[i] = from[i * Threads + rank];
}

template <int Threads, class T, int Items, class To>
LANEWISE_INLINE void StoreDirectStriped(int rank, To to, T (&items)[Items], int valid = Threads * Items) {
  for (int i = 0; i < Items && i * Threads + rank < valid; i++) to[i * Threads + rank] = items[i];
}

namespace details {

template <int Threads, int Items> struct Mover : Collective {
  using Collective::Collective;

  // Puts the block's items in the order that `reorder` gives them.
  template <class T, class Reorder> void move(Row<T, Items>& own, bool from_striped, bool to_striped, Reorder reorder) {
    together(own, Threads, [&](auto of) {
      T all[Threads * Items];
      for (int n = 0; n < Threads * Items; n++)
        all[place(n / Items, n % Items, Threads, Items, from_striped)] = of(n / Items).items[n % Items];
      reorder(all, all + Threads * Items);
      for (int n = 0; n < Threads * Items; n++)
        of(n / Items).items[n % Items] = all[place(n / Items, n % Items, Threads, Items, to_striped)];
    });
  }
};

// The bits that a radix sort orders a key by.
template <class Key> uint64_t radix_of(Key key, int first_bit, int end_bit) {
  constexpr uint64_t sign = 1ull << (8 * sizeof(Key) - 1);
  uint64_t bits = key == Key(0) ? 0 : lanewise::reinterpret<uint64_t>(key);
  if (!std::is_unsigned_v<Key>) bits = !std::is_integral_v<Key> && bits & sign ? ~bits : bits ^ sign;
  return end_bit > first_bit ? bits << (64 - end_bit) >> (64 - end_bit + first_bit) : 0;
}

}  // namespace details

template <class T, int X, int Items, bool = false, int Y = 1, int Z = 1>
struct BlockExchange : details::Mover<X * Y * Z, Items> {
  using details::Mover<X * Y * Z, Items>::Mover;

  void StripedToBlocked(const T (&in)[Items], T (&out)[Items]) { exchange(in, out, true); }
  void BlockedToStriped(const T (&in)[Items], T (&out)[Items]) { exchange(in, out, false); }
  void StripedToBlocked(T (&items)[Items]) { exchange(items, items, true); }
  void BlockedToStriped(T (&items)[Items]) { exchange(items, items, false); }

 private:
  void exchange(const T (&in)[Items], T (&out)[Items], bool from_striped) {
    details::Row<T, Items> own;
    std::copy_n(in, Items, own.items);
    this->move(own, from_striped, !from_striped, [](T*, T*) {});
    std::copy_n(own.items, Items, out);
  }
};

#define LANEWISE_BLOCK_SORT(name, is_descending, to_striped)                                              \
  void name(Key(&keys)[Items], Value(&values)[Items], int first_bit = 0, int end_bit = 8 * sizeof(Key)) { \
    sort(keys, values, first_bit, end_bit, is_descending, to_striped);                                    \
  }                                                                                                       \
  void name(Key(&keys)[Items], int first_bit = 0, int end_bit = 8 * sizeof(Key)) {                        \
    Value values[Items] = {};                                                                             \
    name(keys, values, first_bit, end_bit);                                                               \
  }

template <class Key, int Threads, int Items, class Value = NullType, int = 4>
struct BlockRadixSort : details::Mover<Threads, Items> {
  using details::Mover<Threads, Items>::Mover;

  LANEWISE_BLOCK_SORT(Sort, false, false)
  LANEWISE_BLOCK_SORT(SortDescending, true, false)
  LANEWISE_BLOCK_SORT(SortBlockedToStriped, false, true)
  LANEWISE_BLOCK_SORT(SortDescendingBlockedToStriped, true, true)

 private:
  void sort(Key* keys, Value* values, int first_bit, int end_bit, bool is_descending, bool to_striped) {
    struct Item {
      uint64_t radix;
      unsigned place;  // Makes the sort stable.
      Key key;
      Value value;
      bool operator<(const Item& other) const {
        return radix != other.radix ? radix < other.radix : place < other.place;
      }
    };
    details::Row<Item, Items> own;
    for (unsigned i = 0; i < Items; i++) {
      uint64_t radix = details::radix_of(keys[i], first_bit, end_bit);
      own.items[i] = {is_descending ? ~radix : radix, lanewise::thread_rank() * Items + i, keys[i], values[i]};
    }
    this->move(own, false, to_striped, [](Item* first, Item* end) { std::sort(first, end); });
    for (int i = 0; i < Items; i++) keys[i] = own.items[i].key, values[i] = own.items[i].value;
  }
};

}  // namespace cub
