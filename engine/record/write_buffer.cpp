#include "record/write_buffer.hpp"

#include <algorithm>
#include <utility>

namespace memwarden::record {
namespace {

using namespace std::chrono_literals;

constexpr Duration node_interval_on_change = 5s;
constexpr Duration node_interval_busy = 1min;
constexpr Duration node_interval_idle = 10min;

// The rest of the capacity is reserved for the samples of admitted runs.
constexpr std::size_t new_run_capacity_percent = 75;

std::size_t estimate_update_size(const RunDescription& description) {
  constexpr std::size_t allocation_overhead = 128;
  std::size_t size = sizeof(RunUpdate) + sizeof(RunDescription) + allocation_overhead;
  for (const auto& [name, value] : description.job.attributes) size += name.size() + value.size() + allocation_overhead;
  return size;
}

std::size_t estimate_event_size(const RunEvent& event) { return sizeof(RunEvent) + event.text.size(); }

}  // namespace

void WriteBuffer::describe_run(RunKey key, RunDescription description) {
  ActiveRun& run = runs_[key];
  if (!run.description) run.progress.last_sample_time = description.start.monotonic;
  if (run.description && run.description->is_overcommitted) description.is_overcommitted = true;
  batch_.now = std::max(batch_.now, description.start.wall);
  run.description = std::make_shared<const RunDescription>(std::move(description));
  if (RunUpdate* update = stage_update(key, run, FlushPriority::normal)) update->has_new_description = true;
}

void WriteBuffer::add_sample(RunKey key, const JobSample& sample, const EnforcementState& state, bool must_record,
                             bool can_terminate) {
  const auto entry = runs_.find(key);
  if (entry == runs_.end()) return;
  ActiveRun& run = entry->second;
  const RunDescription& description = *run.description;
  run.progress.last_sample_time = sample.time;
  run.progress.peak = state.peak;
  run.progress.stall_time = state.stall_time;
  batch_.last_sample_time = std::max(batch_.last_sample_time, sample.time);

  const std::optional<Violation>& violation = state.violation;
  const bool is_new_violation =
      violation && (!run.violation_record || run.violation_record->violation.time != violation->time);
  if (is_new_violation) {
    run.violation_record =
        std::make_shared<const ViolationRecord>(*violation, description.job_policy, description.is_enforced);
    stage_update(key, run, FlushPriority::immediate);
  }
  // Two captured pointers fit in std::function without an allocation.
  run.downsampler.add_sample(
      sample, can_terminate, must_record || is_new_violation, description.job_policy,
      [this, &pair = *entry](const RecordedSample& recorded) { append_sample(pair.first, pair.second, recorded); });
}

void WriteBuffer::add_event(RunKey key, Time time, std::string text) {
  const auto entry = runs_.find(key);
  if (entry == runs_.end() || batch_.size >= capacity_) return;
  RunUpdate* update = stage_update(key, entry->second, FlushPriority::immediate);
  if (update == nullptr) return;
  std::vector<RunEvent>& events = update->events;
  if (events.size() == max_events_per_run) {
    batch_.size -= estimate_event_size(events.front());
    events.erase(events.begin());
  }
  if (text.size() > max_event_text_size) text = text.substr(0, max_event_text_size - 3) + "...";
  batch_.size += estimate_event_size(events.emplace_back(time, std::move(text)));
}

void WriteBuffer::finish_run(RunKey key, Time time, ExitCause exit_cause) {
  auto entry = runs_.extract(key);
  if (entry.empty()) return;
  ActiveRun& run = entry.mapped();
  run.progress.last_sample_time = std::max(run.progress.last_sample_time, time);
  run.progress.exit_cause = exit_cause;
  batch_.now = std::max(batch_.now, to_wall_time(run.description->start, time));
  flush_run(key, run);
  if (stage_update(key, run, FlushPriority::high) == nullptr) ++batch_.dropped_run_count;
}

void WriteBuffer::add_node_totals(WallTime time, const NodeTotals& totals) {
  batch_.now = time;
  if (!least_available_totals_ || totals.sample.available <= least_available_totals_->sample.available)
    least_available_totals_ = totals;
  if (last_node_row_) {
    const NodeTotals& previous = last_node_row_->totals;
    const bool is_idle = runs_.empty() && previous.job_count == 0 && totals.job_count == 0;
    Duration interval = is_idle ? node_interval_idle : node_interval_busy;
    const bool has_job_count_changed = std::abs(totals.job_count - previous.job_count) > previous.job_count / 4;
    if (totals.level != previous.level || has_job_count_changed) interval = node_interval_on_change;
    if (std::chrono::abs(time - last_node_row_->time) < interval) return;
  }
  last_node_row_ = NodeRow{.time = time, .totals = *least_available_totals_};
  least_available_totals_.reset();
  if (batch_.size >= capacity_) return;
  batch_.node_rows.push_back(*last_node_row_);
  batch_.size += sizeof(NodeRow);
  raise_flush_priority(FlushPriority::normal);
}

void WriteBuffer::flush() {
  for (auto& [key, run] : runs_) flush_run(key, run);
}

Batch WriteBuffer::take_batch() {
  return std::exchange(batch_, Batch{.last_sample_time = batch_.last_sample_time, .now = batch_.now});
}

// Returns null if the batch has no capacity for a new run. An admitted run always fits, so that its end is recorded.
RunUpdate* WriteBuffer::stage_update(RunKey key, ActiveRun& run, FlushPriority priority) {
  if (!run.is_admitted && batch_.size >= capacity_ / 100 * new_run_capacity_percent) return nullptr;
  const auto [entry, is_inserted] = batch_.runs.try_emplace(key);
  RunUpdate& update = entry->second;
  if (is_inserted) {
    update.is_continuation = run.is_admitted;
    update.has_new_description = !run.is_admitted;
    if (!run.is_admitted) batch_.size += estimate_update_size(*run.description);
  }
  run.is_admitted = true;
  update.description = run.description;
  update.violation_record = run.violation_record;
  update.progress = run.progress;
  raise_flush_priority(priority);
  return &update;
}

void WriteBuffer::append_sample(RunKey key, ActiveRun& run, const RecordedSample& recorded) {
  const bool is_full = batch_.size >= capacity_;
  if (is_full) run.progress.samples_lost = true;
  RunUpdate* update = stage_update(key, run, FlushPriority::normal);
  if (update == nullptr) run.progress.samples_lost = true;
  if (update == nullptr || is_full) return;
  batch_.size -= update->samples.get_bytes().size();
  update->samples.append(recorded);
  batch_.size += update->samples.get_bytes().size();
}

void WriteBuffer::flush_run(RunKey key, ActiveRun& run) {
  run.downsampler.flush([&](const RecordedSample& recorded) { append_sample(key, run, recorded); });
}

// A batch that is a quarter full is written immediately.
void WriteBuffer::raise_flush_priority(FlushPriority priority) {
  batch_.flush_priority =
      batch_.size >= capacity_ / 4 ? FlushPriority::immediate : std::max(batch_.flush_priority, priority);
}

}  // namespace memwarden::record
