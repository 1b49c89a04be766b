// The words for what the scheduler finds.
#include <cinttypes>

#include "block.h"
#include "grid.h"
#include "memory.h"
#include "report.h"
#include "status.h"

namespace lanewise {

static void report_once(const char* code, Severity severity, Complaint complaint, int line, const std::string& text) {
  // The caller's address is not at hand, so one finding of each kind stands for a kernel's line.
  Pc key = pc_of(running->grid->launch.identity()) + line * 8 + int(complaint);
  if (is_news(code, key)) report(code, severity, text);
}

void Block::complain() {
  Thread& me = *thread;
  Complaint complaint = std::exchange(me.complaint, Complaint::none);
  std::string who = describe_thread();
  switch (complaint) {
    case Complaint::other_barrier:
      return report_once("divergent-barrier", Severity::error, complaint, me.barrier_line,
                         format("%s waits at this barrier while others of its block wait at another. Make all threads "
                                "reach the same one.",
                                who.c_str()));
    case Complaint::skipped_barrier:
      return report_once("divergent-barrier", Severity::warning, complaint, me.barrier_line,
                         format("Only %u of the block's %u threads reach this barrier: %s went past it to the end of "
                                "the kernel. Move the barrier out of the branch.",
                                voted_.voters, size_, describe(reached_end->rank).c_str()));
    case Complaint::absent_lanes:
      return report_once("illegal-mask", Severity::error, complaint, 0,
                         format("%s passes the mask 0x%" PRIx64 ", but lanes 0x%" PRIx64 " never come to this operation"
                                " with that mask, which can deadlock. Name only the lanes that take part.",
                                who.c_str(), me.mask, me.mask & warp().live & ~me.met));
    case Complaint::wrong_mask:
      return report_once("illegal-mask", Severity::error, complaint, 0,
                         me.mask & lane_bit(me.lane)
                             ? format("%s passes the mask 0x%" PRIx64 ", but the active lanes are 0x%" PRIx64 ". HIP "
                                      "asserts that a mask is exactly the lanes that pass it.",
                                      who.c_str(), me.mask, me.met)
                             : format("%s is lane %u, which its own mask 0x%" PRIx64 " leaves out. A mask must name "
                                      "every lane that passes it.",
                                      who.c_str(), me.lane, me.mask));
    case Complaint::deadlock:
      if (Buffer* buffer = memory().find(me.polled[0]); buffer && buffer->is_host_visible())
        lacks("a kernel that waits for the host (a launch runs to its end before the host goes on)");
      report(
          "deadlock", Severity::error,
          format("%s waits here for ever: every thread that could end the wait has exited or waits too.", who.c_str()));
      abandon(status::launch_failure);
    case Complaint::none: return;
  }
}

}  // namespace lanewise
