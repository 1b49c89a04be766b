// Directed rounding, on operands that overflow, underflow and cancel.
#include "drive.h"

__global__ void kernel(const unsigned* in, unsigned* all) {
  Out out(all);
  const unsigned i = in[threadIdx.x], j = in[THREADS + threadIdx.x], k = in[2 * THREADS + threadIdx.x];
  const float a = __uint_as_float(i), b = threadIdx.x % 8 ? __uint_as_float(j) : -a, c = __uint_as_float(k);
  const double x = __hiloint2double(i, j), y = threadIdx.x % 8 ? __hiloint2double(j, k) : -x;
  out.real(__fadd_rd(a, b)), out.real(__fadd_ru(a, b)), out.real(__fsub_rz(a, b));
  out.real(__fmul_rd(a, b)), out.real(__fmul_ru(a, b)), out.real(__fmul_rz(a, b));
  out.real(__fdiv_rd(a, b)), out.real(__fdiv_ru(a, b)), out.real(__frcp_rz(a));
  out.real(__fsqrt_rd(a)), out.real(__fsqrt_ru(a)), out.real(__fsqrt_rn(a));
  out.real(__fmaf_rd(a, b, c)), out.real(__fmaf_ru(a, b, c)), out.real(__fmaf_rz(a, b, c));
  out.real(__dadd_rd(x, y)), out.real(__dadd_ru(x, y)), out.real(__dsub_rz(x, y));
  out.real(__dmul_rd(x, y)), out.real(__dmul_ru(x, y)), out.real(__dmul_rz(x, y));
  out.real(__ddiv_rd(x, y)), out.real(__ddiv_ru(x, y)), out.real(__drcp_rz(x));
  out.real(__dsqrt_rd(x)), out.real(__dsqrt_ru(x));
  out.real(__fma_rd(a / 3.0, b / 7.0, c)), out.real(__fma_ru(a / 3.0, b / 7.0, c));
  out.real(__fadd_rn(__fmul_rn(a, b), c));
}

int main() { return drive(kernel); }
