// `float4` and its like. HIP's have constructors and arithmetic, and CUDA's have neither.
#pragma once
#include <lanewise/rewritten.h>

#ifdef LANEWISE_HIP
#define LANEWISE_CONSTRUCTORS(Name, parameters, ...) \
  Name() = default;                                  \
  LANEWISE_INLINE constexpr Name parameters : __VA_ARGS__ {}
#define LANEWISE_SPLAT(Name, T, ...) \
  LANEWISE_INLINE constexpr explicit Name(T all) : __VA_ARGS__ {}
#else
#define LANEWISE_CONSTRUCTORS(...)
#define LANEWISE_SPLAT(...)
#endif

#define LANEWISE_VECTOR_FACTS(T, n)                                              \
  static constexpr lanewise::Element lanewise_element = lanewise::element_of<T>; \
  static constexpr int lanewise_length = n;

#define LANEWISE_VECTORS(name, T)                                                       \
  struct name##1 {                                                                      \
    T x;                                                                                \
    LANEWISE_VECTOR_FACTS(T, 1)                                                         \
    LANEWISE_CONSTRUCTORS(name##1, (T x), x(x))                                         \
  };                                                                                    \
  struct alignas(2 * sizeof(T)) name##2 {                                               \
    T x, y;                                                                             \
    LANEWISE_VECTOR_FACTS(T, 2)                                                         \
    LANEWISE_CONSTRUCTORS(name##2, (T x, T y), x(x), y(y))                              \
    LANEWISE_SPLAT(name##2, T, x(all), y(all))                                          \
  };                                                                                    \
  struct name##3 {                                                                      \
    T x, y, z;                                                                          \
    LANEWISE_VECTOR_FACTS(T, 3)                                                         \
    LANEWISE_CONSTRUCTORS(name##3, (T x, T y, T z), x(x), y(y), z(z))                   \
    LANEWISE_SPLAT(name##3, T, x(all), y(all), z(all))                                  \
  };                                                                                    \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 {                          \
    T x, y, z, w;                                                                       \
    LANEWISE_VECTOR_FACTS(T, 4)                                                         \
    LANEWISE_CONSTRUCTORS(name##4, (T x, T y, T z, T w), x(x), y(y), z(z), w(w))        \
    LANEWISE_SPLAT(name##4, T, x(all), y(all), z(all), w(all))                          \
  };                                                                                    \
  LANEWISE_INLINE constexpr name##1 make_##name##1(T x) { return {x}; }                 \
  LANEWISE_INLINE constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  LANEWISE_INLINE constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  LANEWISE_INLINE constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

LANEWISE_VECTORS(char, signed char)
LANEWISE_VECTORS(uchar, unsigned char)
LANEWISE_VECTORS(short, short)
LANEWISE_VECTORS(ushort, unsigned short)
LANEWISE_VECTORS(int, int)
LANEWISE_VECTORS(uint, unsigned)
LANEWISE_VECTORS(long, long)
LANEWISE_VECTORS(ulong, unsigned long)
LANEWISE_VECTORS(longlong, long long)
LANEWISE_VECTORS(ulonglong, unsigned long long)
LANEWISE_VECTORS(float, float)
LANEWISE_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;
  LANEWISE_INLINE constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  LANEWISE_INLINE constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  LANEWISE_INLINE constexpr operator uint3() const { return {x, y, z}; }
};

#ifdef LANEWISE_HIP
namespace lanewise {

template <class V> LANEWISE_INLINE auto component(const V& vector, int i) {
  if constexpr (std::is_arithmetic_v<V>) return vector;
  else return (&vector.x)[i];
}

template <class V, class A, class B, class Combine>
LANEWISE_INLINE V combined(const A& a, const B& b, Combine combine) {
  V result;
  using T = decltype(result.x);
  for (int i = 0; i < V::lanewise_length; i++) (&result.x)[i] = combine(T(component(a, i)), T(component(b, i)));
  return result;
}

template <class V, class Other>
using IfVectorWith =
    std::enable_if_t<V::lanewise_length && (std::is_same_v<V, Other> || std::is_arithmetic_v<Other>), V>;

}  // namespace lanewise

#define LANEWISE_VECTOR_OPERATOR(op)                                                              \
  template <class V, class B> lanewise::IfVectorWith<V, B> operator op(const V& a, const B& b) {  \
    return lanewise::combined<V>(a, b, [](auto x, auto y) { return x op y; });                    \
  }                                                                                               \
  template <class A, class V, std::enable_if_t<std::is_arithmetic_v<A>, int> = 0>                 \
  lanewise::IfVectorWith<V, A> operator op(const A& a, const V& b) {                              \
    return lanewise::combined<V>(a, b, [](auto x, auto y) { return x op y; });                    \
  }                                                                                               \
  template <class V, class B> lanewise::IfVectorWith<V, B>& operator op## = (V & a, const B& b) { \
    return a = lanewise::combined<V>(a, b, [](auto x, auto y) { return x op y; });                \
  }

LANEWISE_VECTOR_OPERATOR(+)
LANEWISE_VECTOR_OPERATOR(-)
LANEWISE_VECTOR_OPERATOR(*)
LANEWISE_VECTOR_OPERATOR(/)
LANEWISE_VECTOR_OPERATOR(%)
LANEWISE_VECTOR_OPERATOR(&)
LANEWISE_VECTOR_OPERATOR(|)
LANEWISE_VECTOR_OPERATOR(^)
LANEWISE_VECTOR_OPERATOR(<<)
LANEWISE_VECTOR_OPERATOR(>>)

template <class V> lanewise::IfVectorWith<V, V> operator-(const V& a) {
  return lanewise::combined<V>(a, a, [](auto x, auto) { return -x; });
}

template <class V, class = lanewise::IfVectorWith<V, V>> bool operator==(const V& a, const V& b) {
  for (int i = 0; i < V::lanewise_length; i++)
    if (lanewise::component(a, i) != lanewise::component(b, i)) return false;
  return true;
}

template <class V, class = lanewise::IfVectorWith<V, V>> bool operator!=(const V& a, const V& b) { return !(a == b); }
#endif
