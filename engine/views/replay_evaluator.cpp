// The record has every sample that mattered under the live policy. Another policy has other thresholds, near which the
// daemon would have sampled more often, so replay synthesizes the samples that the record implies.
#include "views/replay_evaluator.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <span>

namespace memwarden::views {
namespace {

using namespace std::chrono_literals;
using record::RecordedSample;
using record::Run;
using record::RunStatus;

// At this percentage of a hard limit, a second sample is assumed to have confirmed the first.
constexpr std::int64_t confirmed_excess_percent = 105;
constexpr std::int64_t max_interpolation_steps = 32;
constexpr std::string_view ended_early_cause = "ended before this policy could judge it";

// Ignores the members that affect no threshold.
bool is_equivalent(JobPolicy left, const JobPolicy& right) {
  left.rule = right.rule;
  left.warn_signal = right.warn_signal;
  left.soft_is_fixed = right.soft_is_fixed;
  left.hard_is_fixed = right.hard_is_fixed;
  left.victim = right.victim;
  left.guaranteed = right.guaranteed;
  return left == right;
}

// Each Metric includes the memory of those ranked below it.
int get_metric_rank(Metric metric) { return metric == Metric::anon ? -1 : std::to_underlying(metric); }

// True if usage that violates `right` also violates `left`.
bool is_at_least_as_strict(const JobPolicy& left, const JobPolicy& right) {
  return get_metric_rank(left.metric) >= get_metric_rank(right.metric) && left.soft <= right.soft &&
         left.hard <= right.hard && left.swap <= right.swap && left.grace <= right.grace &&
         left.enforce <= right.enforce && left.victim <= right.victim;
}

bool has_stricter_hard_limit(const JobPolicy& job_policy, const JobPolicy& live_policy) {
  return live_policy.enforce == Enforce::never || job_policy.metric != live_policy.metric ||
         job_policy.hard + job_policy.swap < live_policy.hard + live_policy.swap;
}

bool is_confirmed_over_hard(Bytes usage, const JobPolicy& job_policy) {
  return usage > job_policy.hard.scale_percent(confirmed_excess_percent) + job_policy.swap;
}

// Has the conditions of `base`, and none of its one-time events.
JobSample synthesize_sample(const JobSample& base, Time time, const MemoryUsage& usage) {
  JobSample sample = base;
  sample.time = time;
  sample.usage = usage;
  sample.spike = sample.possible_spike = {};
  sample.after_restart = false;
  sample.carried_grace = {};
  sample.node_action = base.node_action == NodeAction::pause ? NodeAction::pause : NodeAction::none;
  return sample;
}

MemoryUsage interpolate_usage(const MemoryUsage& from, const MemoryUsage& to, std::int64_t step,
                              std::int64_t step_count) {
  MemoryUsage usage;
  for (const auto member : {&MemoryUsage::anon, &MemoryUsage::shmem, &MemoryUsage::other, &MemoryUsage::active_cache,
                            &MemoryUsage::inactive_file, &MemoryUsage::swap, &MemoryUsage::swap_cached})
    usage.*member = from.*member + (to.*member - from.*member) * step / step_count;
  return usage;
}

class ReplayEvaluator {
 public:
  ReplayEvaluator(const JobPolicy& job_policy, const JobPolicy& live_policy)
      : job_policy_(job_policy),
        // Such a live policy is the reason that samples were recorded without can_terminate.
        always_can_terminate_(live_policy.enforce == Enforce::never ||
                              (live_policy.victim == Victim::payload && job_policy.victim == Victim::job)),
        synthesizes_samples_(!is_equivalent(job_policy, live_policy)),
        confirms_hard_limit_(synthesizes_samples_ && has_stricter_hard_limit(job_policy, live_policy)) {}

  void process_sample(const RecordedSample& recorded) {
    const JobSample& sample = recorded.sample;
    const bool can_terminate = recorded.can_terminate || always_can_terminate_;
    // Samples synthesized between two recorded ones can terminate the job if either can.
    context_.can_terminate = context_.can_terminate || can_terminate;
    if (synthesizes_samples_ && recorded.follows_omitted && previous_) interpolate_samples(*previous_, sample);
    if (sample.spike > Bytes{}) {
      MemoryUsage spike_usage = sample.usage;
      spike_usage.anon += sample.spike;
      confirm_hard_limit(sample, spike_usage, 2);
    }
    context_.can_terminate = can_terminate;
    update_state(sample);
    confirm_hard_limit(sample, sample.usage, 1);
    previous_ = sample;
  }

