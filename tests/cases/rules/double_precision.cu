// target: h100
#define PI 3.14159265
#define SCALE(x) ((x) * 0.3)

__device__ float sigmoid(float x) { return 1.0 / (1.0 + expf(-x)); }  // expect: double-precision

__global__ void slow(float* a, int* counts) {
  float x = a[threadIdx.x];
  x *= 0.9;  // expect: double-precision
  x = sinf(2 * PI * x);  // expect: double-precision
  x = x * M_PI;  // expect: double-precision
  x = SCALE(x);  // expect: double-precision
  x = pow(x, 2.0);  // expect: double-precision
  x = 0.5 * x + a[0];  // expect: double-precision
  x = sqrt(2.0) * x;  // expect: double-precision
  if (x > 1e-6) x = 0;  // expect: double-precision
  a[threadIdx.x] = x * 0.5;  // expect: double-precision hint
}

template <class T> __global__ void generic(T* a) { a[threadIdx.x] *= 0.1; }
template <class T> __global__ void launched(T* a) { a[threadIdx.x] *= 0.1; }  // expect: double-precision

__global__ void meant(float* a, double* d, int n) {
  float x = 0.1, y = 1.0 / 3.0, z = n * 0.001;
  double sum = a[0] * 0.1;
  d[threadIdx.x] = d[threadIdx.x] * 0.1 + x * 0.2 + sum;
  a[threadIdx.x] = (double)x * 0.1 + (x > 0 ? y : 0.0);
  a[threadIdx.x] = x * 0.1f + y * (float)0.1 + z * float(PI) + sqrt(x) + (x > 0 ? y : 0.1f);
  printf("%f", x * 0.1);
}

float on_the_host(float* a) {
  launched<<<1, 32>>>(a);
  return a[0] * 0.1;
}
