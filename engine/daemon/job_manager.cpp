#include "daemon/job_manager.hpp"

#include <algorithm>
#include <ranges>

#include "memwarden/log.hpp"

namespace memwarden {
namespace {

template <typename... Handlers>
struct Overloaded : Handlers... {  // NOLINT(misc-multiple-inheritance): an overload set for std::visit
  using Handlers::operator()...;
};

std::string format_override(const PolicyOverride& policy_override) {
  if (policy_override == PolicyOverride{}) return "override cleared";
  std::string text = "override:";
  if (policy_override.soft) text += " soft " + format_exact(*policy_override.soft);
  if (policy_override.grace) text += " grace " + format_duration(*policy_override.grace);
  if (policy_override.hard) text += " hard " + format_exact(*policy_override.hard);
  return text;
}

}  // namespace

JobManager::JobManager(Host& host, Policy policy, Options options)
    : host_(host),
      policy_(std::move(policy)),
      options_(std::move(options)),
      node_sampler_(host),
      queue_trigger_(host.add_deferred([this] { process_queued_events(); })),
      retry_timer_(host.add_timer([this] {
        for (SourceEvent& event : std::exchange(retried_events_, {})) enqueue_event(std::move(event));
      })),
      scheduler_(host, [this](JobKey key) { sample_job(jobs_.at(key), SampleTrigger::timer); }),
      source_(make_job_source(host, policy_, options_.is_dry_run,
                              [this](SourceEvent event) { enqueue_event(std::move(event)); })),
      inspection_queue_(host.make_task_queue(1)) {
  ExecutorContext context{.host = host,
                          .source = *source_,
                          .counters = counters_,
                          .post_event =
                              [this](JobKey key, RunKey run, JobEvent event) {
                                enqueue_event(PostedEvent{.key = key, .run = run, .event = std::move(event)});
                              },
                          .on_payload_killed = std::bind_front(&JobManager::report_payload_kill, this)};
  executor_ = options_.is_dry_run ? make_dry_run_executor(std::move(context))
                                  : make_live_executor(std::move(context), options_.saves_state);
}

JobManager::~JobManager() = default;

void JobManager::set_policy(Policy policy) {
  policy_ = std::move(policy);
  source_->apply_policy(policy_);
  for (Job& job : jobs_ | std::views::values) dispatch_event(job, event::PolicyReloaded{});
}

void JobManager::set_overcommitted(JobKey key, bool is_overcommitted) {
  Job& job = jobs_.at(key);
  counters_.overcommitted_starts += is_overcommitted ? 1 : 0;
  record_event(job.get_state(), is_overcommitted ? "placed on overcommitted memory" : "promoted to guaranteed memory");
  dispatch_event(job, event::GuaranteeChanged{.is_overcommitted = is_overcommitted});
}

std::expected<std::string, std::string> JobManager::override_job(std::string_view job_id,
                                                                 const PolicyOverride& changes) {
  std::string message;
  for (Job& job : jobs_ | std::views::values) {
    const JobState& state = job.get_state();
    if (!state.start || job_id.empty() || (state.identity.id != job_id && state.identity.short_id != job_id)) continue;
    if (is_terminating(state.enforcement.phase))
      return std::unexpected{std::format("{} is already being terminated", job_id)};
    const PolicyOverride& previous = changes == PolicyOverride{} ? changes : state.policy_override;
    const PolicyOverride merged{.grace = changes.grace ? changes.grace : previous.grace,
                                .soft = changes.soft ? changes.soft : previous.soft,
                                .hard = changes.hard ? changes.hard : previous.hard};
    record_event(state, format_override(merged));
    dispatch_event(job, event::OverrideChanged{.policy_override = merged});
    message = std::format("{}: {}; its soft limit is {}, its grace {} and its hard limit {}", format_job_name(state),
                          format_override(merged), format_mib(state.job_policy.soft),
                          format_duration(state.job_policy.grace), format_mib(state.job_policy.hard));
    log::info("{}", message);
  }
  if (message.empty()) return std::unexpected{std::format("no running job has the id \"{}\"", job_id)};
  return message;
}

void JobManager::save_all_jobs() {
  for (Job& job : jobs_ | std::views::values) save_job(job);
}

void JobManager::save_job(Job& job) {
  if (!job.get_state().start && !job.resources.has_changed_limits) return;
  executor_->execute_action(JobAction::save_state, {}, job.get_state(), job.resources);
}

Job* JobManager::find_job(JobKey key) {
  const auto found = jobs_.find(key);
  return found == jobs_.end() ? nullptr : &found->second;
}

void JobManager::enqueue_event(std::variant<SourceEvent, PostedEvent> event) {
  queued_events_.push_back(std::move(event));
  queue_trigger_->set_enabled(true);
}

void JobManager::process_queued_events() {
  while (!queued_events_.empty()) {
    // So that an exception does not strand the remaining events.
    queue_trigger_->set_enabled(true);
    const auto event = std::move(queued_events_.front());
    queued_events_.pop_front();
    if (const auto* posted = std::get_if<PostedEvent>(&event)) {
      Job* job = find_job(posted->key);
      if (job != nullptr && job->get_state().run == posted->run) dispatch_event(*job, posted->event);
    } else {
      handle_source_event(std::get<SourceEvent>(event));
    }
  }
  queue_trigger_->set_enabled(false);
}

void JobManager::handle_source_event(const SourceEvent& source_event) {
  // An event may have been queued before its job finished.
  const auto with_running_job = [this](JobKey key, auto handle) {
    if (Job* job = find_job(key); job != nullptr && job->get_state().start) handle(*job);
  };
  std::visit(Overloaded{[&](const source_event::JobAdded& added) { add_job(added); },
                        [&](const source_event::CgroupAttached& attached) { attach_cgroup(attached); },
                        [&](const source_event::JobRemoved& removed) { remove_job(removed.key); },
                        [&](const source_event::StarterFound& found) {
                          with_running_job(found.key, [&](Job& job) { carry_over_checkpoint(job, found.starter); });
                        },
                        [&](const source_event::JobIdentified& identified) {
                          with_running_job(identified.key, [&](Job& job) {
                            dispatch_event(job, event::Identified{.identity = identified.identity,
                                                                  .is_enforceable = identified.is_enforceable ||
                                                                                    options_.is_dry_run});
                            on_jobs_changed_();
                          });
                        },
                        [&](const source_event::IdentificationTimedOut& timed_out) {
                          with_running_job(timed_out.key,
                                           [&](Job& job) { dispatch_event(job, event::IdentificationTimedOut{}); });
                        },
                        [&](const source_event::HoldAccepted& accepted) {
                          with_running_job(accepted.key, [&](Job& job) {
                            dispatch_event(job, event::HoldAccepted{.node_level = node_level_});
                          });
                        },
                        [&](const source_event::OomKillRequested& requested) {
                          with_running_job(requested.key, [&](Job& job) {
                            counters_.hold_timeouts += requested.is_after_timeout ? 1 : 0;
                            record_event(job.get_state(), "OOM-killed, so that its starter holds it with code 34");
                            dispatch_event(job, event::OomKillRequested{});
                          });
                        },
                        [&](const source_event::StateChanged& changed) {
                          with_running_job(changed.key, [&](Job& job) { save_job(job); });
                        }},
             source_event);
}

JobUpdate JobManager::dispatch_event(Job& job, const JobEvent& event) {
  JobUpdate update = job.apply_event(policy_, event, host_.get_time());
  const JobState& state = job.get_state();
  if (update.evaluated && state.start) source_->publish_usage(job.resources.get_key(), state, update.evaluated->sample);
  for (const JobAction action : update.actions) {
    if (action == JobAction::describe_run) {
      describe_run(state);
    } else if (action == JobAction::finish_run) {
      finish_run(job, update.exit_cause);
    } else if (action == JobAction::sample) {
      sample_job(job, SampleTrigger::change);
    } else {
      executor_->execute_action(action, update, state, job.resources);
    }
  }
  if (update.evaluated && state.start && options_.recorder != nullptr) {
    const auto& [sample, must_record, can_terminate] = *update.evaluated;
    options_.recorder->add_sample(state.run, sample, state.enforcement, must_record, can_terminate);
  }
  return update;
}

void JobManager::describe_run(const JobState& state) {
  const bool lacks_swap = state.job_policy.swap > Bytes{} && node_sampler_.get_last_sample().swap_total == Bytes{};
  if (lacks_swap && !std::exchange(has_warned_of_swap_, true)) {
    log::warning("the policy allows swap, but this node has no swap, so all of a job's memory counts");
  }
  if (options_.recorder == nullptr || !state.start) return;
  options_.recorder->describe_run(state.run,
                                  {.start = *state.start,
                                   .job = state.identity,
                                   .job_policy = state.job_policy,
                                   .is_enforced = !options_.is_dry_run && state.job_policy.enforce != Enforce::never,
                                   .is_overcommitted = state.is_overcommitted});
}

void JobManager::finish_run(Job& job, ExitCause exit_cause) {
  const JobState& state = job.get_state();
  const EnforcementState& enforcement = state.enforcement;
  const JobPolicy& job_policy = state.job_policy;
  const std::string name = format_job_name(state);
  if (exit_cause == ExitCause::oom_killed) {
    log::warning("the kernel's OOM killer killed {}", name);
    ++counters_.oom_killed;
    const Bytes original_max = job.resources.get_main().writer->get_original_limits().max;
    if (options_.is_dry_run && job_policy.enforce != Enforce::never && original_max < job_policy.hard) {
      log::warning(
          "would have given grace to {}: it was killed at its original limit of {}, and could have used up to {} for "
          "{}",
          name, format_mib(original_max), format_mib(job_policy.hard), format_duration(job_policy.grace));
      ++counters_.denied_grace;
    }
  }
  const bool is_lower_bound =
      is_peak_lower_bound(enforcement.peak, job_policy.metric, enforcement.violation, exit_cause);
  log::info("{} has exited; its peak was {}{}", name, is_lower_bound ? "at least " : "", format_mib(get_peak(state)));
  ++counters_.finished;
  if (options_.recorder != nullptr) options_.recorder->finish_run(state.run, host_.get_time(), exit_cause);
  options_.on_job_finished(state, exit_cause);

  // A job that checkpoints itself empties its cgroup at each restart, and is then found again under the same starter.
  constexpr std::size_t max_checkpointed_runs = 256;
  if (job.resources.starter && exit_cause == ExitCause::exited) {
    checkpointed_runs_.push_back({.starter = *job.resources.starter,
                                  .carry_over = {.peak = enforcement.peak, .grace = enforcement.grace.get_level()}});
    if (checkpointed_runs_.size() > max_checkpointed_runs) checkpointed_runs_.pop_front();
  }
}

void JobManager::record_event(const JobState& state, std::string text) const {
  if (options_.recorder != nullptr) options_.recorder->add_event(state.run, host_.get_time(), std::move(text));
}

void JobManager::report_payload_kill(JobKey key, RunKey run, const Payload& payload) {
  Job* job = find_job(key);
  if (job == nullptr || job->get_state().run != run) return;
  const std::string description =
      std::format("{} at a peak of {}", payload.path.substr(0, 200), format_mib(payload.peak));
  log::warning("killed a payload of {}: {}", format_job_name(job->get_state()), description);
  ++counters_.payloads_killed;
  record_event(job->get_state(), "killed the payload " + description);
  source_->publish_payload_kill(key, description);
  job->resources.last_payload_kill = description;
}

}  // namespace memwarden
