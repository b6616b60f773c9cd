// A Recorder that keeps its runs in memory, downsampled as the record's are.
#pragma once

#include <map>

#include "record/downsampler.hpp"

namespace memwarden::simulation {

class MemoryRecorder final : public Recorder {
 public:
  void describe_run(RunKey key, const RunDescription& description) override;
  void add_sample(RunKey key, const JobSample& sample, const EnforcementState& state, bool must_record,
                  bool can_terminate) override;
  void add_event(RunKey key, Time time, std::string text) override;
  void finish_run(RunKey key, Time time, ExitCause exit_cause) override;
  void add_node_totals(WallTime /*time*/, const NodeTotals& /*totals*/) override {}
  [[nodiscard]] bool is_healthy() const override { return true; }

  // For a daemon that exits: the next one downsamples afresh.
  void flush_runs();

  std::function<void(const record::Run&)> on_run_finished = [](const record::Run&) {};

 private:
  struct OpenRun {
    record::Run run;
    record::Downsampler downsampler;

    void flush_samples();
  };

  std::map<RunKey, OpenRun> runs_;
};

}  // namespace memwarden::simulation
