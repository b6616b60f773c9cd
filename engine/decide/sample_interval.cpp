// When to sample next: at once near a limit, and less often the longer nothing changes.
#include <algorithm>

#include "decide/evaluation.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

constexpr Duration confirmation_interval = 2ms;
constexpr Duration near_limit_interval = 4ms;
constexpr Duration post_change_interval = 100ms;
// A change far from any limit only matters to the record, so it divides the longest interval by at most this.
constexpr int max_speedup = 40;
constexpr Duration grace_interval = 250ms;
constexpr Duration terminating_interval = 1s;
// For a job whose memory.high events are absent or ignored.
constexpr Duration polling_interval = 2s;

bool has_significant_change(const DecisionInput& input, const EnforcementState& state) {
  const bool swap_free = input.sample.swap_free;
  const EnforcementState& previous = input.previous;
  if (!previous.last_sample_time) return input.context.is_new_cgroup;
  return state.last_peak_time == input.sample.time || state.flags != previous.flags ||
         state.memory_high > previous.memory_high ||
         (is_near_limit(input.job_policy, state, swap_free) && !is_near_limit(input.job_policy, previous, swap_free));
}

Duration get_interval_bound(const DecisionInput& input, const Decision& decision) {
  const JobPolicy& job_policy = input.job_policy;
  const EnforcementState& state = decision.state;
  const ThresholdFlags& flags = state.flags;
  const bool is_enforced = job_policy.enforce != Enforce::never;
  const Duration grace_left = job_policy.grace - state.grace.get_level();

  if (decision.has_deferred_violation) return grace_interval;
  if (is_enforced && flags.over_hard) return confirmation_interval;
  if (flags.is_suspended) return input.context.max_sample_interval;
  if (is_enforced && flags.over_soft) {
    if (grace_left > 0s) return std::min(grace_interval, grace_left);
    if (job_policy.enforce == Enforce::always) return confirmation_interval;
  }
  if (is_enforced && !flags.over_soft && state.memory_high > job_policy.soft.scale_percent(102)) return grace_interval;
  if (flags.thrashing || flags.is_swap_out_pending || state.throttled) return grace_interval;
  if (!decision.target_limits || state.memory_high > get_baseline_memory_high(job_policy)) return polling_interval;
  return input.context.max_sample_interval;
}

}  // namespace

void compute_sample_interval(const DecisionInput& input, Decision& decision) {
  EnforcementState& state = decision.state;
  const Time now = input.sample.time;
  if (is_terminating(state.phase)) {
    const Duration remaining = state.phase == Phase::vacating ? state.deadline - now : terminating_interval;
    decision.event_backoff = decision.sample_interval = std::clamp(remaining, Duration{1}, terminating_interval);
    return;
  }
  if (has_significant_change(input, state)) state.last_change_time = now;
  const Duration unchanged_for = now - state.last_change_time;
  const Duration max_interval = input.context.max_sample_interval;
  const Duration min_interval = is_near_limit(input.job_policy, state, input.sample.swap_free)
                                    ? near_limit_interval
                                    : std::max(post_change_interval, max_interval / max_speedup);
  decision.sample_interval =
      std::min({std::max(unchanged_for, min_interval), get_interval_bound(input, decision), max_interval});
  // A job that streams files stays at memory.high, and would raise a hundred events a second.
  decision.event_backoff = std::min({unchanged_for / 2, polling_interval, decision.sample_interval});
}

}  // namespace memwarden
