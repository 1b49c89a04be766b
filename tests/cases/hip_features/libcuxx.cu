// libcu++'s atomics, pipelines and barriers. It checks itself.
#include "drive.h"
#include <cassert>
#include <cooperative_groups.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda/std/limits>

__global__ void kernel(const unsigned* in, unsigned*) {
  __shared__ unsigned staged[THREADS], total, lowest;
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  auto block = cooperative_groups::this_thread_block();
  if (threadIdx.x == 0) init(&barrier, THREADS), total = 0, lowest = cuda::std::numeric_limits<unsigned>::max();
  auto pipeline = cuda::make_pipeline(block, &state);
  pipeline.producer_acquire();
  cuda::memcpy_async(block, staged, in, sizeof staged, pipeline);
  pipeline.producer_commit();
  pipeline.consumer_wait();
  const unsigned v = staged[THREADS - 1 - threadIdx.x];
  pipeline.consumer_release();
  cuda::atomic_ref<unsigned, cuda::thread_scope_block>(total).fetch_add(v, cuda::memory_order_relaxed);
  cuda::atomic_ref<unsigned, cuda::thread_scope_device>(lowest).fetch_min(v | 256);
  barrier.arrive_and_wait();
  unsigned sum = 0, least = ~0u;
  for (int i = 0; i < THREADS; i++) sum += in[i], least = min(least, in[i] | 256);
  assert(total == sum && lowest == least && v == in[THREADS - 1 - threadIdx.x]);
}

int main() { return drive(kernel); }
