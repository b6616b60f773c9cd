// The writing side of the record.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "memwarden/enforcement.hpp"

namespace memwarden {

// Identifies one run of one job. It is random, and is preserved across daemon restarts.
using RunKey = std::uint64_t;

struct RunStart {
  WallTime wall;
  Time monotonic;  // the same instant on the samples' clock
};

struct RunDescription {
  RunStart start;
  JobIdentity job;
  JobPolicy job_policy;
  bool is_enforced = false;       // false in a dry run, and for a job that is only observed
  bool is_overcommitted = false;  // the job runs on overcommitted memory
};

enum class ExitCause : std::uint8_t {
  exited,      // by itself, even if it has a violation: in a dry run, or if the hold never arrived
  terminated,  // held, evicted or killed at memwarden's request
  oom_killed,  // by the kernel, at the job's own limit or the node's
};

struct NodeTotals {
  NodeSample sample;
  NodeMemoryLevel level = NodeMemoryLevel::normal;
  std::int64_t job_count = 0;
  Bytes requested;
  Bytes usage;
  Bytes lent;  // the sum of the requests of the overcommitted jobs
  std::int64_t overcommitted_job_count = 0;
};

// No method blocks or throws.
class Recorder {
 public:
  Recorder() = default;
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  virtual ~Recorder() = default;

  // Call before the run's other methods, and again when `description` changes or the daemon restarts.
  virtual void describe_run(RunKey key, const RunDescription& description) = 0;
  // Call for every sample, with the `state` that resulted from it. The recorder downsamples, but always stores a
  // sample with `must_record` and the one before it. `can_terminate` is that of the DecisionContext.
  virtual void add_sample(RunKey key, const JobSample& sample, const EnforcementState& state, bool must_record,
                          bool can_terminate) = 0;
  // Adds a line that `explain` prints with its time. The length of `text` and the count for each run are bounded.
  virtual void add_event(RunKey key, Time time, std::string text) = 0;
  virtual void finish_run(RunKey key, Time time, ExitCause exit_cause) = 0;
  // Call about every ten seconds, and when `totals.level` changes.
  virtual void add_node_totals(WallTime time, const NodeTotals& totals) = 0;

  // False while the record cannot be written.
  [[nodiscard]] virtual bool is_healthy() const = 0;
};

// Writes to SQLite on a background thread. Its destructor flushes, with a timeout of a few seconds.
std::unique_ptr<Recorder> make_recorder(const RecordSettings& settings);

}  // namespace memwarden
