#include "pool/pool_source.hpp"

#include "pool/run_conversion.hpp"

namespace memwarden::pool {
namespace {

// A superset of JobAd::has_measurements, so that the schedd does not send jobs that have yet to run.
constexpr std::string_view measured_jobs_constraint =
    "ChirpMemwardenPeakMB =!= undefined || ChirpMemwardenHistory =!= undefined || HoldReasonCode =!= undefined || "
    "LastHoldReasonCode =!= undefined";

}  // namespace

PoolSource::PoolSource(JobQuery query, bool is_for_replay) : query_(std::move(query)), is_for_replay_(is_for_replay) {
  query_.constraints.emplace_back(measured_jobs_constraint);
}

void PoolSource::for_each_run(record::SampleSelection selection, const RunVisitor& visit) const {
  const SeriesDetail detail = is_for_replay_ ? SeriesDetail::maximums_and_minimums : SeriesDetail::maximums;
  for_each_job_ad(query_, [&](const JobAd& ad) {
    if (!ad.has_measurements()) return;
    record::Run run = make_run(ad);
    if (selection == record::SampleSelection::all_runs || run.violation_record) add_samples(ad, detail, run);
    visit(run);
  });
}

const std::optional<JobAd>& PoolSource::find_job_ad(const std::string& job_id) const {
  if (const auto entry = found_ads_.find(job_id); entry != found_ads_.end()) return entry->second;
  JobQuery query{.stops_at_first_match = true};
  if (is_job_or_cluster_id(job_id) && job_id.contains('.')) {
    query.job_or_cluster_id = job_id;
  } else {
    query.constraints.push_back("GlobalJobId =?= " + quote_ad_string(job_id, "the job id"));
  }
  std::optional<JobAd> found_ad;
  for_each_job_ad(query, [&](const JobAd& ad) { found_ad = ad; });
  return found_ads_[job_id] = std::move(found_ad);
}

std::vector<record::Run> PoolSource::find_runs(const std::string& job_id) const {
  const std::optional<JobAd>& ad = find_job_ad(job_id);
  if (!ad || !ad->has_measurements()) return {};
  record::Run run = make_run(*ad);
  add_samples(*ad, SeriesDetail::maximums, run);
  return {std::move(run)};
}

std::string PoolSource::describe_coverage() const { return "the queue or the history of this access point"; }

}  // namespace memwarden::pool
