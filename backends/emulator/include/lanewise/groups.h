// Cooperative groups.
#pragma once
#include <lanewise/runtime.h>

namespace cooperative_groups {

class thread_group {
 public:
  enum class Kind { lanes, warps, block, grid };
  LANEWISE_INLINE thread_group(Kind kind, uint64_t mask, unsigned size, unsigned rank)
      : kind_(kind), mask_(mask), size_(size), rank_(rank) {}

  LANEWISE_INLINE unsigned size() const { return size_; }
  LANEWISE_INLINE unsigned num_threads() const { return size_; }
  LANEWISE_INLINE unsigned thread_rank() const { return rank_; }
  LANEWISE_INLINE bool is_valid() const { return true; }

  LANEWISE_INLINE void sync(LANEWISE_CALL_SITE) const {
    constexpr unsigned first_tile_barrier = 16;
    if (kind_ == Kind::lanes) lanewise::meet(lanewise::Op::sync, lanes());
    else if (kind_ == Kind::block) __syncthreads(file, line);
    else if (kind_ == Kind::grid) lanewise::grid_barrier();
    else lanewise::partial_barrier(first_tile_barrier + lanewise::thread_rank() / size_, size_, true);
  }

  // HIP's groups have no mask of their own, and act on whichever lanes are converged.
  LANEWISE_INLINE lanewise::Lanes lanes() const {
#ifdef LANEWISE_HIP
    return {lanewise::Lanes::converged, mask_};
#else
    return {lanewise::Lanes::named, mask_};
#endif
  }
  LANEWISE_INLINE Kind kind() const { return kind_; }

 protected:
  Kind kind_;
  uint64_t mask_;
  unsigned size_, rank_;
};

class thread_block : public thread_group {
 public:
  LANEWISE_INLINE thread_block() : thread_group(Kind::block, 0, size(), thread_rank()) {}
  static LANEWISE_INLINE void sync(LANEWISE_CALL_SITE) { __syncthreads(file, line); }
  static LANEWISE_INLINE unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  static LANEWISE_INLINE unsigned num_threads() { return size(); }
  static LANEWISE_INLINE unsigned thread_rank() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }
  static LANEWISE_INLINE dim3 group_index() { return blockIdx; }
  static LANEWISE_INLINE dim3 thread_index() { return threadIdx; }
  static LANEWISE_INLINE dim3 group_dim() { return blockDim; }
  static LANEWISE_INLINE dim3 dim_threads() { return blockDim; }
};

class grid_group : public thread_group {
 public:
  LANEWISE_INLINE grid_group() : thread_group(Kind::grid, 0, size(), thread_rank()) {}
  static LANEWISE_INLINE unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  static LANEWISE_INLINE unsigned long long block_rank() {
    return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static LANEWISE_INLINE unsigned long long size() { return num_blocks() * thread_block::size(); }
  static LANEWISE_INLINE unsigned long long num_threads() { return size(); }
  static LANEWISE_INLINE unsigned long long thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
  static LANEWISE_INLINE dim3 dim_blocks() { return gridDim; }
  static LANEWISE_INLINE dim3 block_index() { return blockIdx; }
#ifdef LANEWISE_HIP
  static LANEWISE_INLINE dim3 group_dim() { return blockDim; }
#else
  static LANEWISE_INLINE dim3 group_dim() { return gridDim; }
#endif
};

// Any lanes of one warp. Its ranks, and the bits of its masks, count only its own lanes.
class coalesced_group : public thread_group {
  using Op = lanewise::Op;
  using Mask = decltype(__activemask());

 public:
  LANEWISE_INLINE explicit coalesced_group(uint64_t mask, unsigned meta_rank = 0, unsigned meta_size = 1)
      : thread_group(Kind::lanes, mask, __popcll(mask), __popcll(mask & ((1ull << lanewise::lane_id()) - 1))),
        meta_rank_(meta_rank),
        meta_size_(meta_size) {}

  LANEWISE_INLINE unsigned meta_group_rank() const { return meta_rank_; }
  LANEWISE_INLINE unsigned meta_group_size() const { return meta_size_; }

  template <class T> LANEWISE_INLINE T shfl(T value, unsigned rank) const {
    return from(Op::shuffle, value, rank % size_);
  }
  template <class T> LANEWISE_INLINE T shfl_up(T value, unsigned n) const {
    return from(Op::shuffle_up, value, rank_ - n);
  }
  template <class T> LANEWISE_INLINE T shfl_down(T value, unsigned n) const {
    return from(Op::shuffle_down, value, rank_ + n);
  }
  template <class T> LANEWISE_INLINE T shfl_xor(T value, unsigned n) const {
    return from(Op::shuffle_xor, value, rank_ ^ n);
  }

