// Which processes get the warning signal.
#pragma once

#include <span>
#include <vector>

#include "memwarden/process_status.hpp"

namespace memwarden {

// The outermost of a job's `processes` that are known to survive `signal`. If the job itself requested the signal and
// there are none, the innermost that do not leave it at its default action.
std::vector<pid_t> select_warning_targets(std::span<const ProcessStatus> processes, int signal, bool is_requested);

}  // namespace memwarden
