// Fresh values for a buffer, in the likeness of those that it holds.
#pragma once
#include "memory.h"

namespace lanewise {

enum class Filling { in_range, both_signs, edges };
constexpr unsigned filling_count = 3;

void refill(Buffer& buffer, Filling filling, bool is_input, uint64_t seed);

}  // namespace lanewise
