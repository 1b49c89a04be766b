// Checks one access of a watched block: its bounds, that it reads what was written, and that it races with no other.
#pragma once
#include "block.h"

namespace lanewise {

void check_access(Block& block, const Access& access);

}  // namespace lanewise
