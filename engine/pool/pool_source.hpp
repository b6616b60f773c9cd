// The queue and the history as a source of runs. A job ad describes only its job's latest run.
#pragma once

#include <map>

#include "pool/job_query.hpp"
#include "views/run_source.hpp"

namespace memwarden::pool {

class PoolSource final : public views::RunSource {
 public:
  // With `is_for_replay`, samples have SeriesDetail::maximums_and_minimums, which charts cannot show.
  explicit PoolSource(JobQuery query = {}, bool is_for_replay = false);

  void for_each_run(record::SampleSelection selection, const RunVisitor& visit) const override;
  [[nodiscard]] std::vector<record::Run> find_runs(const std::string& job_id) const override;
  [[nodiscard]] std::string describe_coverage() const override;

  // By cluster.proc or GlobalJobId, with or without measurements. Each id is queried once.
  [[nodiscard]] const std::optional<JobAd>& find_job_ad(const std::string& job_id) const;

 private:
  JobQuery query_;
  bool is_for_replay_;
  mutable std::map<std::string, std::optional<JobAd>> found_ads_;
};

}  // namespace memwarden::pool