  // The usage of an unfinished run has not changed significantly since its last recorded sample.
  void extend_last_sample(Time end) {
    if (synthesizes_samples_ && previous_ && end > previous_->time)
      process_sample({.sample = synthesize_sample(*previous_, end, previous_->usage),
                      .follows_omitted = true,
                      .can_terminate = context_.can_terminate});
  }

  [[nodiscard]] const EnforcementState& get_state() const { return state_; }

 private:
  void update_state(const JobSample& sample) {
    if (!state_.violation) state_ = evaluate_sample(job_policy_, state_, sample, context_).state;
  }

  // The memory.high event at a stricter hard limit would have triggered `sample_count` more samples of `usage`.
  void confirm_hard_limit(const JobSample& base, const MemoryUsage& usage, int sample_count) {
    if (!confirms_hard_limit_ || !is_confirmed_over_hard(usage.get_usage(job_policy_.metric), job_policy_)) return;
    JobSample sample = synthesize_sample(base, base.time, usage);
    sample.after_restart = base.after_restart;
    for (int index = 0; index < sample_count; ++index) update_state(sample);
  }

  // The omitted samples were within the downsampler's tolerance, so linear interpolation approximates them.
  void interpolate_samples(const JobSample& from, const JobSample& to) {
    if (std::max(from.usage.get_usage(job_policy_.metric), to.usage.get_usage(job_policy_.metric)) <= job_policy_.soft)
      return;
    const Duration length = to.time - from.time;
    const std::int64_t step_count = std::min(length / 1s + 1, max_interpolation_steps);
    for (std::int64_t step = 1; step < step_count; ++step)
      update_state(synthesize_sample(from, from.time + length * step / step_count,
                                     interpolate_usage(from.usage, to.usage, step, step_count)));
  }

