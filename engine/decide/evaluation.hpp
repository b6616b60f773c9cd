// The steps of evaluate_sample.
#pragma once

#include "memwarden/enforcement.hpp"

namespace memwarden {

struct DecisionInput {
  const JobPolicy& job_policy;
  const EnforcementState& previous;
  const JobSample& sample;
  const DecisionContext& context;
};

// Updates the flags, the leaky buckets and the peak.
void update_thresholds(const DecisionInput& input, EnforcementState& state);
// Moves memory.high, and derives the other limits from it.
TargetLimits compute_target_limits(const DecisionInput& input, EnforcementState& state);
void compute_sample_interval(const DecisionInput& input, Decision& decision);

// Thaws a job whose hold is accepted, and gives it time for a checkpoint.
void begin_vacating(EnforcementState& state, NodeMemoryLevel node_level, bool uses_holds, Time now);

// True if the usage above the soft limit is moving to swap.
bool is_swapping_out(const JobPolicy& job_policy, const EnforcementState& state, bool swap_free);
// True if the enforced usage is within 2% below the next limit.
bool is_near_limit(const JobPolicy& job_policy, const EnforcementState& state, bool swap_free);
// memory.high at the soft limit or the request, whichever is lower.
Bytes get_baseline_memory_high(const JobPolicy& job_policy);

}  // namespace memwarden
