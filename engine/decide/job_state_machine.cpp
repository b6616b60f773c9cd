// update_job: one handler for each event.
#include <algorithm>

#include "decide/enforcement_mode.hpp"
#include "decide/evaluation.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

// Downtime is charged as grace up to 5 s, so a crash loses none if it is saved more often than that.
constexpr Duration grace_save_delay = 2s;
// The saved counters let the next daemon recover a later peak.
constexpr Duration peak_save_delay = 30s;
// A job that is still over its limit after this many payload kills is held.
constexpr std::uint8_t max_consecutive_payload_kills = 3;
constexpr Duration payload_exit_timeout = 1s;

class EventHandler {
 public:
  EventHandler(const Policy& policy, JobUpdate& update, Time now)
      : policy_(policy), update_(update), state_(update.state), enforcement_(state_.enforcement), now_(now) {}

  void operator()(const event::Added& added) {
    state_ = {.identity = added.identity,
              .needs_identification = added.needs_identification,
              .uses_holds = added.uses_holds,
              .is_new_cgroup = added.is_new_cgroup};
    if (!added.needs_identification) {
      begin_enforcing(state_, added.is_new_cgroup);
    } else if (added.is_enforceable && added.is_new_cgroup) {
      state_.mode = EnforcementMode::unidentified;
    }
    refresh_job_policy(policy_, state_);
  }

  void operator()(const event::DaemonRestarted& restarted) {
    state_.needs_identification = restarted.needs_identification;
    state_.uses_holds = restarted.uses_holds;
    state_.after_restart = true;
    state_.is_new_cgroup = !state_.start;
    state_.is_grace_announced = enforcement_.grace != LeakyBucket{};
    refresh_job_policy(policy_, state_);
    if (state_.start) add_action(JobAction::describe_run);
    if (!is_terminating(enforcement_.phase) || !state_.uses_holds) return;
    // A job that is killed before its hold is accepted leaves the queue as completed.
    if (!state_.is_hold_accepted && enforcement_.phase != Phase::oom_killing) enforcement_.phase = Phase::awaiting_hold;
    add_action(JobAction::request_hold);
  }

  void operator()(const event::Started& started) {
    state_.run = started.run;
    state_.start = started.start;
    request_save(peak_save_delay);
    add_action(JobAction::describe_run);
    add_action(JobAction::sample);
  }

  void operator()(const event::Identified& identified) {
    if (apply_identity(state_, identified)) apply_policy_change();
  }

  void operator()(const event::IdentificationTimedOut& /*event*/) {
    if (state_.mode == EnforcementMode::unidentified) {
      state_.mode = EnforcementMode::identification_timed_out;
      apply_policy_change();
    }
  }

  void operator()(const event::Sampled& sampled) {
    if (std::exchange(state_.needs_exemption_check, false) && is_exempt(state_.job_policy, sampled)) {
      state_.mode = EnforcementMode::exempt;
      refresh_job_policy(policy_, state_);
      add_action(JobAction::describe_run);
      add_action(JobAction::report_exemption);
      request_save(0s);
    }
    if (state_.mode == EnforcementMode::unidentified && sampled.sample.node_action == NodeAction::terminate) {
      state_.mode = EnforcementMode::identification_timed_out;
      state_.must_release_grant = true;
      refresh_job_policy(policy_, state_);
    }
    JobSample sample = sampled.sample;
    sample.after_restart = std::exchange(state_.after_restart, false);
    sample.carried_grace = std::exchange(state_.carried_grace, {});
    sample.is_suspended = state_.is_suspended;
    const bool may_terminate = state_.mode == EnforcementMode::enforced && state_.start && !sampled.is_final;
    const DecisionContext context{.can_terminate = may_terminate && !prefers_payload_kill(sample),
                                  .node_headroom = sampled.node_headroom,
                                  .original_memory_max = sampled.original_memory_max,
                                  .uses_holds = state_.uses_holds,
                                  .is_new_cgroup = state_.is_new_cgroup,
                                  .is_overcommitted = state_.is_overcommitted,
                                  .max_sample_interval = sampled.max_sample_interval};
    const Decision decision = evaluate_sample(state_.job_policy, enforcement_, sample, context);
    update_.evaluated = {.sample = sample, .must_record = decision.must_record, .can_terminate = context.can_terminate};
    update_.sample_interval = decision.sample_interval;
    update_.event_backoff = decision.event_backoff;
    const bool was_frozen = std::exchange(enforcement_, decision.state).is_frozen;
    if (sampled.is_final) return;

    // The next daemon must find a violation or a freeze in the saved state before it can find it in the cgroup.
    const bool has_new_violation = enforcement_.violation && enforcement_.violation->time == sample.time;
    if (has_new_violation || (enforcement_.is_frozen && !was_frozen)) add_save();
    update_.target_limits = decision.target_limits.value_or(TargetLimits{});
    add_action(decision.target_limits ? JobAction::set_limits : JobAction::restore_limits);
    apply_transition(decision.transition);
    if (may_terminate) update_payload_kill(decision);

    if (was_frozen && !enforcement_.is_frozen) request_save(0s);
    if (enforcement_.grace != LeakyBucket{}) request_save(grace_save_delay);
    if (enforcement_.last_peak_time == sample.time) request_save(peak_save_delay);
    if (state_.save_time && now_ >= *state_.save_time) add_save();
  }

