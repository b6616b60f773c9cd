// Which limits a sample exceeds, for how long, and the peak.
#include <algorithm>

#include "decide/evaluation.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

// A job's usage while the daemon was down is unknown, so downtime costs it at most this much grace.
constexpr Duration max_downtime_charged = 5s;
// An interval that starts over the limit and ends under it is charged only if it is this short.
constexpr Duration max_uncertain_interval = 1s;
// Memory that has not started to swap out by now is locked, or the allowance is full.
constexpr Duration swap_out_timeout = 2s;
constexpr Duration min_trend_window = 5s;
constexpr Duration min_growth_gap = 1500ms;

void update_bucket(LeakyBucket& bucket, bool was_over, bool is_over, Duration elapsed, Duration capacity) {
  const bool is_charged = was_over && (is_over || elapsed <= max_uncertain_interval);
  const std::int64_t change = is_charged ? elapsed.count() * 10 : -elapsed.count();
  bucket.tenths_of_ms = std::clamp<std::int64_t>(bucket.tenths_of_ms + change, 0, capacity.count() * 10);
}

// The kernel needs time to swap the excess out, so the whole allowance counts until that is seen to fail.
Bytes get_usable_swap(const JobPolicy& job_policy, const EnforcementState& state, bool swap_free) {
  const bool can_swap_more = swap_free && state.swap_out_stall < swap_out_timeout;
  return can_swap_more ? job_policy.swap : std::min(job_policy.swap, state.usage.swap);
}

void track_swap_out(const DecisionInput& input, EnforcementState& state, Duration elapsed) {
  const JobPolicy& job_policy = input.job_policy;
  const MemoryUsage& usage = input.sample.usage;
  const bool is_resident_over_soft =
      job_policy.swap > Bytes{} && usage.get_resident_usage(job_policy.metric) > job_policy.soft.scale_percent(101);
  const bool is_progressing = usage.swap > input.previous.usage.swap;
  const bool has_timed_out = state.swap_out_stall >= swap_out_timeout;
  state.flags.is_swap_out_pending = is_resident_over_soft && !has_timed_out;
  if (!is_resident_over_soft || (is_progressing && !has_timed_out)) {
    state.swap_out_stall = {};
  } else if (input.previous.flags.is_swap_out_pending) {
    state.swap_out_stall += elapsed;
  }
}

// True only if the job's own limits cause its refaults, and not throttling or a neighbor.
bool is_thrashing(const DecisionInput& input, const EnforcementState& state) {
  const JobSample& sample = input.sample;
  const JobPolicy& job_policy = input.job_policy;
  if (sample.stall_percent < job_policy.pressure.value || input.previous.throttled ||
      sample.node_level != NodeMemoryLevel::normal ||
      sample.usage.get_usage(Metric::unreclaimable) <= job_policy.request) {
    return false;
  }
  const bool lacks_cache = get_enforced_usage(job_policy, state, sample.swap_free) > job_policy.hard.scale_percent(90);
  return sample.has_swap_refaults || (sample.has_file_refaults && lacks_cache);
}

void track_trend(PeakTrend& trend, Bytes peak, Time now) {
  if (now - trend.newer_time < std::max(min_trend_window, (now - trend.first_sample_time) / 8)) return;
  trend.older_time = std::exchange(trend.newer_time, now);
  trend.older_peak = std::exchange(trend.newer_peak, peak);
}

