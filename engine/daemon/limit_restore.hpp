// Restores the limits of saved jobs, with no daemon enforcing them.
#pragma once

#include "daemon/state_store.hpp"

namespace memwarden {

enum class RestoreMode : std::uint8_t {
  // The next daemon is expected at once, and until then each job may use all that its policy allows. If no daemon
  // adopted the job after the last call, this acts as `permanent`.
  until_restart,
  // Only a job that is above its original limits keeps a higher memory.max.
  permanent,
};

// Blocks while the kernel reclaims. Removes the state of jobs whose cgroup is gone. With `until_restart` on a node
// that has lent memory, it freezes every job instead and returns true: the caller must then see to a further call.
bool restore_job_limits(const Host& host, std::span<const JobKey> keys, RestoreMode mode, Bytes grantable);
// The same for all saved jobs.
bool restore_all_job_limits(Host& host, const NodeSettings& settings, RestoreMode mode);

}  // namespace memwarden
