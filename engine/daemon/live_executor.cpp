#include <csignal>
#include <ranges>

#include "daemon/action_executor.hpp"
#include "daemon/job_processes.hpp"
#include "daemon/state_store.hpp"
#include "decide/cgroup_limits.hpp"
#include "decide/limit_restore.hpp"
#include "memwarden/log.hpp"

namespace memwarden {
namespace {

// More processes than this are signalled off the event loop.
constexpr std::size_t max_inline_signals = 16;

class LiveExecutor final : public ActionExecutor {
 public:
  LiveExecutor(ExecutorContext context, bool saves_state)
      : context_(std::move(context)),
        host_(context_.host),
        saves_state_(saves_state),
        reclaim_queue_(host_.make_task_queue(3)),
        task_queue_(host_.make_task_queue(2)) {}

  void execute_action(JobAction action, const JobUpdate& update, const JobState& state,
                      JobResources& resources) override {
    switch (action) {
      case JobAction::save_state:
        save_state(state, resources);
        break;
      case JobAction::set_limits:
        set_limits(state, resources, update.target_limits);
        break;
      case JobAction::restore_limits:
        restore_limits(state, resources);
        break;
      case JobAction::send_warning:
        send_warning(state, resources);
        break;
      case JobAction::send_sigterm:
        send_sigterm(resources);
        report_violation(state, "ending");
        break;
      case JobAction::kill:
        for (const JobCgroup& part : resources.cgroups) part.cgroup->kill();
        break;
      case JobAction::kill_payload:
        kill_payload(state, resources);
        break;
      case JobAction::request_hold:
        context_.source.request_hold(resources.get_key(), state);
        if (!state.after_restart) report_violation(state, is_eviction(state) ? "evicting" : "holding");
        break;
      case JobAction::withdraw_hold:
        context_.source.withdraw_hold(resources.get_key());
        break;
      default:
        report_action(action, state, resources);
    }
  }

  void release_job(const JobState& /*state*/, JobResources& resources) override {
    if (resources.has_changed_limits) {
      for (const JobCgroup& part : resources.cgroups) {
        Limits limits = part.writer->get_original_limits();
        // What is left in the cgroup, such as tmpfs files, can no longer be reclaimed or killed.
        if (part.sampler.get_usage().get_unreclaimable() > limits.max)
          limits.max = part.writer->get_current_limits().max;
        part.writer->set_target_limits(limits, *reclaim_queue_);
      }
    }
    if (saves_state_) StateStore{host_}.remove_job(resources.get_key());
  }

 private:
  static bool is_eviction(const JobState& state) {
    return state.enforcement.violation.value_or(Violation{}).cause == ViolationType::evicted;
  }

  bool save_state(const JobState& state, JobResources& resources) {
    if (!saves_state_) return true;
    const auto result = StateStore{host_}.save_job(
        make_saved_job(state, resources, context_.source.get_state(resources.get_key(), state)));
    if (!std::exchange(is_save_failing_, !result) && !result) {
      log::error("cannot save state, so new jobs keep their original limits until that succeeds: {}",
                 format_error(result.error()));
    }
    resources.needs_save = !result;
    return result.has_value();
  }

  void set_limits(const JobState& state, JobResources& resources, const TargetLimits& target) {
    // The original limits are saved before the first write, so that a crash cannot lose them.
    if (!std::exchange(resources.has_changed_limits, true)) resources.has_changed_limits = save_state(state, resources);
    if (!resources.has_changed_limits) return;
    if (resources.is_systemd_unit) clear_unit_memory_max(state, resources);
    for (const JobCgroup& part : resources.cgroups) {
      part.writer->set_target_limits(
          compute_cgroup_limits(state, target, part.role, part.sampler.get_usage(), part.writer->get_original_limits()),
          *reclaim_queue_);
    }
  }

  // A job that is above its original memory.max keeps the current one until it is below. One that was
  // stopped while it awaited identification gets no more room.
  void restore_limits(const JobState& state, const JobResources& resources) {
    if (!resources.has_changed_limits) return;
    for (const JobCgroup& part : resources.cgroups) {
      const RestoreCandidate candidate{.original = part.writer->get_original_limits(),
                                       .usage = part.sampler.get_usage()};
      Limits limits = compute_restored_limits({&candidate, 1}, {}).front();
      const Bytes current_max = part.writer->get_current_limits().max;
      if (limits.max != candidate.original.max) {
        limits.max =
            state.mode == EnforcementMode::identification_timed_out ? std::min(limits.max, current_max) : current_max;
      }
      part.writer->set_target_limits(state.must_release_grant ? candidate.original : limits, *reclaim_queue_);
    }
  }

