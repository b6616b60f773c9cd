#include "daemon/action_executor.hpp"
#include "memwarden/log.hpp"

namespace memwarden {
namespace {

class DryRunExecutor final : public ActionExecutor {
 public:
  explicit DryRunExecutor(ExecutorContext context) : context_(std::move(context)) {}

  void execute_action(JobAction action, const JobUpdate& /*update*/, const JobState& state,
                      JobResources& resources) override {
    const auto post_event = [&](JobEvent event) {
      context_.post_event(resources.get_key(), state.run, std::move(event));
    };
    if (action == JobAction::report_grace_started) {
      log::info("{} is over its soft limit of {}; its grace would start", format_job_name(state),
                format_mib(state.job_policy.soft));
    } else if (action == JobAction::kill_payload) {
      log::info("would kill a payload of {}, if it has one, before holding it", format_job_name(state));
      post_event(event::PayloadKillFinished{});
    } else if (action == JobAction::request_hold || action == JobAction::send_sigterm) {
      const Violation violation = state.enforcement.violation.value_or(Violation{});
      log::warning("would {} {}: {}", violation.cause == ViolationType::evicted ? "evict" : "hold",
                   format_job_name(state), format_hold_reason(state.job_policy, violation));
      ++context_.counters.violations.at(std::to_underlying(violation.cause));
      post_event(event::TerminationSkipped{});
    }
  }

 private:
  ExecutorContext context_;
};

}  // namespace

std::unique_ptr<ActionExecutor> make_dry_run_executor(ExecutorContext context) {
  return std::make_unique<DryRunExecutor>(std::move(context));
}

}  // namespace memwarden
