#include "fibers.h"

#include <lanewise/core.h>
#include <sys/mman.h>

#include <atomic>
#include <cstring>

#ifdef __APPLE__
#define LANEWISE_ASM_FUNCTION(name) ".text\n.p2align 4\n.globl _" #name "\n_" #name ":\n"
#else
#define LANEWISE_ASM_FUNCTION(name) ".text\n.p2align 4\n.globl " #name "\n" #name ":\n"
#endif

// A switch saves only what the ABI says that a call preserves. A new fiber's frame holds its function in the first
// such register, and "returns" to lanewise_start, where unwinding stops.
extern "C" void lanewise_start();

#if defined(__x86_64__)
asm(LANEWISE_ASM_FUNCTION(lanewise_switch) R"(
  pushq %rbp; pushq %r15; pushq %r14; pushq %r13; pushq %r12; pushq %rbx
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  popq %rbx; popq %r12; popq %r13; popq %r14; popq %r15; popq %rbp
  ret
)" LANEWISE_ASM_FUNCTION(lanewise_start) R"(
  .cfi_startproc
  .cfi_undefined rip
  nop
  callq *%rbx
  ud2
  .cfi_endproc
)");
constexpr size_t frame_words = 7, return_word = 6;
#elif defined(__aarch64__)
asm(LANEWISE_ASM_FUNCTION(lanewise_switch) R"(
  sub sp, sp, #160
  stp x19, x20, [sp, #0]
  stp x21, x22, [sp, #16]
  stp x23, x24, [sp, #32]
  stp x25, x26, [sp, #48]
  stp x27, x28, [sp, #64]
  stp x29, x30, [sp, #80]
  stp d8, d9, [sp, #96]
  stp d10, d11, [sp, #112]
  stp d12, d13, [sp, #128]
  stp d14, d15, [sp, #144]
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  ldp x19, x20, [sp, #0]
  ldp x21, x22, [sp, #16]
  ldp x23, x24, [sp, #32]
  ldp x25, x26, [sp, #48]
  ldp x27, x28, [sp, #64]
  ldp x29, x30, [sp, #80]
  ldp d8, d9, [sp, #96]
  ldp d10, d11, [sp, #112]
  ldp d12, d13, [sp, #128]
  ldp d14, d15, [sp, #144]
  add sp, sp, #160
  ret
)" LANEWISE_ASM_FUNCTION(lanewise_start) R"(
  .cfi_startproc
  .cfi_undefined x30
  nop
  blr x19
  brk #0
  .cfi_endproc
)");
constexpr size_t frame_words = 20, return_word = 11;
#else
#error "The emulator runs on x86-64 and 64-bit Arm."
#endif

namespace lanewise {

static void* map_pages(void* address, size_t size, int flags) {
  void* pages = mmap(address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE | flags, -1, 0);
  if (pages == MAP_FAILED) lacks("address space (raise `ulimit -v`)");
  return pages;
}

void* reserve(size_t size) { return map_pages(nullptr, size, 0); }
void discard(void* pages, size_t size) { map_pages(pages, size, MAP_FIXED); }

Fibers::Fibers(void (*main)()) : main_(main), stacks_(static_cast<char*>(reserve(total_bytes))) {
#ifdef MADV_NOHUGEPAGE
  madvise(stacks_, total_bytes, MADV_NOHUGEPAGE);
#endif
}

void* Fibers::create() {
  // Each guard splits a mapping, and a process may have only some 65,000 of those.
  static std::atomic<int> guards_left{16 << 10};
  char* bottom = stacks_ + created_ * stack_bytes;
  if (created_ == guarded_ && guards_left-- > 0) guarded_ += mprotect(bottom, guard_bytes, PROT_NONE) == 0;
  // Staggered, so that the tops of the stacks do not all compete for the same cache sets.
  char* top = bottom + stack_bytes - created_++ % 31 * 640;
  void** frame = reinterpret_cast<void**>(top) - frame_words;
  memset(frame, 0, frame_words * sizeof *frame);
  frame[0] = reinterpret_cast<void*>(main_);
  frame[return_word] = reinterpret_cast<void*>(&lanewise_start);
  return frame;
}

}  // namespace lanewise