  void operator()(const event::OriginalLimitsChanged& changed) {
    state_.is_suspended = changed.is_frozen;
    const bool request_is_memory_max = state_.identity.slot.empty();
    if (request_is_memory_max && state_.identity.request != changed.memory_max && !is_terminating(enforcement_.phase)) {
      state_.identity.request = changed.memory_max;
      enforcement_.memory_high = {};
      refresh_job_policy(policy_, state_);
      if (state_.start) add_action(JobAction::describe_run);
    }
  }

  void operator()(const event::PolicyReloaded& /*event*/) {
    if (!is_terminating(enforcement_.phase)) apply_policy_change();
  }

  void operator()(const event::OverrideChanged& changed) {
    if (is_terminating(enforcement_.phase)) return;
    state_.policy_override = changed.policy_override;
    apply_policy_change();
  }

  void operator()(const event::CheckpointRestarted& restarted) {
    const Metric metric = state_.job_policy.metric;
    if (restarted.peak.usage.get_usage(metric) > get_peak(state_)) enforcement_.peak = restarted.peak;
    state_.carried_grace = restarted.grace;
    add_action(JobAction::sample);
  }

  void operator()(const event::GuaranteeChanged& changed) {
    state_.is_overcommitted = changed.is_overcommitted;
    add_action(JobAction::describe_run);
    add_save();
    add_action(JobAction::sample);
  }

  void operator()(const event::HoldAccepted& accepted) {
    if (enforcement_.phase != Phase::awaiting_hold && enforcement_.phase != Phase::oom_killing) return;
    state_.is_hold_accepted = true;
    begin_vacating(enforcement_, accepted.node_level, true, now_);
    add_save();
    add_action(JobAction::report_hold_accepted);
    add_action(JobAction::sample);
  }

  void operator()(const event::OomKillRequested& /*event*/) {
    if (enforcement_.phase != Phase::awaiting_hold) return;
    enforcement_.phase = Phase::oom_killing;
    add_save();
    add_action(JobAction::sample);
  }

  void operator()(const event::PayloadKillFinished& finished) {
    PayloadKillState& kill = state_.payload_kill;
    kill.is_pending = false;
    kill.count = finished.was_killed ? kill.count + 1 : max_consecutive_payload_kills;
    kill.next_kill_time = finished.was_killed ? now_ + payload_exit_timeout : now_;
    add_action(JobAction::sample);
  }

  void operator()(const event::TerminationSkipped& /*event*/) {
    enforcement_.phase = Phase::grace;
    state_.mode = EnforcementMode::exempt;
    state_.job_policy.enforce = Enforce::never;
  }

  void operator()(const event::Exited& exited) {
    const Phase phase = enforcement_.phase;
    // A frozen job exits only on a signal. With the daemon down, it was thawed and may have finished by itself.
    const bool was_signalled = exited.was_frozen && (!state_.after_restart || phase == Phase::oom_killing);
    const bool was_terminated = is_terminating(phase) && (state_.is_hold_accepted || !state_.uses_holds ||
                                                          was_signalled || exited.was_oom_killed);
    if (was_terminated) {
      update_.exit_cause = ExitCause::terminated;
    } else if (exited.was_oom_killed) {
      update_.exit_cause = ExitCause::oom_killed;
    }
    add_action(JobAction::finish_run);
    if (!is_terminating(phase)) return;
    // A container outlives the client that started it.
    add_action(JobAction::kill);
    add_action(JobAction::withdraw_hold);
  }

