// Samples the node, owns its NodeState, and applies what update_node and admission control decide.
#pragma once

#include "daemon/job_manager.hpp"
#include "daemon/memory_diagnostics.hpp"

namespace memwarden {

class NodeMonitor {
 public:
  NodeMonitor(Host& host, JobManager& manager);
  NodeMonitor(const NodeMonitor&) = delete;
  NodeMonitor& operator=(const NodeMonitor&) = delete;
  ~NodeMonitor() = default;

  // Call after the policy has changed.
  void watch_pressure();
  [[nodiscard]] Snapshot take_snapshot();

 private:
  void sample_node();
  [[nodiscard]] NodeSample apply_dry_run_terminations(NodeSample sample) const;
  [[nodiscard]] std::vector<JobSummary> summarize_jobs(const NodeSample& sample) const;
  [[nodiscard]] std::vector<JobCgroups> list_job_cgroups(Time recent_since) const;
  void update_admission(const NodeSample& sample, std::vector<JobSummary>& jobs);
  void report_shortage(const NodeSample& sample, bool is_accepting_jobs);
  void report_unaccounted_rise(const UnaccountedRise& rise, const NodeSample& sample);
  void record_totals(const NodeSample& sample, NodeMemoryLevel level);

  Host& host_;
  JobManager& manager_;
  NodeState state_;
  NodeReport report_;
  NodeMemoryLevel recorded_level_ = NodeMemoryLevel::normal;
  UnaccountedTrend unaccounted_trend_;
  Time last_record_time_, last_job_sample_time_;
  SubscriptionHandle pressure_watch_;
  std::unique_ptr<Timer> timer_;
  std::unique_ptr<TaskQueue> task_queue_;
};

}  // namespace memwarden
