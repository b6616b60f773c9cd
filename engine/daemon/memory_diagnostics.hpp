// Attributes the memory that no job is charged for. Both functions block.
#pragma once

#include <span>

#include "memwarden/host.hpp"

namespace memwarden {

struct JobCgroups {
  std::string id;
  std::vector<CgroupHandle> cgroups;
  bool is_recent = false;  // it started shortly before the rise
};

// The ids of the jobs that have a driver open, or else of the recent ones; "none" if there are neither.
std::string find_driver_memory_users(const Host& host, std::span<const JobCgroups> jobs);
// The largest cgroups that belong to no job, with their sizes; empty if none has `min_size`.
std::string find_large_non_job_cgroups(const Host& host, std::span<const JobCgroups> jobs, Bytes min_size);

}  // namespace memwarden
