// Gives expressions their operands, and stores each answer's bits. The test puts its rows in `table`.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstdio>
#include <type_traits>

using Word = unsigned long long;
#define INLINE __host__ __device__ inline __attribute__((always_inline))

// All NaNs are alike.
INLINE Word bits(__half value) { return __hisnan(value) ? 0x7fff : __half_as_ushort(value); }
INLINE Word bits(__nv_bfloat16 value) { return __hisnan(value) ? 0x7fff : __bfloat16_as_ushort(value); }
INLINE Word bits(__half2 pair) { return bits(pair.x) << 16 | bits(pair.y); }
INLINE Word bits(__nv_bfloat162 pair) { return bits(pair.x) << 16 | bits(pair.y); }
template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0> INLINE Word bits(T value) { return value; }

#define OPERANDS(T, name, ...)     \
  INLINE T name(int at) {          \
    const T all[] = {__VA_ARGS__}; \
    return all[at];                \
  }

// These two go together.
OPERANDS(float, left, NAN, 1, 2, 1, 0, -0.f, INFINITY, 1, NAN, -INFINITY, INFINITY)
OPERANDS(float, right, 1, 2, 1, 1, -0.f, 0, INFINITY, NAN, NAN, 0, -INFINITY)
OPERANDS(double, real, NAN, INFINITY, -INFINITY, 0, -0., 0.5, 1.5, 2.5, -2.7, -0.3, 300.7, -40000, 65519, 1e10, -1e30,
         1e-9, -1e-9, 1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-8 + 0x1p-40)
OPERANDS(long long, whole, 0, 2049, -2051, 32767, 65535, -70000, 0x1010001, 0x4040000000000001, -0x4040000000000001)

// Each is a function of its own, since a compiler gives up inlining into one that is very long.
#define ROW(count, operands, expression)                   \
  out = [](volatile Word* out) __attribute__((noinline)) { \
    _Pragma("unroll") for (int i = 0; i < count; i++) {    \
      operands;                                            \
      *out++ = bits(expression);                           \
    }                                                      \
    *out = 123456789;                                      \
    return out + 1;                                        \
  }(out);

template <class H> using Pair = std::conditional_t<std::is_same_v<H, __half>, __half2, __nv_bfloat162>;
template <class H> INLINE Pair<H> pair(float (*side)(int), int at) { return Pair<H>(H(side(at / 4)), H(side(at % 4))); }

#define SCALARS(H, expression) ROW(11, const H a(left(i)); const H b(right(i)), expression)
#define PAIRS(H, expression) ROW(28, const auto a = pair<H>(left, i); const auto b = pair<H>(right, i), expression)
#define NARROWS(H, expression) ROW(15, const H a{float(real(i))}, expression)
#define REALS(H, expression) ROW(19, const double a = real(i), expression)
#define INTEGERS(H, expression) ROW(9, const long long a = whole(i), expression)

#ifdef ON_HOST
// For the host, CUDA's headers convert to integers only toward zero. On a GPU the other modes round first.
#define ROUND_FIRST(h, H, name)                                                          \
  auto __##h##2##name##_rn(H a) { return __##h##2##name##_rz(H(std::rint(float(a)))); }  \
  auto __##h##2##name##_rd(H a) { return __##h##2##name##_rz(H(std::floor(float(a)))); } \
  auto __##h##2##name##_ru(H a) { return __##h##2##name##_rz(H(std::ceil(float(a)))); }
// Nor do they round an integer to bfloat16 but to nearest. Two roundings in one direction are as good as one.
float toward(long double exact, float limit) {
  const float nearest = exact;
  return nearest != exact && (nearest < exact) == (exact < limit) ? std::nextafter(nearest, limit) : nearest;
}
#define DEVICE_ONLY(name, T)                                                             \
  ROUND_FIRST(half, __half, name)                                                        \
  ROUND_FIRST(bfloat16, __nv_bfloat16, name)                                             \
  auto __##name##2bfloat16_rz(T a) { return __float2bfloat16_rz(toward(a, 0)); }         \
  auto __##name##2bfloat16_rd(T a) { return __float2bfloat16_rd(toward(a, -INFINITY)); } \
  auto __##name##2bfloat16_ru(T a) { return __float2bfloat16_ru(toward(a, INFINITY)); }
DEVICE_ONLY(short, short)
DEVICE_ONLY(ushort, unsigned short)
DEVICE_ONLY(int, int)
DEVICE_ONLY(uint, unsigned)
DEVICE_ONLY(ll, long long)
DEVICE_ONLY(ull, unsigned long long)
#endif

__global__ void table(volatile Word* out) {
  // Rows.
}

int main() {
  constexpr int room = 1 << 14;
#ifdef ON_HOST
  static Word answers[room];
  table(answers);
#else
  Word* answers;
  cudaMallocManaged(&answers, room * sizeof(Word));
  table<<<1, 1>>>(answers);
  cudaDeviceSynchronize();
#endif
  for (int i = 0; i < room; i++) printf("%llu\n", answers[i]);
}
