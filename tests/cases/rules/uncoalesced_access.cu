// target: h100
#define AT(row, column) ((row) * n + (column))
struct Particle { float x, y, z, vx, vy, vz, mass, charge; };
struct Matrix { float* data; int width; };
namespace sizes { constexpr int WIDTH = 64; }
using namespace sizes;

__device__ int global_thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
template <class T> __device__ T fetch(const T* from, int at) { return __ldg(from + at); }  // expect: uncoalesced-access

__global__ void row_per_thread(const float* a, float* sums, int n) {
  int row = global_thread();
  if (row >= n) return;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[AT(row, k)];  // expect: uncoalesced-access
  sums[row] = sum;
}

__global__ void row_per_warp(const float* a, float* sums, int n) {
  int row = global_thread() / warpSize, lane = threadIdx.x % warpSize;
  float sum = 0;
  for (int k = lane; k < n; k += warpSize) sum += a[AT(row, k)];
  if (lane == 0) sums[row * n] = sum;
}

__global__ void through_a_helper(const double* a, double* out) { out[global_thread()] = fetch(a, global_thread() * WIDTH); }

__global__ void walking_pointer(const float* a, float* out, int n) {
  const float* p = a + global_thread() * n;
  for (int k = 0; k < n; k++) out[k * n + global_thread()] = *p++;  // expect: uncoalesced-access
}

__global__ void chunks(float* a, int chunk) {
  int start = global_thread() * chunk;
  for (int i = start; i < start + chunk; i++) a[i] = 0;  // expect: uncoalesced-access
}

__global__ void one_field(const Particle* particles, float* out) {
  out[global_thread()] = particles[global_thread()].mass;  // expect: uncoalesced-access
}

__global__ void all_fields(const float3* points, float* out, const unsigned char* rgb) {
  int i = global_thread();
  out[i] = points[i].x + points[i].y + points[i].z + rgb[3 * i] + rgb[3 * i + 1] + rgb[3 * i + 2];
}

__global__ void in_a_parameter(Matrix m) {
  m.data[threadIdx.x * m.width + threadIdx.y] = 0;  // expect: uncoalesced-access
  m.data[threadIdx.y * m.width + threadIdx.x] = 0;
}

__global__ void strides(const float* a, const float* b, float* out, int step) {
  int i = global_thread();
  out[i] = a[2 * i];  // expect: uncoalesced-access info
  out[i] += b[i * step];  // expect: uncoalesced-access info
}

template <int STEP> __global__ void given(float* a, int step) {
  a[global_thread() * STEP] = 0;  // expect: uncoalesced-access
  a[global_thread() * step] = 1;
}
template <int STEP> __global__ void never_given(float* a) { a[global_thread() * STEP] = 0; }
template <int STEP> void launch_given(float* a) { given<STEP><<<64, 128>>>(a, 1); }
void launch(float* a) { launch_given<16>(a); }

// lanewise: launch <<<(4, 4), (1, 64)>>>(n=64, a=f32[n, n])
__global__ void by_comment(float* a, int n) { a[threadIdx.y * n + blockIdx.x] = 0; }  // expect: uncoalesced-access

__global__ void by_axis(float* a, curandState* state) {
  int row = threadIdx.y;
  curand_init(1, row, 0, state);
  auto start = [&](int of) { return of * WIDTH; };
  a[start(row) + threadIdx.x] = 0;  // expect: uncoalesced-access
}
void launch_by_axis(float* a) {
  dim3 block;
  block.y = 256;
  by_axis<<<4, block>>>(a, nullptr);
}

__global__ void fine(const float* a, const int* index, float* out, int n) {
  int i = global_thread();
  out[i] = a[index[i]] + a[n - 1 - i] + a[i + 1] + a[i / 4] + a[blockIdx.x * n] + a[i / n * 3 * n + i % n];
  float4 v = reinterpret_cast<const float4*>(a)[i];
  *reinterpret_cast<float4*>(&out[4 * i]) = v;
  for (int k = 0; k < 4; k++) out[4 * i + k] += 1;
  int j = i * n;
  j = i;
  out[j] = 0;
  if (i % 2) out[i] = 1;
  if (threadIdx.x < 2) out[i * WIDTH] = 0;
}
