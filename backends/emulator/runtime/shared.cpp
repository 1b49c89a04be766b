#include "shared.h"

#include <cstring>

#include "block.h"
#include "memory.h"

namespace lanewise {

SharedMemory::SharedMemory()
    : base_(static_cast<char*>(reserve(total_bytes))),
      words_(static_cast<Word*>(reserve(total_bytes / 4 * sizeof(Word)))),
      nearest_(static_cast<uint16_t*>(reserve(total_bytes / page_bytes * sizeof(uint16_t)))) {}

// A variable is found through a thread-local reference, so each host thread allocates its own anew.
void SharedMemory::forget_variables() {
  variables_.clear();
  used_ = 0;
  memset(nearest_, 0, total_bytes / page_bytes * sizeof *nearest_);
  allocate(nullptr, dynamic_bytes);
}

void* SharedMemory::allocate(const char* name, size_t size) {
  size_t offset = used_ + gap_bytes;
  size_t end = offset + (size + page_bytes - 1) / page_bytes * page_bytes + gap_bytes;
  if (end > total_bytes) lacks("room for this many `__shared__` variables");
  std::fill(nearest_ + used_ / page_bytes, nearest_ + end / page_bytes, variables_.size());
  variables_.push_back({name, offset, size});
  used_ = end;
  return base_ + offset;
}

// One at file level is allocated as soon as any host thread touches its file's thread-local data.
static SharedMemory& own_shared_memory() { return (running ? *running : Block::of_this_host_thread()).shared; }

void* allocate_shared(const char* name, size_t size) { return own_shared_memory().allocate(name, size); }
void* dynamic_shared_base() { return own_shared_memory().dynamic_base(); }
size_t dynamic_shared_size() { return own_shared_memory().dynamic_size(); }
bool is_shared(const volatile void* address) { return own_shared_memory().holds(address); }

}  // namespace lanewise
