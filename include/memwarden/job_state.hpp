// One job's state machine: events in, the next state and actions out.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <variant>

#include "memwarden/recorder.hpp"

namespace memwarden {

// The saved job state stores these by number.
enum class EnforcementMode : std::uint8_t {
  pending,       // untouched until the batch system is known to accept holds
  unidentified,  // limited by the default rule, and never terminated
  enforced,
  observed,  // the batch system cannot hold it
  exempt,    // it exceeded its soft limit before the daemon found it, or a dry run has found a violation
  identification_timed_out,  // observed until it is identified
};

enum class CgroupRole : std::uint8_t { main, ssh_session, container };

struct PayloadKillState {
  bool is_pending = false;
  std::uint8_t count = 0;  // since the job was last within its limits
  Time next_kill_time;
  friend constexpr bool operator==(const PayloadKillState&, const PayloadKillState&) = default;
};

struct JobState {
  JobIdentity identity;
  JobPolicy job_policy;
  PolicyOverride policy_override;
  EnforcementMode mode = EnforcementMode::pending;
  bool needs_identification = false;  // the source names the job; until then its request is its memory.max
  bool uses_holds = false;
  bool is_new_cgroup = false;
  bool needs_exemption_check = false;

  RunKey run = 0;
  std::optional<RunStart> start;  // empty while the cgroup has no processes
  EnforcementState enforcement;
  PayloadKillState payload_kill;
  bool is_suspended = false;
  bool is_overcommitted = false;
  bool is_hold_accepted = false;
  bool is_grace_announced = false;
  bool after_restart = false;
  bool must_release_grant = false;  // the node needs its memory before it is identified, so its own limit applies
  Duration carried_grace{};
  std::optional<Time> save_time;  // when unsaved changes are due to be saved
};

namespace event {

// The first event of a job that has no saved state.
struct Added {
  JobIdentity identity;
  bool needs_identification = false;
  bool uses_holds = false;
  bool is_enforceable = false;
  bool is_new_cgroup = false;
};
// The first event of a job whose state was loaded.
struct DaemonRestarted {
  bool needs_identification = false;
  bool uses_holds = false;
};
struct Started {
  RunKey run = 0;
  RunStart start;
};
struct Identified {
  JobIdentity identity;
  bool is_enforceable = false;
};
struct IdentificationTimedOut {};
struct Sampled {
  JobSample sample;
  Bytes node_headroom = Bytes::unlimited();
  Bytes original_memory_max = Bytes::unlimited();
  Duration max_sample_interval = std::chrono::seconds{1};
  bool is_final = false;  // the processes have exited, so the sample only updates the peak
};
// Another program has written the cgroup's limits.
struct OriginalLimitsChanged {
  Bytes memory_max;
  bool is_frozen = false;
};
struct PolicyReloaded {};
struct OverrideChanged {
  PolicyOverride policy_override;
};
struct CheckpointRestarted {
  Peak peak;
  Duration grace{};
};
struct GuaranteeChanged {
  bool is_overcommitted = false;
};
struct HoldAccepted {
  NodeMemoryLevel node_level = NodeMemoryLevel::normal;
};
struct OomKillRequested {};
struct PayloadKillFinished {
  bool was_killed = false;
};
// A dry run has logged the violation, and the job runs on.
struct TerminationSkipped {};
struct Exited {
  bool was_oom_killed = false;
  bool was_frozen = true;
};

}  // namespace event

using JobEvent =
    std::variant<event::Added, event::DaemonRestarted, event::Started, event::Identified, event::IdentificationTimedOut,
                 event::Sampled, event::OriginalLimitsChanged, event::PolicyReloaded, event::OverrideChanged,
                 event::CheckpointRestarted, event::GuaranteeChanged, event::HoldAccepted, event::OomKillRequested,
                 event::PayloadKillFinished, event::TerminationSkipped, event::Exited>;

// Executed in order. Their operands are in JobUpdate.
enum class JobAction : std::uint8_t {
  describe_run,
  save_state,
  set_limits,
  restore_limits,
  send_warning,
  send_sigterm,
  kill,
  kill_payload,
  request_hold,
  withdraw_hold,
  finish_run,
  sample,  // as soon as the other actions are done
  // Only logged and counted.
  report_grace_started,
  report_grace_reset,
  report_exemption,
  report_hold_accepted,
  report_unkillable,
};

class ActionList {
 public:
  constexpr void add(JobAction action) { actions_.at(size_++) = action; }
  [[nodiscard]] constexpr auto begin() const { return actions_.begin(); }
  [[nodiscard]] constexpr auto end() const { return actions_.begin() + size_; }

 private:
  std::array<JobAction, 11> actions_{};
  std::uint8_t size_ = 0;
};

// What the record needs so that replay repeats a live decision.
struct EvaluatedSample {
  JobSample sample;
  bool must_record = false;
  bool can_terminate = false;
};

struct JobUpdate {
  JobState state;
  ActionList actions;
  TargetLimits target_limits;                // for set_limits
  ExitCause exit_cause = ExitCause::exited;  // for finish_run
  std::optional<EvaluatedSample> evaluated;
  Duration sample_interval{};  // this and the next are set with `evaluated`
  Duration event_backoff{};
};

JobUpdate update_job(const Policy& policy, JobState state, const JobEvent& event, Time now);
// The state of a cgroup whose job has exited. The next processes in it are a new job.
JobState reset_job(const Policy& policy, const JobState& exited);

Bytes get_peak(const JobState& state);
// Why the job's limits are not enforced; empty if they are.
std::string_view get_unenforced_reason(const JobState& state);
// True if the job uses, or has been granted, more than its request.
bool is_above_request(const JobState& state);
// True if the job's true peak may be above get_peak().
bool is_peak_lower_bound(const Peak& peak, Metric metric, const std::optional<Violation>& violation,
                         ExitCause exit_cause);

}  // namespace memwarden