void track_peak(const DecisionInput& input, EnforcementState& state) {
  const Metric metric = input.job_policy.metric;
  const JobSample& sample = input.sample;
  MemoryUsage highest = sample.usage;
  highest.anon += sample.spike;
  if (highest.get_usage(metric) > state.peak.usage.get_usage(metric)) state.peak.usage = highest;
  if (highest.get_usage(Metric::unreclaimable) > state.unreclaimable_peak.get_usage(Metric::unreclaimable)) {
    state.unreclaimable_peak = highest;
  }
  state.peak.possible = std::max(state.peak.possible, sample.usage.get_usage(metric) + sample.possible_spike);

  const Bytes peak = state.peak.usage.get_usage(metric);
  const Bytes min_rise = is_near_limit(input.job_policy, state, sample.swap_free) ? peak / 1000 : peak / 50 + 1_MiB;
  if (peak > state.last_significant_peak + min_rise) {
    state.last_significant_peak = peak;
    state.last_peak_time = sample.time;
  }
  if (state.trend.first_sample_time == Time{}) {
    state.trend = {.first_sample_time = sample.time,
                   .older_time = sample.time,
                   .newer_time = sample.time,
                   .older_peak = peak,
                   .newer_peak = peak};
  }
  track_trend(state.trend, peak, sample.time);
}

}  // namespace

Bytes get_enforced_usage(const JobPolicy& job_policy, const EnforcementState& state, bool swap_free) {
  return get_excess(state.usage.get_usage(job_policy.metric), get_usable_swap(job_policy, state, swap_free));
}

Bytes get_usage_over_request(const JobPolicy& job_policy, const EnforcementState& state, bool swap_free) {
  return get_excess(state.usage.get_usage(Metric::unreclaimable),
                    job_policy.request + get_usable_swap(job_policy, state, swap_free));
}

Bytes get_growth_per_minute(const JobPolicy& job_policy, const EnforcementState& state) {
  const Time now = state.last_sample_time.value_or(Time{});
  const Duration max_gap = std::max(min_growth_gap, (now - state.trend.first_sample_time) / 20);
  if (!state.throttled && now - state.last_peak_time > max_gap) return {};
  const Bytes rise = get_excess(state.peak.usage.get_usage(job_policy.metric), state.trend.older_peak);
  return rise / std::max<std::int64_t>((now - state.trend.older_time) / 100ms, 10) * 600;
}

bool is_swapping_out(const JobPolicy& job_policy, const EnforcementState& state, bool swap_free) {
  return get_usable_swap(job_policy, state, swap_free) > state.usage.swap && !state.flags.over_soft;
}

bool is_near_limit(const JobPolicy& job_policy, const EnforcementState& state, bool swap_free) {
  const Bytes next_limit = state.flags.over_soft ? job_policy.hard : job_policy.soft;
  const Bytes usage = get_enforced_usage(job_policy, state, swap_free);
  return usage <= next_limit && usage > next_limit.scale_percent(98);
}

bool is_peak_uncertain(const Peak& peak, Metric metric) {
  return peak.possible > peak.usage.get_usage(metric).scale_percent(110) + 16_MiB;
}

void update_thresholds(const DecisionInput& input, EnforcementState& state) {
  const JobSample& sample = input.sample;
  const JobPolicy& job_policy = input.job_policy;
  const ThresholdFlags& previous = input.previous.flags;
  Duration elapsed = std::max(sample.time - state.last_sample_time.value_or(sample.time), Duration{});
  if (sample.after_restart) elapsed = std::min(elapsed, max_downtime_charged);
  if (previous.is_suspended) elapsed = {};
  state.last_sample_time = sample.time;
  state.usage = sample.usage;
  state.flags.is_suspended = sample.is_suspended;
  state.stall_time += elapsed * sample.stall_percent / 100;

  track_swap_out(input, state, elapsed);
  const Bytes usage = get_enforced_usage(job_policy, state, sample.swap_free);
  state.flags.over_soft = usage > job_policy.soft;
  state.flags.over_hard = usage > job_policy.hard;
  state.flags.thrashing = is_thrashing(input, state);
  state.grace.tenths_of_ms += sample.carried_grace.count() * 10;
  update_bucket(state.grace, previous.over_soft, state.flags.over_soft, elapsed, job_policy.grace);
  update_bucket(state.thrash, previous.thrashing, state.flags.thrashing, elapsed, job_policy.pressure_for);
  track_peak(input, state);
}

}  // namespace memwarden
