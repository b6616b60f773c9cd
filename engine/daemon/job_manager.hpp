// The job table. Each event goes through update_job, and the actions that come back are executed.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "daemon/action_executor.hpp"
#include "daemon/node_sampler.hpp"
#include "daemon/sample_scheduler.hpp"

namespace memwarden {

class JobManager {
 public:
  struct Options {
    bool is_dry_run = false;
    bool saves_state = true;
    Recorder* recorder = nullptr;
    std::function<void(const JobState&, ExitCause)> on_job_finished = [](const JobState&, ExitCause) {};
  };

  JobManager(Host& host, Policy policy, Options options);
  JobManager(const JobManager&) = delete;
  JobManager& operator=(const JobManager&) = delete;
  ~JobManager();

  void set_policy(Policy policy);
  void stop_recording() { options_.recorder = nullptr; }
  // Called when a job has started, been identified or finished.
  void set_job_change_handler(Handler handler) { on_jobs_changed_ = std::move(handler); }
  // Resamples the jobs that a change affects.
  void set_node_condition(NodeMemoryLevel level, bool is_pausing);
  void apply_node_action(JobKey key, NodeAction action);
  void set_overcommitted(JobKey key, bool is_overcommitted);
  // `job` is either form of the id. Returns the message for the admin.
  std::expected<std::string, std::string> override_job(std::string_view job, const PolicyOverride& changes);
  // Resamples the jobs that are above their request, throttled or overcommitted.
  void sample_unprotected_jobs();
  // Resamples up to `max_count` of the jobs whose last sample is older than `max_age`.
  void sample_stale_jobs(Duration max_age, std::size_t max_count);
  void save_all_jobs();
  // Restores the limits of saved jobs that the source has not reported.
  void release_orphans();

  // The event loop calls this. `exec` calls it too, and the next two, for a command that may exit before any event.
  void process_queued_events();
  void start_job(JobKey key);
  void remove_job(JobKey key);

  [[nodiscard]] const Policy& get_policy() const { return policy_; }
  [[nodiscard]] const std::map<JobKey, Job>& get_jobs() const { return jobs_; }
  [[nodiscard]] JobSource& get_source() const { return *source_; }
  [[nodiscard]] NodeSampler& get_node_sampler() { return node_sampler_; }
  [[nodiscard]] Recorder* get_recorder() const { return options_.recorder; }
  [[nodiscard]] const Counters& get_counters() const { return counters_; }
  [[nodiscard]] bool is_dry_run() const { return options_.is_dry_run; }
  [[nodiscard]] NodeMemoryLevel get_node_level() const { return node_level_; }

 private:
  enum class SampleTrigger : std::uint8_t { timer, change, limit_event, exit };
  struct PostedEvent {
    JobKey key = 0;
    RunKey run = 0;
    JobEvent event;
  };
  struct CheckpointedRun {
    ProcessId starter;
    event::CheckpointRestarted carry_over;
  };

  // job_manager.cpp: events and actions
  void enqueue_event(std::variant<SourceEvent, PostedEvent> event);
  void handle_source_event(const SourceEvent& event);
  JobUpdate dispatch_event(Job& job, const JobEvent& event);
  void describe_run(const JobState& state);
  void finish_run(Job& job, ExitCause exit_cause);
  void save_job(Job& job);
  void record_event(const JobState& state, std::string text) const;
  void report_payload_kill(JobKey key, RunKey run, const Payload& payload);
  Job* find_job(JobKey key);

  // job_adoption.cpp: cgroups that appear, fill, empty and disappear
  void add_job(const source_event::JobAdded& added);
  Result<void> adopt_job(const source_event::JobAdded& added);
  Result<void> add_saved_cgroups(Job& job, const SavedJob& saved);
  Result<void> add_cgroup(Job& job, const CgroupHandle& cgroup, CgroupRole role, bool is_new_cgroup,
                          const SavedJob* saved);
  void attach_cgroup(const source_event::CgroupAttached& attached);
  void retry_later(SourceEvent event);
  void resynchronize_job(Job& job);
  void update_population(Job& job);
  void update_original_limits(Job& job, JobCgroup& part, std::optional<LimitFile> file);
  void finish_job(Job& job);
  void carry_over_checkpoint(Job& job, const ProcessId& starter);

  // job_sampling.cpp
  void sample_job(Job& job, SampleTrigger trigger, NodeAction node_action = NodeAction::none);
  Bytes get_node_headroom(const Job& job, Time now);
  void handle_sample_error(JobResources& resources, std::errc error);
  void schedule_next_sample(Job& job, SampleTrigger trigger, const JobUpdate& update);
  void inspect_job(Job& job, Time now);

  Host& host_;
  Policy policy_;
  Options options_;
  NodeSampler node_sampler_;
  NodeMemoryLevel node_level_ = NodeMemoryLevel::normal;
  bool is_pausing_ = false;
  Bytes unused_grants_;
  Counters counters_;
  bool has_warned_of_swap_ = false;
  Handler on_jobs_changed_ = [] {};

  std::map<JobKey, Job> jobs_;
  std::deque<CheckpointedRun> checkpointed_runs_;
  std::deque<std::variant<SourceEvent, PostedEvent>> queued_events_;
  std::vector<SourceEvent> retried_events_;
  std::set<JobKey> unadopted_keys_;  // reported by the source, and awaiting a retry
  std::vector<JobKey> orphans_;      // being restored off the event loop
  SubscriptionHandle queue_trigger_;
  std::unique_ptr<Timer> retry_timer_;
  SampleScheduler scheduler_;
  std::unique_ptr<JobSource> source_;
  std::unique_ptr<ActionExecutor> executor_;
  std::unique_ptr<TaskQueue> inspection_queue_;
};

}  // namespace memwarden
