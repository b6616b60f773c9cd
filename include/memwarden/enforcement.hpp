// The evaluation of one sample against one job's policy. update_job and replay both call it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "memwarden/policy.hpp"
#include "memwarden/sample.hpp"

namespace memwarden {

// The saved job state stores these by number.
enum class Phase : std::uint8_t {
  normal,
  grace,
  awaiting_hold,  // frozen until the batch system accepts the hold
  vacating,       // signalled, and free to write a checkpoint
  killed,
  unkillable,   // it has outlived SIGKILL
  oom_killing,  // frozen under memory.max = 0, so that the batch system holds it for the OOM kill
};

constexpr bool is_terminating(Phase phase) { return phase >= Phase::awaiting_hold; }

enum class ViolationType : std::uint8_t { grace_expired, hard_limit, node_short, thrashing, evicted };

// "within", "grace" or "ending"
std::string_view get_name(Phase phase);
// "grace", "hard-limit", "node-short", "thrashing" or "evicted"
std::string_view get_name(ViolationType cause);

struct Peak {
  MemoryUsage usage;  // at the highest observed usage
  Bytes possible;     // an upper bound on the usage between samples
  friend constexpr bool operator==(const Peak&, const Peak&) = default;
};

// True if the true peak may be well above the observed one.
bool is_peak_uncertain(const Peak& peak, Metric metric);

struct Violation {
  ViolationType cause = ViolationType::grace_expired;
  Time time;
  MemoryUsage usage;  // at its peak
  bool is_lower_bound = false;
  Duration duration{};      // over the soft limit, or thrashing
  Bytes growth_per_minute;  // zero unless usage was still rising
  friend constexpr bool operator==(const Violation&, const Violation&) = default;
};

// Fills in real time while a condition is true, and drains at a tenth of that rate while it is false.
struct LeakyBucket {
  std::int64_t tenths_of_ms = 0;
  [[nodiscard]] constexpr Duration get_level() const { return Duration{tenths_of_ms / 10}; }
  friend constexpr bool operator==(LeakyBucket, LeakyBucket) = default;
};

struct ThresholdFlags {
  bool over_soft = false;
  bool over_hard = false;
  bool thrashing = false;
  bool is_swap_out_pending = false;
  bool is_suspended = false;
  friend constexpr bool operator==(ThresholdFlags, ThresholdFlags) = default;
};

// The peak at two earlier times, from which its growth rate is computed.
struct PeakTrend {
  Time first_sample_time, older_time, newer_time;
  Bytes older_peak, newer_peak;
  friend constexpr bool operator==(const PeakTrend&, const PeakTrend&) = default;
};

struct EnforcementState {
  Phase phase = Phase::normal;
  Time deadline;  // of the phases `vacating` and `killed`
  std::optional<Violation> violation;

  std::optional<Time> last_sample_time;
  MemoryUsage usage;
  ThresholdFlags flags;
  LeakyBucket grace;
  LeakyBucket thrash;
  Duration swap_out_stall{};
  Peak peak;              // under the job's metric
  Duration stall_time{};  // total time stalled on file or swap refaults
  MemoryUsage unreclaimable_peak;
  Bytes working_set_peak;  // the highest usage, cache included, at which the job still stalled on file refaults
  PeakTrend trend;

  Bytes memory_high;
  Time memory_high_needed_time;
  bool throttled = false;
  bool is_frozen = false;  // by memwarden

  Time last_change_time;
  Time last_peak_time;
  Bytes last_significant_peak;
  Time last_warning_time;
  friend constexpr bool operator==(const EnforcementState&, const EnforcementState&) = default;
};

// Facts about the job's environment. Only `can_terminate` affects whether there is a violation.
struct DecisionContext {
  bool can_terminate = true;
  Bytes node_headroom = Bytes::unlimited();        // what the node can still grant
  Bytes original_memory_max = Bytes::unlimited();  // as the batch system set it
  bool uses_holds = false;                         // if false, memwarden signals the job itself
  bool is_new_cgroup = true;                       // false for a job that was running before the daemon found it
  bool is_overcommitted = false;
  Duration max_sample_interval = std::chrono::seconds{1};
};

struct TargetLimits {
  Bytes memory_high;
  Bytes memory_max;
  Bytes swap_max;
  bool frozen = false;
  friend constexpr bool operator==(const TargetLimits&, const TargetLimits&) = default;
};

enum class Transition : std::uint8_t {
  none,
  start_grace,
  reset_grace,
  request_hold,  // state.violation is new
  terminate,     // state.violation is new, and there is no batch system to hold the job
  kill,
  report_unkillable,
};

struct Decision {
  EnforcementState state;
  Transition transition = Transition::none;
  bool has_deferred_violation = false;        // only DecisionContext::can_terminate prevented one
  std::optional<TargetLimits> target_limits;  // if empty, the job keeps its original limits
  Duration sample_interval{};
  Duration event_backoff{};  // how long memory.high events may be ignored
  // Evaluating only the samples with this flag, and the one before each, gives the same violation.
  bool must_record = false;
};

Decision evaluate_sample(const JobPolicy& job_policy, const EnforcementState& state, const JobSample& sample,
                         const DecisionContext& context);

// What counts against the limits: the usage, less the swap allowance that the job can use.
Bytes get_enforced_usage(const JobPolicy& job_policy, const EnforcementState& state, bool swap_free);
// The memory above its request that terminating the job would free. Cache never counts.
Bytes get_usage_over_request(const JobPolicy& job_policy, const EnforcementState& state, bool swap_free);
// Zero unless the peak is still rising.
Bytes get_growth_per_minute(const JobPolicy& job_policy, const EnforcementState& state);

// About a quarter above `peak`, in round figures.
Bytes suggest_request(Bytes peak);
// The same, scaled so that a soft limit below the request is cleared too.
Bytes suggest_request(const JobPolicy& job_policy, Bytes peak);
// The same, with an allowance for growth.
Bytes suggest_request(const JobPolicy& job_policy, const Violation& violation);
// The same, for any job, with an allowance for the page cache that it stalled on.
Bytes suggest_request(const JobPolicy& job_policy, const EnforcementState& state);
// "298 heap, 6 other; cache not counted". The rounded parts add up to the rounded usage.
std::string format_usage_parts(const MemoryUsage& usage, Metric metric);
// For the job's owner. The first size in it is the measured one.
std::string format_hold_reason(const JobPolicy& job_policy, const Violation& violation);

}  // namespace memwarden
