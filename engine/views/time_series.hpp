// A run's usage as a time series, for charts.
#pragma once

#include <vector>

#include "record/run.hpp"

namespace memwarden::views {

struct UsagePoint {
  Duration elapsed{};
  Bytes usage;
  Bytes usage_with_cache;
};

// One point for each sample and each spike, and one at the run's end if that is later than its last sample.
std::vector<UsagePoint> make_time_series(const record::Run& run);
// The maxima in each of `count` equal intervals, from time zero to the last point.
std::vector<UsagePoint> downsample_by_maximum(const std::vector<UsagePoint>& points, std::int64_t count);

}  // namespace memwarden::views
