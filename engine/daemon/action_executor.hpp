// Executes the actions of update_job: for real, or in a dry run only in the log and the record.
#pragma once

#include "daemon/job.hpp"
#include "memwarden/snapshot.hpp"

namespace memwarden {

struct ExecutorContext {
  Host& host;
  JobSource& source;
  Counters& counters;
  // Queues an event for a job, which may have exited by then.
  std::function<void(JobKey, RunKey, JobEvent)> post_event;
  std::function<void(JobKey, RunKey, const Payload&)> on_payload_killed;
};

class ActionExecutor : public Interface {
 public:
  // The job manager executes describe_run, finish_run and sample itself.
  virtual void execute_action(JobAction action, const JobUpdate& update, const JobState& state,
                              JobResources& resources) = 0;
  // Gives the cgroup of an exited job its original limits.
  virtual void release_job(const JobState& /*state*/, JobResources& /*resources*/) {}
};

// Without `saves_state`, nothing is left for a later daemon.
std::unique_ptr<ActionExecutor> make_live_executor(ExecutorContext context, bool saves_state);
std::unique_ptr<ActionExecutor> make_dry_run_executor(ExecutorContext context);

}  // namespace memwarden
