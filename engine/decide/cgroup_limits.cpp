// Target limits: raised as the job needs and the node can grant, and lowered again when the room is unused.
#include "decide/cgroup_limits.hpp"

#include <algorithm>

#include "decide/evaluation.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

constexpr Bytes min_grant = 4_MiB;
constexpr Bytes max_page_size = 64_KiB;  // the kernel rounds limits down to a page
constexpr Duration unused_grant_timeout = 10s;
constexpr std::uint8_t cache_thrashing_percent = 10;

Bytes round_down_to_page(Bytes size) { return {size.count / max_page_size.count * max_page_size.count}; }

// What reclaim at memory.high cannot free, or must not because the metric counts it.
Bytes get_retained_usage(const JobPolicy& job_policy, const MemoryUsage& usage) {
  return std::max(usage.get_unreclaimable(), usage.get_resident_usage(job_policy.metric)) + usage.swap_cached;
}

// The kernel keeps cache just under memory.high, so a limit that counts cache could never be exceeded at it.
Bytes get_memory_high_for(const JobPolicy& job_policy, Bytes limit) {
  const bool counts_cache = job_policy.metric == Metric::working_set || job_policy.metric == Metric::total;
  return round_down_to_page(counts_cache ? limit.scale_percent(102) : limit);
}

// memory.high throttling reaches its maximum at 18% over, so a burst stops short of this.
Bytes get_memory_max_above(Bytes size) { return std::max(size.scale_percent(120), size + 16_MiB).round_up(1_MiB); }

// The highest memory.high that still stops a burst short of the original memory.max.
Bytes get_initial_memory_high(Bytes original_memory_max) {
  const Bytes margin = std::max(original_memory_max / 10, std::min(32_MiB, original_memory_max / 4));
  return round_down_to_page(original_memory_max - margin);
}

bool is_throttled(const DecisionInput& input, const EnforcementState& state) {
  const JobPolicy& job_policy = input.job_policy;
  const bool is_node_short = input.sample.node_level >= NodeMemoryLevel::below_reserve;
  if (input.sample.node_action == NodeAction::pause || (is_node_short && input.context.is_overcommitted)) return true;
  if (is_node_short && get_retained_usage(job_policy, state.usage) > job_policy.request &&
      !is_swapping_out(job_policy, state, input.sample.swap_free)) {
    return true;
  }
  return job_policy.during_grace == DuringGrace::throttle && state.flags.over_soft &&
         state.grace.get_level() < job_policy.grace;
}

// Stops the job at its current size. A memory.high far below that would stall it indefinitely.
Bytes compute_throttled_memory_high(const DecisionInput& input, const EnforcementState& state) {
  const Bytes retained = get_retained_usage(input.job_policy, state.usage);
  const bool is_newly_paused =
      input.sample.node_action == NodeAction::pause && retained + min_grant < state.memory_high;
  if (input.previous.throttled && !is_newly_paused) return state.memory_high;
  if (retained > state.memory_high.scale_percent(105)) return retained;
  return std::min(state.memory_high, retained + min_grant);
}

// True if memory.high leaves too little page cache and causes file refaults.
bool is_cache_thrashing(const DecisionInput& input, const EnforcementState& state) {
  const JobSample& sample = input.sample;
  const Bytes retained = get_retained_usage(input.job_policy, state.usage);
  const bool lacks_any_cache =
      retained > input.job_policy.request || retained + 8_MiB > state.memory_high.scale_percent(95);
  const NodeMemoryLevel max_level = lacks_any_cache ? NodeMemoryLevel::low : NodeMemoryLevel::normal;
  return sample.has_file_refaults && sample.stall_percent >= cache_thrashing_percent &&
         sample.node_level <= max_level &&
         sample.usage.get_resident_usage(Metric::total) > state.memory_high.scale_percent(95);
}

// Runtimes size themselves from memory.max, so it stays at its original value until the job nears it.
Bytes get_lowest_memory_high(const DecisionInput& input, EnforcementState& state, bool lacks_cache) {
  const Bytes baseline = get_baseline_memory_high(input.job_policy);
  const Bytes initial = std::min(baseline, get_initial_memory_high(input.context.original_memory_max));
  if (lacks_cache ||
      get_retained_usage(input.job_policy, state.usage) + input.sample.spike > initial.scale_percent(85)) {
    if (state.memory_high <= baseline) state.memory_high_needed_time = input.sample.time;
    return baseline;
  }
  const bool is_still_needed = input.sample.time - state.memory_high_needed_time <= unused_grant_timeout;
  return state.memory_high > initial && is_still_needed ? baseline : initial;
}

