// target: mi355x
#include <hip/hip_runtime.h>

__global__ void sixty_four_banks(float* out, hipTextureObject_t texture) {
  __shared__ float wide[64][64], padded[64][65], large[100][256];
  wide[hipThreadIdx_x][0] = 0;  // expect: bank-conflict
  padded[threadIdx.x][0] = large[0][0];
  out[threadIdx.x] = tex1Dfetch<float>(texture, 0);  // expect: unsupported-feature error
}

void launch(float* out) {
  hipLaunchKernelGGL(sixty_four_banks, dim3(8), dim3(64), 0, 0, out, 0);
  hipLaunchKernelGGL(sixty_four_banks, dim3(8), dim3(32), 0, 0, out, 0);  // expect: block-size
}
