// Any row from condor_q is refused or gives a run that can be replayed, and advice that covers it.
#include "pool/job_ad.hpp"

#include <algorithm>

#include "fuzz.hpp"
#include "pool/run_conversion.hpp"
#include "views/replay_evaluator.hpp"

void memwarden::fuzz(const std::string& text) {
  std::vector<pool::AdValue> row;
  pool::split_ad_row(text, row);
  const std::optional<pool::JobAd> ad = pool::parse_job_ad(row, {}, WallTime{std::chrono::years{57}});
  if (!ad || !ad->has_measurements()) return;

  record::Run run = pool::make_run(*ad);
  pool::add_samples(*ad, pool::SeriesDetail::maximums_and_minimums, run);
  require(std::ranges::is_sorted(run.samples, {}, [](const auto& recorded) { return recorded.sample.time; }),
          "samples are in time order");
  require(views::replay_run(run, resolve_job_policy({}, ad->job)).peak >= Bytes{}, "a replayed peak is not negative");

  const pool::JobObservation job = pool::make_observation(*ad);
  require(pool::compute_advice({&job, 1}).request >= job.peak, "the advice for one job covers its peak");
}
