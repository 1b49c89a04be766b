// Streams, events and graphs.
#include <algorithm>
#include <memory>

#include "../runtime/settings.h"
#include "calls.h"

using namespace lanewise;

using Work = std::vector<std::function<void()>>;

struct CUstream_st {};

struct CUgraph_st {
  Work work;
};

struct CUgraphExec_st {
  Work work;
};

struct CUevent_st {
  unsigned flags;
  double seconds = -1;
  Work* capture = nullptr;  // That of the stream where it was recorded. A stream that waits for it joins that.
};

static Work* capture_of(cudaStream_t stream) {
  auto found = device().capturing.find(stream);
  return found == device().capturing.end() ? nullptr : found->second;
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return *stream = new CUstream_st, device_status(); }

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  if (stream <= cudaStreamPerThread) return failure(cudaErrorInvalidResourceHandle);
  return delete stream, device_status();
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  device().enqueue(stream, [=] { function(data); });
  return device_status();
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data, unsigned) {
  callback(stream, device_status(), data);
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned flags) {
  return *event = new CUevent_st{flags}, device_status();
}
cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, device_status(); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (!event) return failure(cudaErrorInvalidResourceHandle);
  DeviceLock hold(device().lock);
  event->seconds = seconds_running();
  event->capture = capture_of(stream);
  return device_status();
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  for (cudaEvent_t event : {start, end})
    if (!event || event->seconds < 0 || event->flags & cudaEventDisableTiming)
      return failure(cudaErrorInvalidResourceHandle);
  *milliseconds = 1000 * (end->seconds - start->seconds);
  return device_status();
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  if (!event) return failure(cudaErrorInvalidResourceHandle);
  DeviceLock hold(device().lock);
  auto& capturing = device().capturing;
  auto is_its_capture = [&](const auto& entry) { return entry.second == event->capture; };
  if (std::any_of(capturing.begin(), capturing.end(), is_its_capture)) capturing[stream] = event->capture;
  return device_status();
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  DeviceLock hold(device().lock);
  if (!stream || capture_of(stream)) return failure(cudaErrorIllegalState);
  device().capturing[stream] = new Work;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  DeviceLock hold(device().lock);
  std::unique_ptr<Work> work(capture_of(stream));
  if (!work) return failure(cudaErrorIllegalState);
  auto& capturing = device().capturing;
  for (auto entry = capturing.begin(); entry != capturing.end();)
    entry = entry->second == work.get() ? capturing.erase(entry) : std::next(entry);
  *graph = new CUgraph_st{std::move(*work)};
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  DeviceLock hold(device().lock);
  *status = capture_of(stream) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned) { return *graph = new CUgraph_st, cudaSuccess; }
cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t graph) {
  return *clone = new CUgraph_st(*graph), cudaSuccess;
}

cudaError_t lanewise::add_node(cudaGraphNode_t* node, cudaGraph_t graph, const void* what,
                               cudaError_t (*enqueue)(cudaStream_t, const void*)) {
  DeviceLock hold(device().lock);
  CUstream_st stream;
  device().capturing[&stream] = &graph->work;
  cudaError_t status = enqueue(&stream, what);
  device().capturing.erase(&stream);
  *node = reinterpret_cast<cudaGraphNode_t>(graph->work.size() + 1);
  return status;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long) {
  return graph ? *executable = new CUgraphExec_st{graph->work}, cudaSuccess : failure(cudaErrorInvalidValue);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  if (!executable) return failure(cudaErrorInvalidValue);
  for (const auto& work : executable->work) device().enqueue(stream, work);
  return device_status();
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return delete graph, cudaSuccess; }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return delete executable, cudaSuccess; }
