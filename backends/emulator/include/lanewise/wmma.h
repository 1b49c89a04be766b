// `nvcuda::wmma`. A tile's elements are dealt evenly to the warp's lanes.
#pragma once
#include <lanewise/halves.h>

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

namespace precision {
struct tf32;
}

template <class Use, int M, int N, int K, class T, class Layout = void> struct fragment {
  using element_type = std::conditional_t<std::is_same_v<T, precision::tf32>, float, T>;
  using storage_element_type = element_type;
  static constexpr int rows = std::is_same_v<Use, matrix_b> ? K : M, columns = std::is_same_v<Use, matrix_a> ? K : N;
  static constexpr int num_elements = rows * columns / 32, num_storage_elements = num_elements;

  element_type x[num_elements];

  // Which element a lane's `x[i]` is, counted by rows. The order is unspecified. For 16 x 16 it is that of `mma`.
  static constexpr int place(int lane, int i) {
    if (rows != 16 || columns != 16) return lane * num_elements + i;
    return (lane / 4 + i / 2 % 2 * 8) * 16 + lane % 4 * 2 + i % 2 + i / 4 * 8;
  }
  static constexpr size_t offset(int lane, int i, unsigned leading, bool by_columns) {
    size_t row = place(lane, i) / columns, column = place(lane, i) % columns;
    return by_columns ? column * leading + row : row * leading + column;
  }
};

namespace details {

LANEWISE_INLINE void meet() { lanewise::meet(lanewise::Op::matrix, lanewise::ptx::whole_warp); }

// The hardware reads only the first ten bits of a TF32 fraction.
template <class T, class Element> double factor(Element value) {
  if constexpr (std::is_same_v<T, precision::tf32>) return __uint_as_float(__float_as_uint(value) & ~0x1fffu);
  else return value;
}

template <class T, class Fragment>
__attribute__((no_sanitize("thread"))) void collect(const Fragment& own, double* tile) {
  Fragment copy = own;
  uint64_t by_lane[64],
      met = lanewise::gather(lanewise::Op::matrix, lanewise::ptx::whole_warp, uint64_t(&copy), by_lane);
  if (met != 0xffffffff) lanewise::trap();
  for (int lane = 0; lane < 32; lane++)
    for (int i = 0; i < Fragment::num_elements; i++)
      tile[Fragment::place(lane, i)] = factor<T>(reinterpret_cast<const Fragment*>(by_lane[lane])->x[i]);
  meet();
}

}  // namespace details

// Rounds to nearest, with ties away from zero.
inline float __float_to_tf32(float x) {
  return isfinite(x) ? __uint_as_float((__float_as_uint(x) + 0x1000) & ~0x1fffu) : x;
}

template <class Fragment> LANEWISE_INLINE void fill_fragment(Fragment& tile, typename Fragment::element_type value) {
  for (auto& element : tile.x) element = value;
}

template <class Use, int M, int N, int K, class T, class Layout>
LANEWISE_INLINE void load_matrix_sync(fragment<Use, M, N, K, T, Layout>& tile,
                                      const typename fragment<Use, M, N, K, T, Layout>::element_type* from,
                                      unsigned leading,
                                      layout_t layout = std::is_same_v<Layout, col_major> ? mem_col_major
                                                                                          : mem_row_major) {
  details::meet();
  for (int i = 0; i < tile.num_elements; i++) tile.x[i] = from[tile.offset(lanewise::lane_id(), i, leading, layout)];
  details::meet();
}

template <int M, int N, int K, class T>
LANEWISE_INLINE void store_matrix_sync(T* to, const fragment<accumulator, M, N, K, T>& tile, unsigned leading,
                                       layout_t layout) {
  details::meet();
  for (int i = 0; i < tile.num_elements; i++) to[tile.offset(lanewise::lane_id(), i, leading, layout)] = tile.x[i];
  details::meet();
}

template <int M, int N, int K, class D, class T, class LayoutA, class LayoutB, class C>
__attribute__((no_sanitize("thread"))) void mma_sync(fragment<accumulator, M, N, K, D>& d,
                                                     const fragment<matrix_a, M, N, K, T, LayoutA>& a,
                                                     const fragment<matrix_b, M, N, K, T, LayoutB>& b,
                                                     const fragment<accumulator, M, N, K, C>& c) {
  double left[M * K], right[K * N];
  details::collect<T>(a, left);
  details::collect<T>(b, right);
  for (int lane = lanewise::lane_id(), i = 0; i < d.num_elements; i++) {
    int row = d.place(lane, i) / N, column = d.place(lane, i) % N;
    double sum = c.x[i];
    for (int k = 0; k < K; k++) sum += left[row * K + k] * right[k * N + column];
    d.x[i] = D(sum);
  }
}

}  // namespace nvcuda::wmma
