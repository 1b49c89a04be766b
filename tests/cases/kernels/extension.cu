#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>

#define CHECK_INPUT(x) TORCH_CHECK(x.is_cuda(), #x " must be on the GPU")

namespace {

template <typename scalar_t>
__global__ void row_gain(const scalar_t* __restrict__ x, scalar_t* __restrict__ y, float gain, int64_t cols) {
  const int64_t col = blockIdx.x * blockDim.x + threadIdx.x, at = blockIdx.y * cols + col;
  if (col < cols) y[at] = x[at] > 0 ? x[at] * gain : x[at] * x[at] + 1.0f;
}

}  // namespace

torch::Tensor forward(torch::Tensor x, double gain) {
  CHECK_INPUT(x);
  auto y = torch::empty_like(x);
  const int threads = 128;
  const auto cols = x.size(1);
  const dim3 blocks((cols + threads - 1) / threads, x.size(0));
  AT_DISPATCH_FLOATING_TYPES_AND2(at::ScalarType::Half, at::kBFloat16, x.scalar_type(), "forward", ([&] {
    row_gain<scalar_t><<<blocks, threads, 0, at::cuda::getCurrentCUDAStream()>>>(
        x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), gain, cols);
  }));
  return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("forward", &forward); }
