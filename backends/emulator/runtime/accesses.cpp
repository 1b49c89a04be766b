#include "accesses.h"

#include <cstring>

#include "counters.h"
#include "grid.h"
#include "memory.h"
#include "settings.h"
#include "status.h"

namespace lanewise {

static const char* verb(const Access& access) { return access.is_write ? "writes" : "reads"; }

static std::string label_of(const Buffer& buffer) { return buffer.name.empty() ? "a buffer" : "`" + buffer.name + "`"; }

static std::string label_of(const SharedMemory::Variable& variable) {
  return variable.name ? format("shared `%s`", variable.name) : "dynamic shared memory";
}

template <class Region>
__attribute__((cold)) static void report_overrun(Block& block, const Access& access, const Region& region,
                                                 ptrdiff_t offset) {
  if (!is_news("out-of-bounds", access.pc)) return;
  report(
      "out-of-bounds", Severity::error,
      format("%s %s %zu bytes at offset %td of %s, which has %zu bytes. Guard the index, or allocate more.",
             block.describe_thread().c_str(), verb(access), access.size, offset, label_of(region).c_str(), region.size),
      access.pc);
}

template <class Region>
__attribute__((cold)) static void report_unwritten(Block& block, const Access& access, const Region& region,
                                                   size_t offset) {
  if (!is_news("unwritten-read", access.pc)) return;
  report("unwritten-read", Severity::warning,
         format("%s reads offset %zu of %s, which nothing has written. Set it first.", block.describe_thread().c_str(),
                offset, label_of(region).c_str()),
         access.pc);
}

// Calls `visit(word, bytes)` for each aligned word that the access covers, with a bit for each of its bytes.
template <class Visit> inline void for_each_word(const Access& access, Visit visit) {
  const volatile char *at = access.address, *end = at + access.size;
  for (const volatile char* word = at - uintptr_t(at) % 4; at < end; at = word += 4)
    visit(word, uint8_t(0xf << (at - word) & 0xf >> std::max<ptrdiff_t>(word + 4 - end, 0)));
}

inline void check_shared(Block& block, const Access& access) {
  SharedMemory& shared = block.shared;
  size_t start = shared.offset_of(access.address);
  const SharedMemory::Variable& variable = shared.nearest(start);
  size_t offset = start - variable.offset;
  if (offset > variable.size || access.size > variable.size - offset)
    return report_overrun(block, access, variable, offset);
  bool was_written = false;
  for_each_word(access, [&](const volatile char* address, uint8_t bytes) {
    SharedMemory::Word& word = shared.word_at(shared.offset_of(address));
    was_written |= word.written & bytes;
    if (access.is_write) word.written |= bytes;
    block.races.visit_shared(block, word.history, access, address, bytes);
  });
  if (was_written || access.is_write) return;
  memset(const_cast<char*>(access.address), poison, access.size);
  report_unwritten(block, access, variable, offset);
}

inline void check_global(Block& block, const Access& access, Buffer& buffer) {
  if (buffer.is_free) {
    if (is_news("use-after-free", access.pc))
      report("use-after-free", Severity::error,
             format("%s %s %s after it was freed.", block.describe_thread().c_str(), verb(access),
                    label_of(buffer).c_str()),
             access.pc);
    return;
  }
  size_t offset = access.address - buffer.base;
  if (!buffer.contains(access.address, access.size)) return report_overrun(block, access, buffer, offset);
  if (access.is_write) {
    buffer.written_by = block.grid->serial;
    buffer.mark_written(offset, access.size);
  } else {
    buffer.read_by = block.grid->serial;
    if (!buffer.is_written(offset, access.size)) report_unwritten(block, access, buffer, offset);
  }
  for_each_word(
      access, [&](const volatile char* word, uint8_t bytes) { block.races.visit_global(block, access, word, bytes); });
}

// The launch's arguments, the program's constants and the references to shared variables.
static bool is_housekeeping(Block& block, const volatile char* address) {
  constexpr uintptr_t thread_local_reach = 64 << 10, page_bytes = 4096;
  static thread_local uintptr_t known_pages[16];
  if (uintptr_t(address) - uintptr_t(&running) + thread_local_reach < 2 * thread_local_reach) return true;
  if (uintptr_t(address) - uintptr_t(block.grid->arguments) < block.grid->launch.arguments.size()) return true;
  uintptr_t page = uintptr_t(address) / page_bytes;
  uintptr_t& known = known_pages[page % std::size(known_pages)];
  if (known != page && is_in_executable(const_cast<char*>(address))) known = page;
  return page && known == page;
}

[[noreturn]] static void refuse_address(Block& block, const Access& access) {
  const char* what = uintptr_t(access.address) < 1 << 20    ? "through a null pointer"
                     : memory().is_in_arena(access.address) ? "far outside every buffer. Check the index"
                                                            : "memory that is not the device's. Check the index, and "
                                                              "that the pointer is not a host pointer";
  report("out-of-bounds", Severity::error, format("%s %s %s.", block.describe_thread().c_str(), verb(access), what),
         access.pc);
  block.abandon(status::illegal_address);
}

// Symbols lie among the program's other data, with no gaps. An instruction that has used one, and now reaches just past
// it to what is no symbol, has overrun it.
struct SymbolUse {
  Pc pc;
  const Buffer* symbol;
};

static SymbolUse& symbol_use_at(Pc pc) {
  static SymbolUse uses[251];
  return uses[pc % std::size(uses)];
}

static void check_near_symbol(Block& block, const Access& access) {
  constexpr size_t reach = 256;
  const SymbolUse& use = symbol_use_at(access.pc);
  if (use.pc != access.pc) return;
  ptrdiff_t offset = access.address - use.symbol->base;
  if (offset + reach < use.symbol->size + 2 * reach) report_overrun(block, access, *use.symbol, offset);
}

void check_access(Block& block, const Access& access) {
  if (block.shared.holds(access.address)) {
    check_shared(block, access);
    if (block.grid->is_counting) note_request(block, Space::shared, access);
  } else if (block.fibers.holds(access.address)) {
    return;
  } else if (Buffer* buffer = memory().find(access.address)) {
    check_global(block, access, *buffer);
    if (buffer->kind == Kind::symbol) symbol_use_at(access.pc) = {access.pc, buffer};
    // A symbol may be in constant memory, unless it takes atomics.
    if (block.grid->is_counting && (buffer->kind != Kind::symbol || access.is_update))
      note_request(block, Space::global, access);
  } else if (is_housekeeping(block, access.address)) {
    check_near_symbol(block, access);
  } else {
    refuse_address(block, access);
  }
}

}  // namespace lanewise
