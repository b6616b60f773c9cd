// Whether a job is enforced, and under which JobPolicy.
#pragma once

#include "memwarden/job_state.hpp"

namespace memwarden {

// Recomputes state.job_policy. A violation stands under the policy that it was found with.
void refresh_job_policy(const Policy& policy, JobState& state);
// Enforces from now on, subject to an exemption check if the job may have run unmonitored.
void begin_enforcing(JobState& state, bool is_monitored_since_start);
// Returns false if the event changes nothing.
bool apply_identity(JobState& state, const event::Identified& identified);
// True if the job exceeded its soft limit, or may have, before the daemon began to enforce it.
bool is_exempt(const JobPolicy& job_policy, const event::Sampled& sampled);

}  // namespace memwarden
