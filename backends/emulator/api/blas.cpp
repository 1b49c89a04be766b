#include <lanewise/blas.h>

#include "../runtime/capture.h"
#include "calls.h"

using namespace lanewise;

namespace {

template <class Visit> auto with_type(cudaDataType type, Visit visit) {
  switch (type) {
    case CUDA_R_64F: return visit(double());
    case CUDA_R_16F: return visit(__half());
    case CUDA_R_16BF: return visit(__nv_bfloat16());
    case CUDA_R_8I: return visit(int8_t());
    case CUDA_R_32I: return visit(int32_t());
    default: return visit(float());
  }
}

double scalar_at(const void* data, cudaDataType type, size_t index = 0) {
  return with_type(type, [&](auto zero) { return double(static_cast<const decltype(zero)*>(data)[index]); });
}

// One of the three, by the rows and columns that it has after any transposition.
struct Operand : Matrix {
  int rows, columns;

  size_t index(int member, int row, int column) const {
    return member * stride + (is_transposed ? size_t(row) * leading + column : size_t(column) * leading + row);
  }
  size_t element_size() const {
    return with_type(type, [](auto zero) { return sizeof zero; });
  }

  bool is_valid(int batch) const {
    if (leading < std::max(is_transposed ? columns : rows, 1)) return false;
    if (!rows || !columns || !batch) return true;
    Buffer* buffer = memory().find(data);
    size_t size = (index(batch - 1, rows - 1, columns - 1) + 1) * element_size();
    if (buffer && !buffer->is_free && buffer->contains(data, size)) return true;
    report("out-of-bounds", Severity::error,
           format("A matrix of this product needs %zu bytes of device memory, and its buffer has fewer.", size));
    return false;
  }

  void name_buffer() const {
    if (Buffer* buffer = memory().find(data)) {
      buffer->element = with_type(type, [](auto zero) { return element_of<decltype(zero)>; });
      freshen(*buffer);
    }
  }

  std::vector<double> by_columns(int member) const {
    std::vector<double> values(size_t(rows) * columns);
    for (size_t at = 0; at < values.size(); at++)
      values[at] = scalar_at(data, type, index(member, at % rows, at / rows));
    return values;
  }
};

void add_multiple(double* sums, const double* column, double factor, int count) {
  for (int i = 0; i < count; i++) sums[i] += column[i] * factor;
}

void multiply(const Operand& a, const Operand& b, const Operand& c, int member, double alpha, double beta) {
  for (const Operand* operand : {&a, &b, &c}) operand->name_buffer();
  std::vector<double> left = a.by_columns(member), right = b.by_columns(member);
  Buffer& buffer = *memory().find(c.data);
  for (int column = 0; column < c.columns; column++) {
    std::vector<double> sums(c.rows);
    for (int k = 0; k < b.rows; k++)
      add_multiple(sums.data(), &left[size_t(k) * a.rows], right[size_t(column) * b.rows + k], a.rows);
    with_type(c.type, [&](auto zero) {
      auto* out = static_cast<decltype(zero)*>(const_cast<void*>(c.data)) + c.index(member, 0, column);
      // With a beta of zero, C need not hold numbers.
      for (int row = 0; row < c.rows; row++) out[row] = alpha * sums[row] + (beta ? beta * double(out[row]) : 0);
      buffer.mark_written(reinterpret_cast<char*>(out) - buffer.base, c.rows * sizeof zero);
    });
  }
  buffer.holds_results = true;
}

}  // namespace

cublasStatus_t lanewise::gemm(cublasHandle_t handle, const Gemm& p) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  DeviceLock hold(device().lock);
  Operand a{p.a, p.m, p.k}, b{p.b, p.k, p.n}, c{p.c, p.m, p.n};
  if (std::min({p.m, p.n, p.k, p.batch}) < 0 || !a.is_valid(p.batch) || !b.is_valid(p.batch) || !c.is_valid(p.batch))
    return CUBLAS_STATUS_INVALID_VALUE;
  double alpha = scalar_at(p.alpha, p.scalar_type), beta = scalar_at(p.beta, p.scalar_type);
  for (int member = 0; member < p.batch && p.m && p.n; member++)
    device().enqueue(handle->stream, [=] { multiply(a, b, c, member, alpha, beta); });
  return CUBLAS_STATUS_SUCCESS;
}