  JobPolicy job_policy_;
  bool always_can_terminate_;
  bool synthesizes_samples_;
  bool confirms_hard_limit_;
  DecisionContext context_{.can_terminate = false};
  EnforcementState state_;
  std::optional<JobSample> previous_;
};

// The first and the last of a sequence of such samples determine its whole effect, so the others can be skipped.
bool only_drains_grace(const RecordedSample& recorded, const JobPolicy& job_policy) {
  const JobSample& sample = recorded.sample;
  return sample.usage.get_usage(job_policy.metric) + sample.spike <= job_policy.soft && !sample.after_restart &&
         !sample.is_suspended && sample.carried_grace == Duration{};
}

// With `checks_only_limits`, the run has no refaults and no node action, so only its limits can cause a violation.
EnforcementState evaluate_samples(const Run& run, const JobPolicy& job_policy, bool checks_only_limits) {
  // Usage after the job was frozen or signalled does not show what it would have been under another policy.
  const Time end =
      run.violation_record && run.violation_record->is_enforced ? run.violation_record->violation.time : Time::max();
  ReplayEvaluator evaluator(job_policy, run.get_job_policy());
  const std::span samples = run.samples;
  const auto can_skip = [&](const RecordedSample& recorded) { return only_drains_grace(recorded, job_policy); };
  for (std::size_t index = 0; index < samples.size() && !evaluator.get_state().violation; ++index) {
    const bool is_interior = index > 0 && index + 1 < samples.size();
    if (checks_only_limits && is_interior && std::ranges::all_of(samples.subspan(index - 1, 3), can_skip)) continue;
    if (samples[index].sample.time <= end) evaluator.process_sample(samples[index]);
  }
  if (run.status != RunStatus::finished && !run.has_enforced_violation())
    evaluator.extend_last_sample(run.progress.last_sample_time);
  return evaluator.get_state();
}

// The result for a run whose samples show no violation.
ReplayResult make_no_violation_result(const Run& run, Bytes peak) {
  if (!run.has_enforced_violation() && run.progress.exit_cause.value_or(ExitCause::exited) == ExitCause::exited)
    return {.outcome = ReplayOutcome::pass, .peak = peak};
  return {.outcome = ReplayOutcome::unknown, .peak = peak, .unknown_cause = ended_early_cause};
}

// Evaluates a step function that has usages[index] during the interval that ends at the run's sample `index`.
std::optional<Violation> evaluate_steps(const Run& run, const JobPolicy& job_policy, const std::vector<Bytes>& usages) {
  EnforcementState state;
  Time start = run.description.start.monotonic;
  for (const auto& [recorded, usage] : std::views::zip(run.samples, usages)) {
    for (const Time time : {start, recorded.sample.time}) {
      state = evaluate_sample(job_policy, state, {.time = time, .usage = {.anon = usage}, .swap_free = true}, {}).state;
      if (state.violation) return state.violation;
    }
    start = recorded.sample.time;
  }
  return std::nullopt;
}

// Usage counts as sustained through an interval only up to the maxima of both adjacent intervals.
std::optional<Violation> find_certain_violation(const Run& run, const JobPolicy& job_policy,
                                                const std::vector<Bytes>& maxima) {
  const bool confirms_hard_limit = has_stricter_hard_limit(job_policy, run.get_job_policy());
  std::vector<Bytes> sustained(maxima.size());
  for (std::size_t index = 0; index < maxima.size(); ++index) {
    if (confirms_hard_limit && is_confirmed_over_hard(maxima[index], job_policy))
      sustained[index] = maxima[index];
    else if (index > 0 && index + 1 < maxima.size())
      sustained[index] = std::min({maxima[index - 1], maxima[index], maxima[index + 1]});
  }
  return evaluate_steps(run, job_policy, sustained);
}

// A coarse series has only the maximum of each interval, under the live metric. That bounds the usage from above for a
// metric that counts no more memory, and from below for one that counts no less.
ReplayResult replay_coarse_run(const Run& run, const JobPolicy& job_policy, Bytes peak) {
  const JobPolicy& live_policy = run.get_job_policy();
  if (run.violation_record && is_at_least_as_strict(job_policy, live_policy))
    return {.outcome = ReplayOutcome::hold, .violation = run.violation_record->violation, .peak = peak};
  if (!run.violation_record && run.description.is_enforced && is_at_least_as_strict(live_policy, job_policy))
    return make_no_violation_result(run, peak);

  const auto maxima = run.samples | std::views::transform([&](const RecordedSample& recorded) {
                        return recorded.sample.usage.get_usage(live_policy.metric);
                      }) |
                      std::ranges::to<std::vector>();
  const int rank_difference = get_metric_rank(job_policy.metric) - get_metric_rank(live_policy.metric);
  const bool is_peak_within_soft_limit = std::max(peak, run.get_peak()) <= job_policy.soft;
  if (rank_difference <= 0 &&
      (is_peak_within_soft_limit || (!maxima.empty() && !evaluate_steps(run, job_policy, maxima))))
    return make_no_violation_result(run, peak);
  if (rank_difference >= 0)
    if (const auto violation = find_certain_violation(run, job_policy, maxima))
      return {.outcome = ReplayOutcome::hold, .violation = violation, .peak = peak};
  return {.outcome = ReplayOutcome::unknown, .peak = peak, .unknown_cause = "its usage history is too coarse"};
}

}  // namespace

std::string_view get_name(ReplayOutcome outcome) {
  constexpr std::array names{"hold", "pass", "unknown"};
  return names.at(std::to_underlying(outcome));
}

ReplayOutcome get_live_outcome(const Run& run) {
  return run.violation_record ? ReplayOutcome::hold : make_no_violation_result(run, {}).outcome;
}

ReplayResult replay_run(const Run& run, const JobPolicy& job_policy) {
  Bytes peak = run.progress.peak.usage.get_usage(job_policy.metric);
  bool has_stall_or_node_action = false;
  for (const RecordedSample& recorded : run.samples) {
    const JobSample& sample = recorded.sample;
    peak = std::max(peak, sample.usage.get_usage(job_policy.metric) + sample.spike);
    if (sample.has_swap_refaults || sample.has_file_refaults || sample.node_action != NodeAction::none)
      has_stall_or_node_action = true;
  }
  if (job_policy.enforce == Enforce::never) return {.outcome = ReplayOutcome::pass, .peak = peak};
  if (run.progress.samples_lost)
    return {.outcome = ReplayOutcome::unknown, .peak = peak, .unknown_cause = "samples are missing"};
  if (run.is_coarse) return replay_coarse_run(run, job_policy, peak);
  // Every violation needs usage over the soft limit, refaults or a node action. Most runs have none of them.
  if (peak <= job_policy.soft && !has_stall_or_node_action) return make_no_violation_result(run, peak);

  const EnforcementState state = evaluate_samples(run, job_policy, !has_stall_or_node_action);
  if (state.violation) return {.outcome = ReplayOutcome::hold, .violation = state.violation, .peak = peak};
  if (run.status == RunStatus::end_unobserved && state.phase == Phase::grace &&
      !is_equivalent(job_policy, run.get_job_policy()))
    return {.outcome = ReplayOutcome::unknown, .peak = peak, .unknown_cause = ended_early_cause};
  return make_no_violation_result(run, peak);
}

}  // namespace memwarden::views
