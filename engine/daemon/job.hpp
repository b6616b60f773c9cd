// One monitored job: its state, its cgroups and their subscriptions.
#pragma once

#include <list>

#include "daemon/cgroup_sampler.hpp"
#include "daemon/limit_writer.hpp"
#include "daemon/saved_job.hpp"
#include "decide/payload_selection.hpp"

namespace memwarden {

struct JobCgroup {
  CgroupHandle cgroup;
  CgroupRole role = CgroupRole::main;
  std::shared_ptr<LimitWriter> writer;
  CgroupSampler sampler;
  MemoryEvents events;
  bool is_ignoring_events = false;
  SubscriptionHandle events_watch, limits_watch;

  // Reads memory.events. True if memory.high or memory.max has been reached since the last call.
  bool poll_limit_events();
};

// What the executor and the job manager keep for a job, besides its JobState.
struct JobResources {
  std::list<JobCgroup> cgroups;  // the main cgroup is first
  SubscriptionHandle population_watch;
  bool is_systemd_unit = false;
  bool is_unit_limit_cleared = false;
  bool has_changed_limits = false;
  bool needs_save = false;   // the last save failed
  bool needs_resync = true;  // a subscription or a read failed, so events may have been missed
  std::int64_t initial_oom_kills = 0;
  std::optional<ProcessId> starter;
  Bytes unused_grant;  // room above its request that it has been given and has not filled

  std::vector<Payload> payloads;  // when the job was last within its limits
  std::string last_payload_kill;
  Time next_inspection_time;  // of its payloads and its MADV_FREE pages

  [[nodiscard]] JobCgroup& get_main() { return cgroups.front(); }
  [[nodiscard]] const JobCgroup& get_main() const { return cgroups.front(); }
  [[nodiscard]] JobKey get_key() const { return get_main().cgroup->get_inode(); }

  // The sum over its cgroups. Drops those that have been removed, except the main one.
  Result<JobSample> read_sample(const SampleOptions& options);
  // False for a payload's OOM kill at a limit that its pilot set.
  bool was_oom_killed();
};

class Job {
 public:
  explicit Job(JobState state = {}) : state_(std::move(state)) {}

  [[nodiscard]] const JobState& get_state() const { return state_; }
  // The only way to change the state. The result's own `state` is moved from.
  JobUpdate apply_event(const Policy& policy, const JobEvent& event, Time now);
  void reset_state(const Policy& policy) { state_ = reset_job(policy, state_); }

  JobResources resources;

 private:
  JobState state_;
};

// For the log.
std::string format_job_name(const JobState& state);
SavedJob make_saved_job(const JobState& state, const JobResources& resources, SourceState source_state);

}  // namespace memwarden
