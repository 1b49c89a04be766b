// Turns a crash, or the worker's word that time is up, into a finding on the line that was running.
#pragma once

namespace lanewise {

// So that this host thread's handler can run when a stack has overflowed.
void use_signal_stack();

}  // namespace lanewise
