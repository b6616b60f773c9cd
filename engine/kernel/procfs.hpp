// Processes, through /proc and pidfds.
#pragma once

#include "memwarden/host.hpp"

namespace memwarden {

const ProcessTable& get_procfs();
// Opens a pidfd before it calls `is_expected`, so that the signal cannot reach a process that has reused `pid`.
void signal_process_if(pid_t pid, int signal, const std::function<bool()>& is_expected);

}  // namespace memwarden
