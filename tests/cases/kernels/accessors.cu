#include <torch/extension.h>

#include <vector>

template <typename scalar_t>
__global__ void gate(const torch::PackedTensorAccessor32<scalar_t, 3, torch::RestrictPtrTraits> gates,
                     torch::PackedTensorAccessor32<scalar_t, 2, torch::RestrictPtrTraits> cell) {
  const int n = blockIdx.y, c = blockIdx.x * blockDim.x + threadIdx.x;
  if (c < gates.size(2)) cell[n][c] += gates[n][0][c] * gates[n][1][c];
}

std::vector<torch::Tensor> forward(torch::Tensor gates, torch::Tensor cell) {
  const int threads = 32;
  const dim3 blocks((cell.size(1) + threads - 1) / threads, cell.size(0));
  AT_DISPATCH_FLOATING_TYPES(gates.scalar_type(), "forward", [&] {
    gate<scalar_t><<<blocks, threads>>>(gates.packed_accessor32<scalar_t, 3, torch::RestrictPtrTraits>(),
                                        cell.packed_accessor32<scalar_t, 2, torch::RestrictPtrTraits>());
  });
  return {cell};
}
