// The phase transitions that a sample causes.
#include <algorithm>

#include "decide/evaluation.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

constexpr Duration min_warning_interval = 1s;
constexpr Duration recent_peak_window = 3s;
constexpr Duration kill_timeout = 10s;

Duration get_vacate_timeout(NodeMemoryLevel node_level, bool uses_holds) {
  if (node_level == NodeMemoryLevel::critical) return 0s;
  if (node_level == NodeMemoryLevel::below_reserve) return 5s;
  return uses_holds ? 30s : 10s;
}

// The kernel's counters are no snapshot, so a job's own limits count only when two consecutive samples agree.
std::optional<ViolationType> find_violation(const DecisionInput& input, const EnforcementState& state) {
  const JobPolicy& job_policy = input.job_policy;
  const ThresholdFlags& previous = input.previous.flags;
  const ThresholdFlags& current = state.flags;
  if (previous.over_hard && current.over_hard) return ViolationType::hard_limit;
  if (previous.over_soft && current.over_soft && job_policy.enforce == Enforce::always && !current.is_suspended &&
      state.grace.get_level() >= job_policy.grace) {
    return ViolationType::grace_expired;
  }
  if (previous.thrashing && current.thrashing && state.thrash.get_level() >= job_policy.pressure_for) {
    return ViolationType::thrashing;
  }
  if (input.sample.node_action == NodeAction::terminate &&
      get_usage_over_request(job_policy, state, input.sample.swap_free) > Bytes{}) {
    return ViolationType::node_short;
  }
  if (input.sample.node_action == NodeAction::evict) return ViolationType::evicted;
  return std::nullopt;
}

Transition begin_termination(const DecisionInput& input, EnforcementState& state, ViolationType cause) {
  const Time now = input.sample.time;
  const bool is_by_metric = cause == ViolationType::grace_expired || cause == ViolationType::hard_limit;
  const bool is_rising = input.previous.throttled || now - state.last_peak_time < recent_peak_window;
  state.violation = Violation{.cause = cause,
                              .time = now,
                              .usage = is_by_metric ? state.peak.usage : state.unreclaimable_peak,
                              .is_lower_bound = is_rising || is_peak_uncertain(state.peak, input.job_policy.metric),
                              .duration = (cause == ViolationType::thrashing ? state.thrash : state.grace).get_level(),
                              .growth_per_minute = get_growth_per_minute(input.job_policy, state)};
  if (input.context.uses_holds) {
    state.phase = Phase::awaiting_hold;
    return Transition::request_hold;
  }
  begin_vacating(state, input.sample.node_level, false, now);
  return Transition::terminate;
}

Transition evaluate_limits(const DecisionInput& input, Decision& decision) {
  EnforcementState& state = decision.state;
  state.phase = state.flags.over_soft ? Phase::grace : Phase::normal;
  if (input.job_policy.enforce == Enforce::never) return Transition::none;
  if (const auto cause = find_violation(input, state)) {
    if (input.context.can_terminate) return begin_termination(input, state, *cause);
    decision.has_deferred_violation = true;
  }

  const bool has_entered_grace = state.phase == Phase::grace && input.previous.phase == Phase::normal;
  if (has_entered_grace && input.sample.time - state.last_warning_time >= min_warning_interval) {
    state.last_warning_time = input.sample.time;
    return Transition::start_grace;
  }
  const bool had_used_grace = input.previous.phase == Phase::grace || input.previous.grace != LeakyBucket{};
  const bool is_reset = had_used_grace && state.phase == Phase::normal && state.grace == LeakyBucket{};
  return is_reset ? Transition::reset_grace : Transition::none;
}

// The job source owns the deadlines of awaiting_hold and oom_killing.
Transition continue_termination(const DecisionInput& input, EnforcementState& state) {
  const Time now = input.sample.time;
  if (state.phase == Phase::vacating) {
    state.deadline =
        std::min(state.deadline, now + get_vacate_timeout(input.sample.node_level, input.context.uses_holds));
    if (now < state.deadline) return Transition::none;
    state.phase = Phase::killed;
    state.deadline = now + kill_timeout;
    return Transition::kill;
  }
  if (state.phase != Phase::killed) return Transition::none;
  // The kill is repeated, since its write may have failed.
  if (now < state.deadline) return Transition::kill;
  state.phase = Phase::unkillable;
  return Transition::report_unkillable;
}

}  // namespace

void begin_vacating(EnforcementState& state, NodeMemoryLevel node_level, bool uses_holds, Time now) {
  // After an OOM kill that failed, the job has no memory to write a checkpoint with.
  state.deadline = state.phase == Phase::oom_killing ? now : now + get_vacate_timeout(node_level, uses_holds);
  state.phase = Phase::vacating;
  // memory.high throttling would delay a signal handler, and even the job's exit.
  const Bytes resident = state.usage.get_unreclaimable() + state.usage.swap_cached;
  state.memory_high = std::max(state.memory_high, resident.scale_percent(105) + 16_MiB);
}

Decision evaluate_sample(const JobPolicy& job_policy, const EnforcementState& state, const JobSample& sample,
                         const DecisionContext& context) {
  const DecisionInput input{.job_policy = job_policy, .previous = state, .sample = sample, .context = context};
  Decision decision{.state = state};
  EnforcementState& next = decision.state;
  update_thresholds(input, next);
  decision.transition =
      is_terminating(state.phase) ? continue_termination(input, next) : evaluate_limits(input, decision);
  if (job_policy.enforce != Enforce::never || is_terminating(next.phase)) {
    decision.target_limits = compute_target_limits(input, next);
  } else {
    next.throttled = next.is_frozen = false;
  }
  compute_sample_interval(input, decision);
  decision.must_record = next.flags != state.flags || next.flags.is_swap_out_pending || sample.after_restart ||
                         next.throttled != state.throttled || next.violation != state.violation;
  return decision;
}

std::string_view get_name(Phase phase) {
  if (is_terminating(phase)) return "ending";
  return phase == Phase::grace ? "grace" : "within";
}

}  // namespace memwarden