  LANEWISE_INLINE int any(int vote) const { return lanewise::ballot(Op::any, lanes(), vote) != 0; }
  LANEWISE_INLINE int all(int vote) const { return lanewise::ballot(Op::all, lanes(), !vote) == 0; }
  LANEWISE_INLINE Mask ballot(int vote) const { return by_rank(lanewise::ballot(Op::ballot, lanes(), vote)); }
  template <class T> LANEWISE_INLINE Mask match_any(T value) const { return by_rank(lanes_matching(value)); }
  template <class T> LANEWISE_INLINE Mask match_all(T value, int& are_equal) const {
    are_equal = lanes_matching(value) == mask_;
    return are_equal ? by_rank(mask_) : 0;
  }

  template <class T> LANEWISE_INLINE uint64_t lanes_matching(T value) const {
    return lanewise::match(Op::match_any, lanes(), lanewise::reinterpret<uint64_t>(value));
  }
  LANEWISE_INLINE unsigned lane_of(unsigned rank) const {
    uint64_t rest = mask_, lowest = mask_ & -mask_;
    if (!((mask_ + lowest) & mask_)) return __builtin_ctzll(mask_) + rank;
    while (rank--) rest &= rest - 1;
    return __builtin_ctzll(rest);
  }

 private:
  template <class T> LANEWISE_INLINE T from(Op op, T value, unsigned rank) const {
    return lanewise::shuffled(op, lanes(), value, lane_of(rank < size_ ? rank : rank_));
  }
  Mask by_rank(uint64_t lanes) const {
    Mask ranks = 0;
    for (unsigned rank = 0; rank < size_; rank++) ranks |= Mask(lanes >> lane_of(rank) & 1) << rank;
    return ranks;
  }

  unsigned meta_rank_, meta_size_;
};

namespace details {
LANEWISE_INLINE uint64_t tile_mask(unsigned size) {
  return size >= 64 ? ~0ull : ((1ull << size) - 1) << (lanewise::lane_id() & -size);
}
}  // namespace details

template <unsigned Size, class Parent = void> class thread_block_tile;

template <unsigned Size> class thread_block_tile<Size, void> : public coalesced_group {
 public:
  LANEWISE_INLINE explicit thread_block_tile(const thread_group& parent)
      : coalesced_group(details::tile_mask(Size), parent.thread_rank() / Size, (parent.size() + Size - 1) / Size) {
    if (Size > warpSize) kind_ = Kind::warps, size_ = Size, rank_ = parent.thread_rank() % Size;
  }
  static constexpr unsigned size() { return Size; }
  static constexpr unsigned num_threads() { return Size; }
};

template <unsigned Size, class Parent> class thread_block_tile : public thread_block_tile<Size, void> {
 public:
  LANEWISE_INLINE explicit thread_block_tile(const Parent& parent) : thread_block_tile<Size, void>(parent) {}
};

template <unsigned MaxBlockSize = 1024> struct block_tile_memory {};

LANEWISE_INLINE thread_block this_thread_block() { return {}; }
template <unsigned N> LANEWISE_INLINE thread_block this_thread_block(block_tile_memory<N>&) { return {}; }
LANEWISE_INLINE grid_group this_grid() { return {}; }
LANEWISE_INLINE coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }
LANEWISE_INLINE thread_block_tile<1> this_thread() { return thread_block_tile<1>(thread_block()); }
LANEWISE_INLINE void sync(const thread_group& group, LANEWISE_CALL_SITE) { group.sync(file, line); }
LANEWISE_INLINE void synchronize(const thread_group& group, LANEWISE_CALL_SITE) { group.sync(file, line); }
template <class Group> LANEWISE_INLINE auto thread_rank(const Group& group) { return group.thread_rank(); }
template <class Group> LANEWISE_INLINE auto group_size(const Group& group) { return group.size(); }

template <unsigned Size, class Parent>
LANEWISE_INLINE thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<Size, Parent>(parent);
}

inline coalesced_group tiled_partition(const thread_group& parent, unsigned size) {
  uint64_t mask = details::tile_mask(size);
  if (parent.kind() == thread_group::Kind::lanes) {
    coalesced_group whole(parent.lanes().mask);
    mask = 0;
    for (unsigned rank = whole.thread_rank() & -size, end = min(rank + size, whole.size()); rank < end; rank++)
      mask |= 1ull << whole.lane_of(rank);
  }
  return coalesced_group(mask, parent.thread_rank() / size, (parent.size() + size - 1) / size);
}

template <class Label> coalesced_group labeled_partition(const coalesced_group& parent, Label label) {
  uint64_t mask = parent.lanes_matching(label);
  unsigned leader = __builtin_ctzll(mask);
  uint64_t leaders = lanewise::ballot(lanewise::Op::ballot, parent.lanes(), leader == lanewise::lane_id());
  return coalesced_group(mask, __popcll(leaders & ((1ull << leader) - 1)), __popcll(leaders));
}

inline coalesced_group binary_partition(const coalesced_group& parent, bool side) {
  return coalesced_group(parent.lanes_matching(side), side, 2);
}

}  // namespace cooperative_groups

#ifndef LANEWISE_HIP
#include <lanewise/group_algorithms.h>
#endif
