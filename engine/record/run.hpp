// One run of one job, as the record stores it and the views read it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "memwarden/recorder.hpp"

namespace memwarden::record {

struct RecordedSample {
  JobSample sample;
  bool follows_omitted = false;  // samples similar to the previous recorded one were omitted before this one
  bool can_terminate = true;     // DecisionContext::can_terminate at this sample
  friend constexpr bool operator==(const RecordedSample&, const RecordedSample&) = default;
};

struct RunProgress {
  Time last_sample_time;  // of an unfinished run: the last time at which the daemon was monitoring it
  Peak peak;
  Duration stall_time{};
  std::optional<ExitCause> exit_cause;
  bool samples_lost = false;  // after a write failure, or in a corrupt chunk
};

// A violation, with the policy in force at that time. The run may continue under another.
struct ViolationRecord {
  Violation violation;
  JobPolicy job_policy;
  bool is_enforced = false;
};

// The record keeps the most recent events of a run, and truncates longer text.
inline constexpr std::size_t max_events_per_run = 64;
inline constexpr std::size_t max_event_text_size = 512;

struct RunEvent {
  Time time;
  std::string text;
  friend bool operator==(const RunEvent&, const RunEvent&) = default;
};

enum class RunStatus : std::uint8_t {
  finished,
  running,         // when the record was last written
  end_unobserved,  // the job no longer existed when the daemon restarted
};

// What became of a run's violation.
enum class EnforcementResult : std::uint8_t {
  no_violation,
  dry_run,
  requested,  // termination was requested, and the run's end is not recorded
  completed,  // termination was requested, but the job exited by itself
  held,
  evicted,  // requeued
};

constexpr WallTime to_wall_time(const RunStart& start, Time time) { return start.wall + (time - start.monotonic); }

struct Run {
  std::int64_t row_id = 0;
  std::string node_name;
  std::string cluster_label;   // the job's batch name or cluster; empty if it has neither
  RunDescription description;  // the latest, except that is_overcommitted is true if it ever was
  RunProgress progress;
  std::optional<ViolationRecord> violation_record;
  RunStatus status = RunStatus::finished;
  std::vector<RecordedSample> samples;
  // Each sample is the maximum usage since the previous sample (for the first, since the start). Replay takes the
  // smallest of a sample and its two neighbors as the minimum in that interval.
  bool is_coarse = false;
  std::vector<RunEvent> events;

  // The policy of the violation, if there is one, and otherwise the latest.
  [[nodiscard]] const JobPolicy& get_job_policy() const {
    return violation_record ? violation_record->job_policy : description.job_policy;
  }
  [[nodiscard]] Bytes get_peak() const { return progress.peak.usage.get_usage(get_job_policy().metric); }
  [[nodiscard]] bool is_peak_lower_bound() const;
  [[nodiscard]] Duration get_duration() const { return progress.last_sample_time - description.start.monotonic; }
  [[nodiscard]] WallTime get_wall_time(Time time) const { return to_wall_time(description.start, time); }
  [[nodiscard]] bool has_enforced_violation() const { return violation_record && violation_record->is_enforced; }
  [[nodiscard]] EnforcementResult get_enforcement_result() const;
};

struct NodeRow {
  WallTime time;
  NodeTotals totals;
};

struct TimeSpan {
  WallTime from, to;
};

// The runs whose samples a reader must load.
enum class SampleSelection : std::uint8_t { all_runs, runs_with_violation };

// A RunMapper does the thread-safe part of processing a run. Its Continuation does the rest, and must not reference the
// run.
using Continuation = std::move_only_function<void()>;
using RunMapper = std::function<Continuation(const Run&)>;

}  // namespace memwarden::record
