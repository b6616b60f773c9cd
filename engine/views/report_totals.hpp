// Totals and rankings of runs: by cause, owner, node, request and cluster.
#pragma once

#include <map>
#include <set>

#include "views/report_values.hpp"

namespace memwarden::views::report {

struct Totals {
  std::int64_t job_count = 0;
  std::array<std::int64_t, outcome_names.size()> counts_by_outcome{};
  double requested_gib_hours = 0;
  double idle_gib_hours = 0;

  Totals& operator+=(const Totals& other);
  [[nodiscard]] std::int64_t get_count(Outcome outcome) const {
    return counts_by_outcome.at(std::to_underlying(outcome));
  }
};

struct JobSizes {
  Bytes request, peak;
};

struct JobGroup {
  Totals totals;
  std::vector<JobSizes> sizes;
};

class RunAggregator {
 public:
  void add_run(const record::Run& run);

  [[nodiscard]] std::size_t get_node_count() const { return totals_by_node_.size(); }
  // The summary's members from `totals` to `most_held_clusters`.
  [[nodiscard]] Json make_json() const;
  // `jobs_gained`, `evicted` and the job-hours of the summary's `overcommit`.
  [[nodiscard]] Json make_overcommit_json() const;
  [[nodiscard]] bool has_overcommit() const { return gained_job_count_ + totals_.get_count(Outcome::evicted) > 0; }

 private:
  // Each string_view refers to a key of totals_by_owner_ or schedds_.
  using RequestKey = std::tuple<std::string_view, Bytes>;                          // owner, request
  using ClusterKey = std::tuple<std::string, std::string_view, std::string_view>;  // label, owner, schedd

  Totals totals_;
  std::map<std::string, Totals> totals_by_cause_, totals_by_owner_, totals_by_node_;
  std::set<std::string> schedds_;
  std::map<RequestKey, JobGroup> groups_by_request_;
  std::map<ClusterKey, JobGroup> groups_by_cluster_;
  std::vector<double> peak_percents_;
  std::int64_t gained_job_count_ = 0;
  double gained_hours_ = 0, lost_hours_ = 0, total_hours_ = 0;
};

}  // namespace memwarden::views::report
