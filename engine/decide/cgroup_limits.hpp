// The limits of each of a job's cgroups.
#pragma once

#include "memwarden/counters.hpp"
#include "memwarden/job_state.hpp"

namespace memwarden {

// Divides a job's `target` among its cgroups. `usage` and `original` are those of one of them.
Limits compute_cgroup_limits(const JobState& state, const TargetLimits& target, CgroupRole role,
                             const MemoryUsage& usage, const Limits& original);
// The memory.max that lets a job do all that its policy allows while no daemon runs.
Bytes compute_fallback_memory_max(const JobPolicy& job_policy, const EnforcementState& state);

}  // namespace memwarden
