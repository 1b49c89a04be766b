// Graphs that are built node by node, and launches with attributes.
#pragma once
#include <lanewise/textures.h>

struct cudaKernelNodeParams {
  void* func;
  dim3 gridDim, blockDim;
  unsigned sharedMemBytes;
  void **kernelParams, **extra;
};

struct cudaMemsetParams {
  void* dst;
  size_t pitch;
  unsigned value, elementSize;
  size_t width, height;
};

struct cudaHostNodeParams {
  cudaHostFn_t fn;
  void* userData;
};

namespace lanewise {

// A node's dependencies must exist before it, so the order in which nodes are added is one in which they may run.
// `enqueue(stream, what)` puts the node's work on a stream that is being captured.
cudaError_t add_node(cudaGraphNode_t* node, cudaGraph_t graph, const void* what,
                     cudaError_t (*enqueue)(cudaStream_t, const void*));

template <class Enqueue> cudaError_t add_node(cudaGraphNode_t* node, cudaGraph_t graph, Enqueue enqueue) {
  return add_node(node, graph, &enqueue,
                  [](cudaStream_t stream, const void* own) { return (*(const Enqueue*)own)(stream); });
}

}  // namespace lanewise

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags);
cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t graph);

#define LANEWISE_NODE cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *, size_t

inline cudaError_t cudaGraphAddEmptyNode(LANEWISE_NODE) {
  return lanewise::add_node(node, graph, [](cudaStream_t) { return cudaSuccess; });
}

inline cudaError_t cudaGraphAddKernelNode(LANEWISE_NODE, const cudaKernelNodeParams* p) {
  return lanewise::add_node(node, graph, [=](cudaStream_t stream) {
    return cudaLaunchKernel(p->func, p->gridDim, p->blockDim, p->kernelParams, p->sharedMemBytes, stream);
  });
}

inline cudaError_t cudaGraphAddMemcpyNode(LANEWISE_NODE, const cudaMemcpy3DParms* copy) {
  return lanewise::add_node(node, graph, [=](cudaStream_t stream) { return cudaMemcpy3DAsync(copy, stream); });
}

inline cudaError_t cudaGraphAddMemcpyNode1D(LANEWISE_NODE, void* to, const void* from, size_t size,
                                            cudaMemcpyKind kind) {
  return lanewise::add_node(node, graph,
                            [=](cudaStream_t stream) { return cudaMemcpyAsync(to, from, size, kind, stream); });
}

inline cudaError_t cudaGraphAddMemsetNode(LANEWISE_NODE, const cudaMemsetParams* p) {
  if (p->elementSize > 1 && p->value) lanewise::lacks("memset nodes with values wider than a byte");
  size_t width = p->width * p->elementSize;
  return lanewise::add_node(node, graph, [=](cudaStream_t stream) {
    return cudaMemset2DAsync(p->dst, p->height > 1 ? p->pitch : width, p->value, width, p->height, stream);
  });
}

inline cudaError_t cudaGraphAddHostNode(LANEWISE_NODE, const cudaHostNodeParams* p) {
  return lanewise::add_node(node, graph,
                            [=](cudaStream_t stream) { return cudaLaunchHostFunc(stream, p->fn, p->userData); });
}

struct cudaLaunchAttribute {
  cudaLaunchAttributeID id;
  cudaLaunchAttributeValue val;
};

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
  cudaLaunchAttribute* attrs;
  unsigned numAttrs;
};

template <class... P, class... A>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(P...), A&&... values) {
  lanewise::Shape shape =
      lanewise::shape_of(config->gridDim, config->blockDim, config->dynamicSmemBytes, config->stream);
  for (unsigned n = 0; n < config->numAttrs; n++)
    if (config->attrs[n].id == cudaLaunchAttributeCooperative && config->attrs[n].val.cooperative)
      shape.cooperative = true;
  kernel(std::forward<A>(values)...);
  return cudaError_t(lanewise::launch(shape));
}
