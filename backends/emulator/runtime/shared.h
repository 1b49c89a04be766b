// A block's shared memory. Each variable stands alone between gaps, so that an overrun lands in none of the others.
#pragma once
#include <cstdint>
#include <vector>

#include "races.h"

namespace lanewise {

class SharedMemory {
 public:
  struct Variable {
    const char* name;
    size_t offset, size;
  };

  // For each four bytes.
  struct Word {
    uint32_t block;   // The rest is of an earlier block unless this is `block_serial`.
    uint8_t written;  // A bit for each byte.
    History history;
  };

  SharedMemory();
  void* allocate(const char* name, size_t size);
  void forget_variables();
  void start_block(size_t dynamic_bytes) { variables_[0].size = dynamic_bytes, block_serial_++; }

  char* dynamic_base() const { return base_ + variables_[0].offset; }
  size_t dynamic_size() const { return variables_[0].size; }
  size_t offset_of(const volatile void* address) const { return uintptr_t(address) - uintptr_t(base_); }
  bool holds(const volatile void* address) const { return offset_of(address) < total_bytes; }
  const Variable& nearest(size_t offset) const { return variables_[nearest_[offset / page_bytes]]; }

  Word& word_at(size_t offset) {
    Word& word = words_[offset / 4];
    if (word.block != block_serial_) word = {block_serial_, 0, {}};
    return word;
  }

 private:
  static constexpr size_t total_bytes = 256 << 20, page_bytes = 1 << 10, gap_bytes = 32 << 10;
  static constexpr size_t dynamic_bytes = 256 << 10;

  char* base_;
  Word* words_;
  uint16_t* nearest_;
  std::vector<Variable> variables_;
  size_t used_ = 0;
  uint32_t block_serial_ = 0;
};

}  // namespace lanewise
