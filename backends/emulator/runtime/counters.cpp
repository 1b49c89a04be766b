#include "counters.h"

#include <map>
#include <set>
#include <tuple>

#include "block.h"
#include "settings.h"

namespace lanewise {
namespace {

struct Instruction {
  Pc pc;
  Space space;
  bool is_write;
  bool operator<(const Instruction& other) const {
    return std::tie(pc, space, is_write) < std::tie(other.pc, other.space, other.is_write);
  }
};

struct Request {
  size_t size;
  uint64_t lanes;
  uintptr_t addresses[64];
};

// A transaction is a sector of global memory, or one pass over the banks of shared memory.
struct Totals {
  uint64_t requests, lanes, transactions, ideal_transactions;
};

struct Counters {
  // Lanes share a request when they come to an instruction by the same way.
  std::map<std::tuple<Instruction, unsigned, uint64_t>, std::vector<Request>> open;
  std::map<Instruction, Totals> totals;
};

Counters& counters() {
  static auto* only = new Counters;
  return *only;
}

std::set<uintptr_t> units_touched(const Request& request, uint64_t lanes, size_t unit) {
  std::set<uintptr_t> units;
  for_each_lane(lanes & request.lanes, [&](unsigned lane) {
    uintptr_t address = request.addresses[lane];
    for (uintptr_t at = address / unit; at <= (address + request.size - 1) / unit; at++) units.insert(at);
  });
  return units;
}

void count_sectors(const Request& request, Totals& totals) {
  size_t sector = settings().sector_bytes;
  totals.transactions += units_touched(request, ~0ull, sector).size();
  totals.ideal_transactions += (units_touched(request, ~0ull, 1).size() + sector - 1) / sector;
}

// CDNA 2 and 3 read 16 bytes a lane in groups that are not neighbours: lanes 0-3 go with 20-23, and 4-7 with 16-19.
uint64_t lane_group(unsigned first, unsigned size, bool is_write) {
  if (settings().lanes != 64 || size != 8 || is_write) return lowest_bits(size) << first;
  unsigned quad = first % 32 / 8;
  return (0xfull << 4 * quad | 0xfull << (16 + 4 * (quad ^ 1))) << (first & 32);
}

// A pass serves one word from each bank, so a request is issued in groups of as many lanes as could fill one. Lanes
// conflict only within a group, and not when they want the same word.
void count_bank_passes(const Request& request, bool is_write, Totals& totals) {
  unsigned banks = settings().banks;
  unsigned group_size = std::max<size_t>(banks / ((request.size + 3) / 4), 1);
  for (unsigned first = 0; first < settings().lanes; first += group_size) {
    std::set<uintptr_t> words = units_touched(request, lane_group(first, group_size, is_write), 4);
    std::vector<unsigned> demand(banks);
    for (uintptr_t word : words) demand[word % banks]++;
    totals.transactions += *std::max_element(demand.begin(), demand.end());
    totals.ideal_transactions += (words.size() + banks - 1) / banks;
  }
}

}  // namespace

void note_request(Block& block, Space space, const Access& access) {
  const Thread& me = *block.thread;
  auto& requests = counters().open[{{access.pc, space, access.is_write}, block.warp_number(), me.way.hash()}];
  auto lacks_lane = [&](const Request& request) { return !(request.lanes & lane_bit(me.lane)); };
  auto request = std::find_if(requests.begin(), requests.end(), lacks_lane);
  if (request == requests.end()) request = requests.insert(request, {access.size});
  request->lanes |= lane_bit(me.lane);
  request->addresses[me.lane] = uintptr_t(access.address);
}

void count_requests() {
  for (const auto& [key, requests] : std::exchange(counters().open, {})) {
    const Instruction& instruction = std::get<Instruction>(key);
    Totals& totals = counters().totals[instruction];
    for (const Request& request : requests) {
      totals.requests++;
      totals.lanes += __builtin_popcountll(request.lanes);
      if (instruction.space == Space::global) count_sectors(request, totals);
      else count_bank_passes(request, instruction.is_write, totals);
    }
  }
}

void send_counts(const char* kernel) {
  for (const auto& [instruction, totals] : std::exchange(counters().totals, {}))
    Record("count")
        .text("kernel", kernel)
        .numbers("stack", {instruction.pc})
        .text("space", instruction.space == Space::shared ? "shared" : "global")
        .number("is_write", instruction.is_write)
        .numbers("totals", {totals.requests, totals.lanes, totals.transactions, totals.ideal_transactions})
        .send();
}

}  // namespace lanewise
