// The limits that jobs are left with when the daemon stops enforcing them.
#pragma once

#include <span>
#include <vector>

#include "memwarden/counters.hpp"
#include "memwarden/job_state.hpp"

namespace memwarden {

struct RestoreCandidate {
  Limits original;
  MemoryUsage usage;
  Bytes request;              // what it may grow to if `original.max` is unlimited
  Bytes fallback_memory_max;  // what its policy allows
  bool may_burst = false;     // it should keep room above its original memory.max even if it is below that now
};

// The original limits, except those that would kill or stall a cgroup at its usage. The room that is left above
// original limits adds up to no more than `available`, less what the candidates may still claim within them.
std::vector<Limits> compute_restored_limits(std::span<const RestoreCandidate> candidates, Bytes available);

// Whether the batch system has suspended a cgroup that the daemon finds with `is_frozen`.
bool is_suspended_after_restart(const JobState& saved, bool was_suspended, bool is_frozen);
// `saved`, once its cgroups have been frozen or thawed with no daemon running.
JobState mark_frozen(JobState saved, bool is_frozen);

}  // namespace memwarden
