// The words for what the scheduler finds.
#include <cinttypes>

#include "block.h"
#include "grid.h"
#include "memory.h"
#include "report.h"
#include "status.h"

namespace lanewise {

void Block::complain() {
  Thread& me = *thread;
  Complaint complaint = std::exchange(me.complaint, Complaint::none);
  bool is_barrier = complaint == Complaint::other_barrier || complaint == Complaint::skipped_barrier;
  const char* code = is_barrier ? "divergent-barrier" : complaint == Complaint::deadlock ? "deadlock" : "illegal-mask";
  // The caller's address is not at hand, so a kernel gets one finding of each kind for a barrier or an operation.
  Pc key = pc_of(grid->launch.identity()) + 8 * (is_barrier ? me.barrier_line : int(me.op)) + int(complaint);
  if (complaint != Complaint::deadlock && !is_news(code, key)) return;

  std::string who = describe_thread(), passes = format("%s passes the mask 0x%" PRIx64, who.c_str(), me.mask);
  switch (complaint) {
    case Complaint::other_barrier:
      return report(
          code, Severity::error,
          who +
              " waits at this barrier while others of its block wait at another. Make all threads reach the same one.");
    case Complaint::skipped_barrier:
      return report(code, Severity::warning,
                    format("Only %u of the block's %u threads reach this barrier: %s went past it to the end of the "
                           "kernel. Move the barrier out of the branch.",
                           voted_.voters, size_, describe(reached_end->rank).c_str()));
    case Complaint::absent_lanes:
      return report(code, Severity::error,
                    passes + format(", but lanes 0x%" PRIx64 " never come to this operation with that mask, which can "
                                    "deadlock. Name only the lanes that take part.",
                                    me.mask & warp().live & ~me.met));
    case Complaint::exited_lanes:
      return report(
          code, Severity::warning,
          passes + format(", but only lanes 0x%" PRIx64 " take part. The others have exited, and what they would give "
                          "is undefined. Take the mask from a ballot before the branch.",
                          me.met));
    case Complaint::own_lane_left_out:
      return report(
          code, Severity::error,
          passes + format(", which leaves out its own lane, %u. A mask must name every lane that passes it.", me.lane));
    case Complaint::wrong_mask:
      return report(code, Severity::error,
                    passes + format(", but the active lanes are 0x%" PRIx64
                                    ". HIP asserts that a mask is exactly the lanes that pass it.",
                                    me.met));
    case Complaint::deadlock:
      if (Buffer* buffer = memory().find(me.polled[0]); buffer && buffer->kind == Kind::pinned)
        lacks("a kernel that waits for the host (a launch runs to its end before the host goes on)");
      report(code, Severity::error,
             who + " waits here for ever: every thread of the launch that could end the wait has exited or waits too.");
      abandon(status::launch_failure);
    case Complaint::none: return;
  }
}

}  // namespace lanewise
