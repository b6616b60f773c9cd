// Converts a job ad to the types that the views and the advice take.
#pragma once

#include "pool/advice.hpp"
#include "pool/job_ad.hpp"
#include "record/run.hpp"

namespace memwarden::pool {

// The job's latest run, without samples. `ad` must have measurements.
record::Run make_run(const JobAd& ad);

enum class SeriesDetail : std::uint8_t {
  maximums,
  // Each maximum lies between two intervals of zero length that have its bucket's minimum. Replay takes the least of
  // three adjacent intervals as sustained usage, so it then never mistakes repeated bursts for that.
  maximums_and_minimums,
};

// Adds a coarse series to `run`, which is make_run(ad). An ad with no history gives one interval, at the peak.
void add_samples(const JobAd& ad, SeriesDetail detail, record::Run& run);

JobObservation make_observation(const JobAd& ad);

}  // namespace memwarden::pool
