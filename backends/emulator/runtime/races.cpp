#include "races.h"

#include "block.h"

namespace lanewise {

void Races::pass_warp_operation(unsigned warp, uint64_t lanes) {
  std::vector<Meeting>& meetings = meetings_[warp];
  auto is_superseded = [&](const Meeting& old) { return !(old.lanes & ~lanes) || old.time <= barrier_time_; };
  meetings.erase(std::remove_if(meetings.begin(), meetings.end(), is_superseded), meetings.end());
  if (meetings.size() < 256) meetings.push_back({lanes, ++now_});
  else meetings.assign(1, {~0ull, ++now_});
}

inline bool Races::is_ordered(const Block& block, const Visit& earlier) const {
  if (earlier.time < ordered_until_.load(std::memory_order_relaxed)) return true;
  if (earlier.time < block_start_) return false;
  const Thread& me = *block.thread;
  if (earlier.time < barrier_time_ || earlier.rank == me.rank) return true;
  unsigned lane = earlier.rank - (me.rank - me.lane);
  if (lane >= block.lanes) return false;
  // Meetings are in order of time, so order can be handed on from lane to lane.
  uint64_t informed = lane_bit(lane);
  for (const Meeting& meeting : meetings_[block.warp_number()])
    if (meeting.time > earlier.time && meeting.lanes & informed) informed |= meeting.lanes;
  return informed & lane_bit(me.lane);
}

inline void Races::visit(Block& block, Space space, History& history, const Access& access, const volatile char* word,
                         uint8_t bytes) {
  auto conflicts = [&](const Visit& earlier) {
    return earlier.bytes & bytes && !(earlier.is_atomic && access.is_atomic) && !is_ordered(block, earlier);
  };
  Visit now{now_.load(std::memory_order_relaxed), access.pc, block.thread->rank, bytes, access.is_atomic};
  if (!access.is_write) {
    if (conflicts(history.write)) tell(block, space, access.pc, false, history.write, true);
    if (history.first_read.time < (space == Space::shared ? barrier_time_ : ordered_until_.load()))
      history.first_read = now;
    history.last_read = now;
    return;
  }
  for (const Visit* earlier : {&history.write, &history.first_read, &history.last_read}) {
    if (!conflicts(*earlier) || suspects_.size() == 64) continue;
    bool wrote = earlier == &history.write;
    suspects_.push_back({space, word, bytes, {word[0], word[1], word[2], word[3]}, access.pc, *earlier, wrote});
    break;
  }
  history.write = now;
}

void Races::visit_shared(Block& block, History& history, const Access& access, const volatile char* word,
                         uint8_t bytes) {
  visit(block, Space::shared, history, access, word, bytes);
}

// Global memory is too large to shadow, so a table of fixed size remembers the words that were used last.
void Races::visit_global(Block& block, const Access& access, const volatile char* word, uint8_t bytes) {
  struct Entry {
    uint32_t tag;
    History history;
  };
  constexpr size_t entries = 1 << 20;
  static Entry* table = static_cast<Entry*>(reserve(entries * sizeof(Entry)));
  // Peeking at a counter that others update atomically is a common and harmless shortcut.
  if (access.is_atomic) return;
  uint64_t number = uintptr_t(word) / 4;
  uint32_t tag = number / entries;
  Entry& entry = table[(number + tag * 0x9e3779b1ull) % entries];
  if (entry.tag != tag) entry = {tag, {}};
  visit(block, Space::global, entry.history, access, word, bytes);
}

void Races::judge_suspects(Block& block) {
  for (const Suspect& suspect : suspects_) {
    bool has_changed = false;
    for (int i = 0; i < 4; i++) has_changed |= suspect.bytes >> i & 1 && suspect.word[i] != suspect.before[i];
    if (has_changed) tell(block, suspect.space, suspect.pc, true, suspect.earlier, suspect.earlier_wrote);
  }
  suspects_.clear();
}

void Races::tell(Block& block, Space space, Pc pc, bool is_write, const Visit& earlier, bool earlier_wrote) const {
  bool is_shared = space == Space::shared;
  const char* code = is_shared ? "shared-memory-race" : "global-memory-race";
  if (!is_news(code, pc)) return;
  bool same_block = earlier.time >= block_start_;
  bool same_warp = same_block && earlier.rank / block.lanes == block.warp_number();
  const char* remedy = same_warp    ? "Synchronize the warp between the two"
                       : same_block ? "Put __syncthreads() between the two, or use an atomic"
                                    : "Use an atomic, or split the kernel";
  std::string other = same_block ? block.describe(earlier.rank) : "another block";
  report(code, is_shared ? Severity::error : Severity::warning,
         format("%s %s %s memory that %s %s at {other}, and nothing orders them. %s.", block.describe_thread().c_str(),
                is_write ? "writes" : "reads", is_shared ? "shared" : "global", other.c_str(),
                earlier_wrote ? "wrote" : "read", remedy),
         pc, earlier.pc);
}

}  // namespace lanewise
