// How a thread came to where it is: one step for each branch, loop, iteration and call that it is inside.
//
// Lanes whose ways are equal are converged. Of two that differ, the lesser is behind and runs first, so lanes that
// parted at a branch meet again at its end.
#pragma once
#include <algorithm>
#include <cstdint>

namespace lanewise {

class Way {
 public:
  void reset() { depth_ = 0, steps_[0] = 0, is_lost = false; }
  void advance() { ++step(); }
  void enter() {
    if (++depth_ < max_depth) steps_[depth_] = 0;
  }
  void leave() { --depth_, advance(); }
  void take_arm(unsigned arm) { step() = uint64_t(arm) << arm_shift; }
  // After `a ? f() : b` and its like, where some lanes advanced further than others.
  void rejoin() { step() = (step() | ((1ull << statement_shift) - 1)) + 1; }

  int compare(const Way& other) const {
    for (unsigned i = 0, shared = std::min(length(), other.length()); i < shared; i++)
      if (steps_[i] != other.steps_[i]) return steps_[i] < other.steps_[i] ? -1 : 1;
    return int(other.length()) - int(length());
  }

  uint64_t hash() const {
    uint64_t hash = depth_;
    for (unsigned i = 0; i < length(); i++) hash = (hash ^ hash >> 29 ^ steps_[i]) * 0x9e3779b97f4a7c15;
    return hash;
  }

  bool is_lost = false;  // After a `goto`, which no scope describes.

 private:
  static constexpr unsigned max_depth = 64, statement_shift = 36, arm_shift = 50;

  unsigned length() const { return std::min(depth_ + 1, max_depth); }
  uint64_t& step() { return steps_[length() - 1]; }

  unsigned depth_ = 0;
  uint64_t steps_[max_depth];
};

}  // namespace lanewise
