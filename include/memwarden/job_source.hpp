// A batch system, as the daemon sees it.
#pragma once

#include <functional>
#include <variant>

#include "memwarden/host.hpp"
#include "memwarden/node_state.hpp"

namespace memwarden {

namespace source_event {

struct JobAdded {
  CgroupHandle cgroup;
  JobIdentity identity;
  bool is_new_cgroup = false;  // it was created while the source was watching
  bool needs_identification = false;
  bool is_enforceable = false;
  bool is_systemd_unit = false;  // systemd rewrites its limits at each daemon-reload
};
// The process that starts the job, and starts it again after each checkpoint.
struct StarterFound {
  JobKey key = 0;
  ProcessId starter;
};
struct JobIdentified {
  JobKey key = 0;
  JobIdentity identity;
  bool is_enforceable = false;
};
struct IdentificationTimedOut {
  JobKey key = 0;
};
// A container or an ssh session, which lies outside the job's cgroup and counts toward it.
struct CgroupAttached {
  JobKey key = 0;
  CgroupHandle cgroup;
  CgroupRole role = CgroupRole::container;
  bool is_new_cgroup = false;
};
struct HoldAccepted {
  JobKey key = 0;
};
// The batch system will hold the job once the kernel has OOM-killed it.
struct OomKillRequested {
  JobKey key = 0;
  bool is_after_timeout = false;  // the preferred route has failed
};
// The job's SourceState must be saved.
struct StateChanged {
  JobKey key = 0;
};
struct JobRemoved {
  JobKey key = 0;
};

}  // namespace source_event

using SourceEvent =
    std::variant<source_event::JobAdded, source_event::StarterFound, source_event::JobIdentified,
                 source_event::IdentificationTimedOut, source_event::CgroupAttached, source_event::HoldAccepted,
                 source_event::OomKillRequested, source_event::StateChanged, source_event::JobRemoved>;
// Only queues the event, so a source may call it in the middle of its own work.
using SourceEventSink = std::function<void(SourceEvent)>;

// Saved with the job, and returned to the source after a restart.
struct SourceState {
  std::uint8_t hold_stage = 0;
  Time hold_deadline;
  bool is_schedd_hold_armed = false;
  std::string usage_history;
  friend bool operator==(const SourceState&, const SourceState&) = default;
};

struct NodeReport {
  bool is_accepting_jobs = true;
  bool is_exhausted = false;  // pausing jobs has not stopped the fall of available memory
  Bytes usage;
  std::optional<Admission> admission;  // only on an overcommitted node
};

struct SourceStatus {
  bool can_enforce = true;
  bool is_overcommitted = false;  // the batch system advertises more memory than the node has
  std::vector<std::string> unmonitored_slots;
};

// Events are queued, so each method must accept the key of a job that the source has already removed.
class JobSource : public Interface {
 public:
  virtual void start_job(JobKey /*key*/, const JobState& /*state*/, const SourceState& /*saved*/) {}
  virtual void finish_job(JobKey /*key*/, const JobState& /*state*/) {}
  virtual void publish_usage(JobKey /*key*/, const JobState& /*state*/, const JobSample& /*sample*/) {}
  virtual void publish_payload_kill(JobKey /*key*/, const std::string& /*description*/) {}
  // For state.enforcement.violation. After a restart, it continues from the SourceState.
  virtual void request_hold(JobKey /*key*/, const JobState& /*state*/) {}
  virtual void withdraw_hold(JobKey /*key*/) {}
  virtual void publish_node(const NodeReport& /*report*/) {}
  virtual void apply_policy(const Policy& /*policy*/) {}
  // The daemon is stopping, and no other is about to start.
  virtual void stop() {}

  [[nodiscard]] virtual SourceState get_state(JobKey /*key*/, const JobState& /*state*/) const { return {}; }
  [[nodiscard]] virtual SourceStatus get_status() const { return {}; }
  // If false, the daemon signals jobs itself.
  [[nodiscard]] virtual bool uses_holds() const { return false; }
  [[nodiscard]] virtual Duration get_max_sample_interval(std::size_t job_count) const = 0;
};

// In a dry run, a source reads from the batch system and writes nothing to it.
std::unique_ptr<JobSource> make_job_source(Host& host, const Policy& policy, bool is_dry_run, SourceEventSink sink);
// Tells the batch system that no daemon is running, so that it lends no more memory.
void publish_daemon_exit(const Host& host);

}  // namespace memwarden