Bytes compute_unthrottled_memory_high(const DecisionInput& input, EnforcementState& state) {
  const JobPolicy& job_policy = input.job_policy;
  const Bytes retained = get_retained_usage(job_policy, state.usage);
  const Bytes step = std::max(retained / 4, 32_MiB);
  const Bytes at_soft = get_memory_high_for(job_policy, job_policy.soft);
  const bool lacks_cache = is_cache_thrashing(input, state);
  const Bytes lowest = get_lowest_memory_high(input, state, lacks_cache);
  const bool needs_more = lacks_cache || retained > lowest || state.flags.over_soft;
  Bytes memory_high = std::max(state.memory_high, lowest);

  if (lacks_cache) state.working_set_peak = std::max(state.working_set_peak, state.usage.get_usage(Metric::total));
  // Cache that ended a stall is kept for as long as the job fills it and the node has room.
  const bool uses_granted_cache = state.working_set_peak > Bytes{} &&
                                  input.sample.node_level == NodeMemoryLevel::normal &&
                                  state.usage.get_resident_usage(Metric::total) + step > memory_high;
  if (uses_granted_cache || (needs_more && (lacks_cache || retained + step * 2 > memory_high))) {
    state.memory_high_needed_time = input.sample.time;
  }
  if (input.sample.time - state.memory_high_needed_time > unused_grant_timeout) {
    memory_high = needs_more ? retained + step : lowest;
  }

  if (lacks_cache || (needs_more && retained + step / 2 > memory_high)) {
    // Above its request, a job gets at most half of the headroom, so that other jobs get some.
    const Bytes grant = std::clamp(input.context.node_headroom / 2, min_grant, step);
    const Bytes base = lacks_cache ? std::max(memory_high, retained) : retained;
    memory_high = std::max({memory_high, base + grant, std::min(base + step, job_policy.request)});
  }
  const bool must_stop_at_soft = is_swapping_out(job_policy, state, input.sample.swap_free) ||
                                 (retained <= at_soft && state.memory_high <= at_soft);
  if (!lacks_cache && must_stop_at_soft) memory_high = std::min(memory_high, at_soft);

  const Bytes uncounted = get_excess(retained, state.usage.get_resident_usage(job_policy.metric));
  // Where the hard limit equals the soft limit, cache still needs a little room above it.
  const Bytes cache_margin = lacks_cache ? 16_MiB : Bytes{};
  return std::min(memory_high,
                  std::max(get_memory_high_for(job_policy, job_policy.hard + uncounted + cache_margin), lowest));
}

Bytes compute_memory_high(const DecisionInput& input, EnforcementState& state) {
  if (is_terminating(state.phase)) return std::max(state.memory_high, get_baseline_memory_high(input.job_policy));
  return state.throttled ? compute_throttled_memory_high(input, state) : compute_unthrottled_memory_high(input, state);
}

bool must_freeze(const DecisionInput& input, const EnforcementState& state, Bytes retained) {
  if (is_terminating(state.phase)) return state.phase == Phase::awaiting_hold || state.phase == Phase::oom_killing;
  if (input.context.is_overcommitted && input.sample.node_level >= NodeMemoryLevel::below_reserve) return true;
  // The little that each throttled job still allocates adds up to more than a critical node has left.
  if (state.throttled && input.sample.node_level == NodeMemoryLevel::critical && retained > state.memory_high)
    return true;
  // memory.high only slows a job, so one that has grown this far past it is frozen.
  const bool exceeds_freeze_threshold = retained > state.memory_high.scale_percent(110) + 8_MiB;
  return exceeds_freeze_threshold && (state.throttled || (!input.context.can_terminate && state.flags.over_hard));
}

}  // namespace

Bytes get_baseline_memory_high(const JobPolicy& job_policy) {
  return get_memory_high_for(job_policy, std::min(job_policy.soft, job_policy.request));
}

Bytes compute_fallback_memory_max(const JobPolicy& job_policy, const EnforcementState& state) {
  const Bytes retained = get_retained_usage(job_policy, state.usage);
  const Bytes allowed = job_policy.hard.is_limited() ? job_policy.hard : retained * 2;
  return get_memory_max_above(std::max({allowed, state.memory_high, retained}));
}

TargetLimits compute_target_limits(const DecisionInput& input, EnforcementState& state) {
  const JobPolicy& job_policy = input.job_policy;
  const Bytes retained = get_retained_usage(job_policy, state.usage);
  const Bytes baseline = get_baseline_memory_high(job_policy);
  const Bytes initial = get_initial_memory_high(input.context.original_memory_max);
  if (state.memory_high == Bytes{}) state.memory_high = std::min(baseline, initial);
  state.throttled = !is_terminating(state.phase) && is_throttled(input, state);
  state.memory_high = round_down_to_page(compute_memory_high(input, state));
  state.is_frozen = must_freeze(input, state, retained);
  if (state.phase == Phase::oom_killing) return {.memory_high = Bytes::unlimited(), .frozen = true};

  const Bytes highest = retained > state.memory_high.scale_percent(102) ? retained.round_up(8_MiB) : state.memory_high;
  // On Linux 6.1, a dying task is still throttled.
  const bool is_killed = state.phase == Phase::killed || state.phase == Phase::unkillable;
  return {.memory_high = is_killed ? Bytes::unlimited() : state.memory_high,
          .memory_max = std::max(input.context.original_memory_max,
                                 highest <= initial ? Bytes{} : get_memory_max_above(std::max(highest, baseline))),
          .swap_max = round_down_to_page(job_policy.swap),
          .frozen = state.is_frozen};
}

Limits compute_cgroup_limits(const JobState& state, const TargetLimits& target, CgroupRole role,
                             const MemoryUsage& usage, const Limits& original) {
  Limits limits = original;
  limits.frozen = original.frozen || target.frozen;
  if (state.enforcement.phase == Phase::oom_killing) {
    if (role == CgroupRole::main) limits = {.max = Bytes{}, .swap = Bytes{}, .frozen = true};
    return limits;
  }
  const Bytes own_usage = usage.get_unreclaimable();
  const Bytes other_usage = get_excess(state.enforcement.usage.get_unreclaimable(), own_usage + 4_MiB).round_up(4_MiB);
  limits.high = target.memory_high;
  if (other_usage > Bytes{}) {
    limits.high = std::max(get_excess(target.memory_high, other_usage), (own_usage + 4_MiB).round_up(4_MiB));
  }
  // A container that the job started keeps the memory.max that the job gave it.
  if (role == CgroupRole::main) limits.max = target.memory_max;
  if (role == CgroupRole::ssh_session) limits.max = std::max(original.max, target.memory_max);
  // The starter may still be writing memory.swap.max.
  if (state.mode != EnforcementMode::unidentified) limits.swap = target.swap_max;
  return limits;
}

}  // namespace memwarden
