#include "decide/enforcement_mode.hpp"

namespace memwarden {

void refresh_job_policy(const Policy& policy, JobState& state) {
  state.job_policy = resolve_job_policy(policy, state.identity, state.policy_override);
  if (state.mode == EnforcementMode::unidentified) {
    // Its own rule may be more lenient than the default rule.
    state.job_policy.during_grace = DuringGrace::allow;
    state.job_policy.swap = {};
  } else if (state.mode != EnforcementMode::enforced) {
    state.job_policy.enforce = Enforce::never;
  }
}

void begin_enforcing(JobState& state, bool is_monitored_since_start) {
  state.mode = EnforcementMode::enforced;
  state.needs_exemption_check = !is_monitored_since_start;
}

bool apply_identity(JobState& state, const event::Identified& identified) {
  if (is_terminating(state.enforcement.phase)) return false;
  state.must_release_grant = false;
  const Bytes previous_request = state.identity.request;
  state.identity = identified.identity;
  if (!state.identity.request.is_limited()) state.identity.request = previous_request;
  if (state.identity.request != previous_request) state.enforcement.memory_high = {};

  if (state.mode == EnforcementMode::exempt) return true;
  if (!identified.is_enforceable) {
    state.mode = EnforcementMode::observed;
  } else if (state.mode != EnforcementMode::enforced) {
    const bool was_limited =
        state.mode == EnforcementMode::unidentified || state.mode == EnforcementMode::identification_timed_out;
    begin_enforcing(state, was_limited || (state.is_new_cgroup && state.mode == EnforcementMode::pending));
    // A job that is already over its soft limit enters its grace again, and so gets its warning.
    state.enforcement.phase = Phase::normal;
    state.enforcement.last_warning_time = {};
  }
  return true;
}

bool is_exempt(const JobPolicy& job_policy, const event::Sampled& sampled) {
  const Bytes usage = sampled.sample.usage.get_usage(job_policy.metric);
  const Bytes allowed = job_policy.soft + job_policy.swap;
  // Where memory.max is the soft limit, cache and rounding reach it without any job exceeding it.
  return usage > allowed ||
         (sampled.original_memory_max > job_policy.soft && usage + sampled.sample.possible_spike > allowed);
}

std::string_view get_unenforced_reason(const JobState& state) {
  switch (state.mode) {
    case EnforcementMode::pending:
    case EnforcementMode::unidentified:
      return "awaiting identification";
    case EnforcementMode::identification_timed_out:
      return "the startd has not identified it";
    case EnforcementMode::observed:
      return "the startd is not ready for holds";
    case EnforcementMode::exempt:
      return state.enforcement.violation ? "this is a dry run" : "it exceeded its soft limit before the daemon started";
    case EnforcementMode::enforced:
      if (!state.job_policy.request.is_limited()) return "it has no request";
      return state.job_policy.enforce == Enforce::never ? "its rule has enforce = \"never\"" : "";
  }
  std::unreachable();
}

}  // namespace memwarden