  // A daemon-reload would restore Docker's limit, and so kill a job that is above it. This waits until the job nears
  // that limit, since the runtime sets the property once more just before the job starts.
  void clear_unit_memory_max(const JobState& state, JobResources& resources) {
    const JobCgroup& main = resources.get_main();
    const bool is_near = state.enforcement.usage.get_usage(Metric::unreclaimable) >
                         main.writer->get_original_limits().max.scale_percent(80);
    if (!is_near || std::exchange(resources.is_unit_limit_cleared, true)) return;
    task_queue_->post([&host = host_, unit = std::string{get_base_name(main.cgroup->get_path())}](
                          const std::stop_token&) { return host.set_unit_memory_max(unit, Bytes::unlimited()); },
                      [cgroup = main.cgroup](const std::expected<void, std::string>& result) {
                        if (!result && cgroup->read_current())
                          log::warning("{}: {}", cgroup->get_path(), result.error());
                      });
  }

  void send_sigterm(const JobResources& resources) {
    for (const JobCgroup& part : resources.cgroups) {
      auto pids = part.cgroup->list_processes();
      const bool is_inline = pids.size() <= max_inline_signals;
      auto signal_all = [cgroup = part.cgroup, pids = std::move(pids)](const std::stop_token&) {
        for (const pid_t pid : pids) cgroup->send_signal(pid, SIGTERM);
        return true;
      };
      is_inline ? void(signal_all({})) : task_queue_->post(std::move(signal_all), [](bool) {});
    }
  }

  void send_warning(const JobState& state, const JobResources& resources) {
    const int signal = state.job_policy.warn_signal.value_or(0);
    auto cgroups = resources.cgroups |
                   std::views::filter([](const JobCgroup& part) { return part.role != CgroupRole::ssh_session; }) |
                   std::views::transform(&JobCgroup::cgroup) | std::ranges::to<std::vector>();
    task_queue_->post(
        [&host = host_, cgroups = std::move(cgroups), signal, is_requested = state.identity.warn_signal.has_value()](
            const std::stop_token&) { return send_warning_signal(host, cgroups, signal, is_requested); },
        [name = format_job_name(state), signal,
         is_first = state.enforcement.grace.get_level() < Duration{1000}](bool was_sent) {
          if (!is_first) return;
          was_sent ? log::info("sent {} to {}", format_signal(signal), name)
                   : log::info("not sending {} to {}: no process is known to survive it", format_signal(signal), name);
        });
  }

  void kill_payload(const JobState& state, const JobResources& resources) {
    reclaim_queue_->post([&host = host_, cgroup = resources.get_main().cgroup, baselines = resources.payloads](
                             const std::stop_token&) { return kill_one_payload(host, *cgroup, baselines); },
                         [this, key = resources.get_key(), run = state.run](const std::optional<Payload>& payload) {
                           if (payload) context_.on_payload_killed(key, run, *payload);
                           context_.post_event(key, run, event::PayloadKillFinished{.was_killed = payload.has_value()});
                         });
  }

  void report_violation(const JobState& state, std::string_view verb) {
    const Violation violation = state.enforcement.violation.value_or(Violation{});
    log::warning("{} {}: {}", verb, format_job_name(state), format_hold_reason(state.job_policy, violation));
    ++context_.counters.violations.at(std::to_underlying(violation.cause));
    if (is_eviction(state))
      context_.counters.evicted_run_time += violation.time - state.start.value_or(RunStart{}).monotonic;
  }

  void report_action(JobAction action, const JobState& state, const JobResources& resources) {
    const JobPolicy& job_policy = state.job_policy;
    const std::string name = format_job_name(state);
    if (action == JobAction::report_grace_started) {
      log::info("{} is over its soft limit of {}; {}", name, format_mib(job_policy.soft),
                job_policy.enforce == Enforce::always ? "its grace is " + format_duration(job_policy.grace)
                                                      : "it may stay there while the node has room");
    } else if (action == JobAction::report_grace_reset) {
      log::info("{} is back within its soft limit", name);
    } else if (action == JobAction::report_exemption) {
      log::warning("only observing {}: its usage exceeded the soft limit ({}) before the daemon started", name,
                   format_mib(job_policy.soft));
    } else if (action == JobAction::report_hold_accepted) {
      log::info("HTCondor is vacating {}; it is thawed to write a checkpoint", name);
    } else if (action == JobAction::report_unkillable) {
      log::error("{} survives SIGKILL in {}; look for processes stuck in the kernel", name,
                 resources.get_main().cgroup->get_path());
      ++context_.counters.unkillable;
    }
  }

  ExecutorContext context_;
  Host& host_;
  bool saves_state_;
  bool is_save_failing_ = false;
  std::unique_ptr<TaskQueue> reclaim_queue_, task_queue_;
};

}  // namespace

std::unique_ptr<ActionExecutor> make_live_executor(ExecutorContext context, bool saves_state) {
  return std::make_unique<LiveExecutor>(std::move(context), saves_state);
}

}  // namespace memwarden
