// Textures in every address mode, filtered and not, which MI300X has no unit for.
#include <cstdio>

constexpr int WIDTH = 8, HEIGHT = 4, SAMPLES = 128;

__global__ void kernel(cudaTextureObject_t texture, float* out, float scale) {
  out[threadIdx.x] = tex2D<float>(texture, (threadIdx.x % 16 * 0.1875f - 0.75f + threadIdx.x % 2 / 4096.0f) * scale, (threadIdx.x / 16 * 0.3125f - 0.5f) * scale);
}

int main() {
  float texels[HEIGHT][WIDTH], results[SAMPLES], *out;
  for (int i = 0; i < WIDTH * HEIGHT; i++) texels[i / WIDTH][i % WIDTH] = i * i % 17;
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc resource = {};
  resource.resType = cudaResourceTypeArray;
  cudaMallocArray(&resource.res.array.array, &format, WIDTH, HEIGHT);
  cudaMemcpy2DToArray(resource.res.array.array, 0, 0, texels, sizeof texels[0], sizeof texels[0], HEIGHT, cudaMemcpyHostToDevice);
  cudaMalloc(&out, sizeof results);
  const cudaTextureAddressMode modes[] = {cudaAddressModeClamp, cudaAddressModeBorder, cudaAddressModeWrap, cudaAddressModeMirror};
  for (int variant = 0; variant < 12; variant++) {
    cudaTextureDesc sampling = {};
    sampling.filterMode = variant % 2 ? cudaFilterModeLinear : cudaFilterModePoint;
    sampling.addressMode[0] = sampling.addressMode[1] = modes[variant / 2 % 4];
    sampling.normalizedCoords = variant < 8;
    cudaTextureObject_t texture;
    cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
    kernel<<<1, SAMPLES>>>(texture, out, sampling.normalizedCoords ? 1 : 4);
    cudaMemcpy(results, out, sizeof results, cudaMemcpyDeviceToHost);
    float sum = 0;
    for (int i = 0; i < SAMPLES; i++) sum += results[i] * (i % 7);
    printf("%g\n", sum);
    cudaDestroyTextureObject(texture);
  }
  return cudaFreeArray(resource.res.array.array);
}
