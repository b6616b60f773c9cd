// Where the cgroup v2 hierarchy is mounted, and where a process is in it.
#pragma once

#include <sys/types.h>

#include <string>

namespace memwarden {

// Throws, naming what is missing, unless cgroup v2 is mounted with the memory controller.
const std::string& get_cgroup_mount();
// Empty if the process has exited.
std::string read_cgroup_path(pid_t pid);

}  // namespace memwarden
