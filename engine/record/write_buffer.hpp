// Accumulates the daemon's calls into batches for the Writer. It reads no clock and does no I/O.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "record/downsampler.hpp"
#include "record/run.hpp"
#include "record/sample_codec.hpp"

namespace memwarden::record {

struct RunUpdate {
  std::shared_ptr<const RunDescription> description;
  std::shared_ptr<const ViolationRecord> violation_record;
  RunProgress progress;
  ChunkEncoder samples;
  std::vector<RunEvent> events;
  bool has_new_description = false;
  bool is_continuation = false;  // an earlier batch had an update for this run
};

// `high` is written immediately unless the write rate is limited, and `immediate` always.
enum class FlushPriority : std::uint8_t { none, normal, high, immediate };

struct Batch {
  std::map<RunKey, RunUpdate> runs;
  std::vector<NodeRow> node_rows;
  Time last_sample_time;  // every unfinished run was monitored until then
  WallTime now;           // the latest wall time that the daemon reported
  std::int64_t dropped_run_count = 0;
  std::size_t size = 0;  // approximate bytes in memory
  FlushPriority flush_priority = FlushPriority::none;
};

// The methods correspond to Recorder's.
class WriteBuffer {
 public:
  // A batch of `capacity` bytes accepts no more samples, events or new runs.
  explicit WriteBuffer(std::size_t capacity) : capacity_(capacity) {}

  void describe_run(RunKey key, RunDescription description);
  void add_sample(RunKey key, const JobSample& sample, const EnforcementState& state, bool must_record,
                  bool can_terminate);
  void add_event(RunKey key, Time time, std::string text);
  void finish_run(RunKey key, Time time, ExitCause exit_cause);
  void add_node_totals(WallTime time, const NodeTotals& totals);
  // Adds the last sample of each unfinished run to the batch. Call at shutdown.
  void flush();

  [[nodiscard]] FlushPriority get_flush_priority() const { return batch_.flush_priority; }
  Batch take_batch();

 private:
  struct ActiveRun {
    std::shared_ptr<const RunDescription> description;
    std::shared_ptr<const ViolationRecord> violation_record;
    RunProgress progress;
    Downsampler downsampler;
    bool is_admitted = false;  // this batch or an earlier one has an update for it
  };

  RunUpdate* stage_update(RunKey key, ActiveRun& run, FlushPriority priority);
  void append_sample(RunKey key, ActiveRun& run, const RecordedSample& recorded);
  void flush_run(RunKey key, ActiveRun& run);
  void raise_flush_priority(FlushPriority priority);

  std::size_t capacity_;
  std::unordered_map<RunKey, ActiveRun> runs_;
  Batch batch_;
  std::optional<NodeRow> last_node_row_;
  std::optional<NodeTotals> least_available_totals_;  // since last_node_row_
};

}  // namespace memwarden::record