 private:
  void add_action(JobAction action) { update_.actions.add(action); }

  void add_save() {
    state_.save_time.reset();
    add_action(JobAction::save_state);
  }

  void request_save(Duration delay) {
    state_.save_time = std::min(state_.save_time.value_or(Time::max()), now_ + delay);
  }

  void apply_policy_change() {
    refresh_job_policy(policy_, state_);
    if (state_.start) {
      add_action(JobAction::describe_run);
      add_save();
    }
    add_action(JobAction::sample);
  }

  void apply_transition(Transition transition) {
    switch (transition) {
      case Transition::none:
        break;
      case Transition::start_grace:
        if (state_.mode != EnforcementMode::enforced) break;
        if (state_.job_policy.warn_signal) add_action(JobAction::send_warning);
        if (!std::exchange(state_.is_grace_announced, true)) add_action(JobAction::report_grace_started);
        request_save(0s);
        break;
      case Transition::reset_grace:
        if (std::exchange(state_.is_grace_announced, false)) add_action(JobAction::report_grace_reset);
        break;
      case Transition::request_hold:
        add_action(JobAction::request_hold);
        break;
      case Transition::terminate:
        add_action(JobAction::send_sigterm);
        break;
      case Transition::kill:
        add_action(JobAction::kill);
        request_save(0s);
        break;
      case Transition::report_unkillable:
        add_action(JobAction::report_unkillable);
        request_save(0s);
        break;
    }
  }

  [[nodiscard]] bool prefers_payload_kill(const JobSample& sample) const {
    const PayloadKillState& kill = state_.payload_kill;
    return state_.job_policy.victim == Victim::payload && sample.node_action != NodeAction::evict &&
           (kill.count < max_consecutive_payload_kills || now_ < kill.next_kill_time);
  }

  void update_payload_kill(const Decision& decision) {
    PayloadKillState& kill = state_.payload_kill;
    if (kill.is_pending || now_ < kill.next_kill_time) return;
    if (decision.has_deferred_violation) {
      kill.is_pending = true;
      add_action(JobAction::kill_payload);
    } else if (!enforcement_.flags.over_soft && !is_above_request(state_)) {
      kill.count = 0;
    }
  }

  const Policy& policy_;
  JobUpdate& update_;
  JobState& state_;
  EnforcementState& enforcement_;
  Time now_;
};

}  // namespace

JobUpdate update_job(const Policy& policy, JobState state, const JobEvent& event, Time now) {
  JobUpdate update{.state = std::move(state)};
  std::visit(EventHandler{policy, update, now}, event);
  return update;
}

JobState reset_job(const Policy& policy, const JobState& exited) {
  const bool was_enforceable = exited.mode != EnforcementMode::pending && exited.mode != EnforcementMode::observed;
  JobState state{.identity = {.id = exited.identity.id, .request = exited.identity.request},
                 .needs_identification = exited.needs_identification,
                 .uses_holds = exited.uses_holds};
  state.mode = was_enforceable ? EnforcementMode::unidentified : EnforcementMode::pending;
  if (!state.needs_identification) state.mode = EnforcementMode::enforced;
  refresh_job_policy(policy, state);
  return state;
}

Bytes get_peak(const JobState& state) { return state.enforcement.peak.usage.get_usage(state.job_policy.metric); }

bool is_above_request(const JobState& state) {
  const Bytes request = state.job_policy.request;
  return state.enforcement.memory_high > request || state.enforcement.usage.get_unreclaimable() > request;
}

bool is_peak_lower_bound(const Peak& peak, Metric metric, const std::optional<Violation>& violation,
                         ExitCause exit_cause) {
  const bool was_cut_short = exit_cause == ExitCause::terminated && violation && violation->is_lower_bound;
  return was_cut_short || exit_cause == ExitCause::oom_killed || is_peak_uncertain(peak, metric);
}

}  // namespace memwarden
