#include "simulation/memory_recorder.hpp"

#include <ranges>

namespace memwarden::simulation {

void MemoryRecorder::OpenRun::flush_samples() {
  std::exchange(downsampler, {}).flush([this](const record::RecordedSample& sample) { run.samples.push_back(sample); });
}

void MemoryRecorder::describe_run(RunKey key, const RunDescription& description) {
  runs_[key].run.description = description;
}

void MemoryRecorder::add_sample(RunKey key, const JobSample& sample, const EnforcementState& state, bool must_record,
                                bool can_terminate) {
  auto& [run, downsampler] = runs_.at(key);
  run.progress.last_sample_time = sample.time;
  run.progress.peak = state.peak;
  if (state.violation && !run.violation_record) {
    run.violation_record = {.violation = *state.violation,
                            .job_policy = run.description.job_policy,
                            .is_enforced = run.description.is_enforced};
  }
  downsampler.add_sample(sample, can_terminate, must_record, run.description.job_policy,
                         [&](const record::RecordedSample& recorded) { run.samples.push_back(recorded); });
}

void MemoryRecorder::add_event(RunKey key, Time time, std::string text) {
  runs_.at(key).run.events.push_back({.time = time, .text = std::move(text)});
}

void MemoryRecorder::finish_run(RunKey key, Time time, ExitCause exit_cause) {
  OpenRun& open = runs_.at(key);
  open.flush_samples();
  open.run.progress.last_sample_time = time;
  open.run.progress.exit_cause = exit_cause;
  on_run_finished(open.run);
  runs_.erase(key);
}

void MemoryRecorder::flush_runs() {
  for (OpenRun& open : runs_ | std::views::values) open.flush_samples();
}

}  // namespace memwarden::simulation
