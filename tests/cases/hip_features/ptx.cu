// Inline PTX: single instructions, and blocks with registers and predicates of their own.
#include "drive.h"

__global__ void kernel(const unsigned* in, unsigned* all) {
  Out out(all);
  const unsigned a = in[threadIdx.x], b = in[THREADS + threadIdx.x], c = in[2 * THREADS + threadIdx.x];
  unsigned r;
  asm("mov.u32 %0, %%lanemask_ge;" : "=r"(r));
  out(r);
  asm("bfe.u32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b % 40), "r"(c % 40));
  out(r);
  asm("bfe.s32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b % 40), "r"(c % 40));
  out(r);
  asm("bfi.b32 %0, %1, %2, %3, 9;" : "=r"(r) : "r"(a), "r"(b), "r"(c % 40));
  out(r);
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(r) : "r"(a), "r"(b), "r"(c));
  out(r);
  asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(r) : "r"(a), "r"(b), "r"(c), "n"(0xe8));
  out(r);
  asm("shr.s32 %0, %1, %2;" : "=r"(r) : "r"(a), "r"(b % 40));
  out(r);
  asm("mul.hi.s32 %0, %1, %2;\n\tmad.lo.s32 %0, %0, %1, 7;" : "=&r"(r) : "r"(a), "r"(b));
  out(r);
  asm("{\n\t.reg .pred p;\n\t.reg .u32 t;\n\t"
      "setp.lt.s32 p, %1, %2;\n\txor.b32 t, %1, %2;\n\tmov.u32 %0, 5;\n\t@!p add.u32 %0, t, 1;\n\t}"
      : "=&r"(r)
      : "r"(a), "r"(b));
  out(r);
  asm volatile("shfl.sync.down.b32 %0, %1, 3, 0x101f, 0xffffffff;" : "=r"(r) : "r"(a));
  out(r);
  float f;
  asm("fma.rn.f32 %0, %1, 0f40000000, %1;" : "=f"(f) : "f"(float(a)));
  out.real(f);
  asm volatile("bar.sync 0;");
}

int main() { return drive(kernel); }
