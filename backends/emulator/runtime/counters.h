// Counts what each warp-wide request to memory costs: its active lanes, its sectors, and its passes over the banks.
#pragma once
#include "races.h"

namespace lanewise {

void note_request(Block& block, Space space, const Access& access);
// At the end of a block, when every lane has made its part of each request.
void count_requests();
void send_counts(const char* kernel);

}  // namespace lanewise
