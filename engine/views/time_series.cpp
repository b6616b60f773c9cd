#include "views/time_series.hpp"

#include <algorithm>
#include <utility>

namespace memwarden::views {

std::vector<UsagePoint> make_time_series(const record::Run& run) {
  std::vector<UsagePoint> points;
  const auto add_point = [&](Time time, const MemoryUsage& usage, Bytes spike) {
    const Duration earliest = points.empty() ? Duration{} : points.back().elapsed + Duration{1};
    points.push_back({.elapsed = std::max(time - run.description.start.monotonic, earliest),
                      .usage = usage.get_usage(run.get_job_policy().metric) + spike,
                      .usage_with_cache = usage.get_usage(Metric::total) + spike});
  };
  Time interval_start = run.description.start.monotonic;
  for (const auto& [sample, follows_omitted, can_terminate] : run.samples) {
    if (run.is_coarse) add_point(std::exchange(interval_start, sample.time), sample.usage, {});
    if (sample.spike > Bytes{}) add_point(sample.time - Duration{1}, sample.usage, sample.spike);
    add_point(sample.time, sample.usage, {});
  }
  if (!run.samples.empty() && run.progress.last_sample_time > run.samples.back().sample.time)
    add_point(run.progress.last_sample_time, run.samples.back().sample.usage, {});
  return points;
}

std::vector<UsagePoint> downsample_by_maximum(const std::vector<UsagePoint>& points, std::int64_t count) {
  if (points.empty()) return {};
  const auto total_duration = static_cast<double>(points.back().elapsed.count());
  const auto get_interval_start = [&](std::int64_t interval) {
    return Duration{
        static_cast<std::int64_t>(total_duration * static_cast<double>(interval) / static_cast<double>(count))};
  };
  std::vector<UsagePoint> intervals;
  UsagePoint previous;  // usage is constant until the next point
  auto next = points.begin();
  for (std::int64_t interval = 0; interval < count; ++interval) {
    UsagePoint maximum{.elapsed = get_interval_start(interval),
                       .usage = previous.usage,
                       .usage_with_cache = previous.usage_with_cache};
    for (; next != points.end() && (next->elapsed <= get_interval_start(interval + 1) || interval + 1 == count);
         previous = *next++) {
      maximum.usage = std::max(maximum.usage, next->usage);
      maximum.usage_with_cache = std::max(maximum.usage_with_cache, next->usage_with_cache);
    }
    intervals.push_back(maximum);
  }
  return intervals;
}

}  // namespace memwarden::views
