// What every call of the runtime API does first and last.
#pragma once
#include <lanewise/runtime.h>

#include "../runtime/launch.h"

namespace lanewise {

inline cudaError_t failure(cudaError_t error) { return cudaError_t(last_error = error); }

using DeviceLock = std::lock_guard<std::recursive_mutex>;

}  // namespace lanewise
