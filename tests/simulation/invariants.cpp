#include "simulation/invariants.hpp"

#include "base/file.hpp"
#include "memwarden/log.hpp"
#include "views/replay_evaluator.hpp"

namespace memwarden::simulation {
namespace {

// The longest command timeout and retry delay, and then the longest chain of hold routes.
constexpr Duration recovery_timeout = 200s;
constexpr Duration termination_timeout = 270s;

Bytes get_max_demand(const JobSpec& spec) { return std::ranges::max(spec.steps, {}, &WorkloadStep::usage).usage; }

JobPolicy resolve_policy_of(const Policy& policy, const FakeJob& job) {
  return resolve_job_policy(policy, {.request = job.spec.request});
}

}  // namespace

InvariantChecker::InvariantChecker(SimulatedNode& node) : node_(node), fault_end_(node.clock.get_time()) {
  node.condor.on_run_ended = [this](const FakeJob& job) { check_ended_run(job); };
  node.condor.on_double_hold = [this] { report_failure(4, "both hold routes of one job are armed"); };
  node.on_limits_restored = [this] { check_restored_limits(); };
  node.recorder.on_run_finished = [this](const record::Run& run) { check_recorded_run(run); };
  audit_node();
}

void InvariantChecker::add_fault(Time end, bool may_deny_grace) {
  fault_end_ = std::max(fault_end_, end);
  if (may_deny_grace) grace_fault_end_ = std::max(grace_fault_end_, end);
}

void InvariantChecker::report_failure(int invariant, std::string_view description) {
  failures_.push_back(std::format("invariant {}: {}", invariant, description));
  log::error("{}", failures_.back());
}

void InvariantChecker::audit_node() {
  node_.clock.call_after(1s, [this] { audit_node(); });
  const bool is_short =
      node_.get_daemon() != nullptr && node_.get_daemon()->get_manager().get_node_level() != NodeMemoryLevel::normal;
  const bool is_ready =
      node_.get_daemon() != nullptr && node_.get_daemon()->get_manager().get_source().get_status().can_enforce;
  if (!is_ready) {
    grace_fault_end_ = std::max(grace_fault_end_, node_.clock.get_time());
    if (node_.clock.get_time() - fault_end_ > recovery_timeout)
      report_failure(3, "the daemon is still not ready to enforce");
  }
  for (const int cluster : node_.condor.get_running_clusters()) {
    const FakeJob& job = node_.condor.get_job(cluster);
    if (job.cgroup->pid != 0) audit_job(job, histories_[cluster], is_short);
  }
}

void InvariantChecker::audit_job(const FakeJob& job, JobHistory& history, bool is_short) {
  const Time now = node_.clock.get_time();
  const FakeCgroup& cgroup = *job.cgroup;
  const JobState* state = node_.find_state(job);
  const auto report_job = [&](int invariant, std::string_view problem) {
    report_failure(invariant, std::format("{} {}", job.get_short_id(), problem));
  };
  history.was_overcommitted = history.was_overcommitted || (state != nullptr && state->is_overcommitted);
  history.saw_shortage = history.saw_shortage || is_short;

  const Duration healthy_time = now - std::max(fault_end_, job.start_time);
  const bool is_new_cgroup = cgroup.peak == Bytes{} || now - cgroup.creation_time < recovery_timeout;
  if (healthy_time > recovery_timeout && !is_new_cgroup) {
    if (state == nullptr) report_job(3, "is not monitored");
    if (state != nullptr && state->mode != EnforcementMode::enforced && state->mode != EnforcementMode::exempt) {
      report_job(3, std::format("is still not enforced: {}", get_unenforced_reason(*state)));
    }
  }

  const bool is_thawed_wrongly = job.is_suspended && !cgroup.limits.frozen;
  if (is_thawed_wrongly) report_job(5, "runs although HTCondor has suspended it");
  if (cgroup.limits.frozen && !job.is_suspended &&
      now - std::max({cgroup.freeze_time, fault_end_, job.continue_time}) > termination_timeout) {
    report_job(5, "has been frozen without a deadline");
  }

  const JobPolicy job_policy = resolve_policy_of(node_.get_policy(), job);
  const bool must_end = state != nullptr && state->mode == EnforcementMode::enforced && !job.is_suspended &&
                        cgroup.anon > (job_policy.enforce == Enforce::always ? job_policy.soft : job_policy.hard);
  history.over_limit_since = must_end ? std::optional{history.over_limit_since.value_or(now)} : std::nullopt;
  if (must_end &&
      now - std::max(history.over_limit_since.value_or(now), fault_end_) > job_policy.grace + termination_timeout) {
    report_job(5, "stays over its limit");
  }
  if (state != nullptr && state->enforcement.violation && !cgroup.limits.max.is_limited() &&
      node_.condor.get_settings().sets_memory_max) {
    report_job(5, "has a violation and no limit");
  }
}

// True if the job stayed under its hard limit, within half its grace, on a healthy node with room.
bool InvariantChecker::is_owed_grace(const FakeJob& job, const JobHistory& history) const {
  const JobPolicy job_policy = resolve_policy_of(node_.get_policy(), job);
  Duration time_over_soft{};
  for (const WorkloadStep& step : job.spec.steps) {
    if (step.usage > job_policy.soft)
      time_over_soft += step.duration + Duration{step.usage.count * 1000 / job.spec.bytes_per_second.count} + 1s;
  }
  return get_max_demand(job.spec) < job_policy.hard && time_over_soft < job_policy.grace / 2 && !history.saw_shortage &&
         job_policy.during_grace == DuringGrace::allow && !history.was_overcommitted &&
         job.start_time > std::max(grace_fault_end_ + 2s, last_policy_change_) && job.continue_time == Time{};
}

void InvariantChecker::check_ended_run(const FakeJob& job) {
  const JobHistory history = std::exchange(histories_[job.cluster], {});
  histories_.erase(job.cluster);
  const auto report_job = [&](int invariant, std::string_view problem) {
    report_failure(invariant, std::format("{} {}: {}", job.get_short_id(), problem, job.hold_reason));
  };
  const bool has_finished = job.status == JobStatus::completed && job.step_index == job.spec.steps.size();
  if (job.status == JobStatus::completed && !has_finished) report_job(4, "left the queue as completed after a signal");
  if (job.eviction_count > 1) report_job(1, "was evicted twice");
  if (has_finished && history.is_recorded_as_held) report_job(7, "finished, but is recorded as held");
  if (has_finished || (job.is_evicted && node_.condor.get_settings().memory > node_.kernel.get_total())) return;

  // HTCondor alone would not have spared a job that is over its request with no limit, or no daemon to raise it.
  const bool is_unenforced = node_.get_daemon() == nullptr || !node_.condor.get_settings().sets_memory_max;
  const HostFaults& faults = node_.host.faults;
  const bool cannot_write_limits =
      faults.error_percent > 0 || node_.clock.get_time() < faults.out_of_descriptors_until + 1s;
  if (job.exit_kind == ExitKind::node_oom_kill && cannot_write_limits) {
    ++unpreventable_oom_count_;
  } else if (job.exit_kind == ExitKind::node_oom_kill) {
    if (!is_unenforced || job.cgroup->peak <= job.spec.request)
      report_job(1, "was killed when the node or the parent cgroup ran out of memory");
  } else if (get_max_demand(job.spec) <= job.spec.request) {
    report_job(2, "stayed within its request, and did not finish");
  } else if (is_owed_grace(job, history)) {
    report_job(3, "was denied its grace");
  }
  if (job.hold_code != 0 && !job.hold_reason.contains("memory"))
    report_job(7, "has a hold reason that does not mention memory");
}

void InvariantChecker::check_restored_limits() {
  Bytes granted;
  Bytes committed;
  for (const int cluster : node_.condor.get_running_clusters()) {
    const FakeJob& job = node_.condor.get_job(cluster);
    const FakeCgroup& cgroup = *job.cgroup;
    if (cgroup.pid == 0 || !cgroup.limits.max.is_limited()) continue;
    if (cgroup.limits.high.is_limited() || cgroup.limits.frozen != job.is_suspended) {
      report_failure(5, std::format("{} is left throttled, frozen or thawed with no daemon", job.get_short_id()));
    }
    log::info("{} is left with {} of {}, for a {} request", job.get_short_id(), format_mib(cgroup.anon),
              format_mib(cgroup.limits.max), format_mib(job.spec.request));
    granted += cgroup.limits.max;
    // A limit below the current usage would kill the job.
    committed += cgroup.anon > job.spec.request ? cgroup.anon.scale_percent(102) + 9_MiB : job.spec.request;
  }
  Bytes capacity = node_.kernel.get_capacity();
  if (const auto parent = node_.kernel.find_cgroup(node_.condor.get_job_base()))
    capacity = std::min(capacity, parent->limits.max);
  if (granted > std::max(capacity, committed)) {
    report_failure(
        6, std::format("the limits left behind add up to {}, of {}", format_mib(granted), format_mib(capacity)));
  }
}

void InvariantChecker::check_recorded_run(const record::Run& run) {
  const JobIdentity& identity = run.description.job;
  if (const auto cluster = parse_integer_prefix<int>(identity.short_id); cluster && histories_.contains(*cluster)) {
    JobHistory& history = histories_[*cluster];
    history.is_recorded_as_held = run.get_enforcement_result() == record::EnforcementResult::held;
    if (run.violation_record && run.violation_record->violation.cause == ViolationType::node_short)
      history.saw_shortage = true;
  }
  if (!run.description.is_enforced || run.description.start.monotonic <= last_policy_change_) return;
  // Replay applies the request to the whole run, but without memory.max it was unknown until identification.
  const auto is_over_unknown_request = [&](const record::RecordedSample& recorded) {
    return !recorded.can_terminate && recorded.sample.usage.get_unreclaimable() > identity.request;
  };
  if (!node_.condor.get_settings().sets_memory_max && std::ranges::any_of(run.samples, is_over_unknown_request)) return;
  const views::ReplayResult replayed = views::replay_run(run, resolve_job_policy(node_.get_policy(), identity));
  if (replayed.outcome != views::get_live_outcome(run)) {
    report_failure(7, std::format("{} is a {} live and a {} in replay", identity.id,
                                  get_name(views::get_live_outcome(run)), get_name(replayed.outcome)));
  }
}

}  // namespace memwarden::simulation
