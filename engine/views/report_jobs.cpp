#include "views/report_jobs.hpp"

#include <ranges>

#include "views/formatting.hpp"
#include "views/time_series.hpp"

namespace memwarden::views::report {
namespace {

constexpr std::int64_t max_points_per_chart = 120;
constexpr std::size_t within_request_index = outcome_names.size();
constexpr std::size_t over_request_index = within_request_index + 1;

Json describe_violation(const record::Run& run, const record::ViolationRecord& violation_record, Outcome outcome) {
  const Violation& violation = violation_record.violation;
  const JobPolicy& job_policy = violation_record.job_policy;
  return {{"id", format_job_id(run.description.job)},
          {"cluster", escape_text(run.cluster_label)},
          {"owner", escape_text(run.description.job.owner)},
          {"node", escape_text(run.node_name)},
          {"cause", get_name(violation.cause)},
          {"outcome", outcome_names.at(std::to_underlying(outcome))},
          {"time", to_unix_seconds(run.get_wall_time(violation.time))},
          {"elapsed_seconds", to_seconds(violation.time - run.description.start.monotonic)},
          {"reason", escape_text(format_hold_reason(job_policy, violation))},
          {"soft_bytes", to_bytes_or_null(job_policy.soft)},
          {"hard_bytes", to_bytes_or_null(job_policy.hard)}};
}

Json make_usage_series(const record::Run& run) {
  std::vector<UsagePoint> points = make_time_series(run);
  if (std::ssize(points) > max_points_per_chart) {
    const Duration end_time = points.back().elapsed;
    points = downsample_by_maximum(points, max_points_per_chart);
    points.back().elapsed = end_time;
  }
  Json::array_t times;
  Json::array_t usages;
  Json::array_t usages_with_cache;
  for (const UsagePoint& point : points) {
    times.emplace_back(to_seconds(point.elapsed));
    usages.emplace_back(point.usage.to_mib());
    usages_with_cache.emplace_back(point.usage_with_cache.to_mib());
  }
  return {{"elapsed_seconds", std::move(times)},
          {"usage_mib", std::move(usages)},
          {"with_cache_mib", std::move(usages_with_cache)}};
}

}  // namespace

Json TopElements::take_array() {
  Json array = Json::array();
  for (Json& element : elements_ | std::views::values) array.push_back(std::move(element));
  elements_.clear();
  return array;
}

void JobSelector::add_run(const record::Run& run) {
  const JobIdentity& job = run.description.job;
  const std::optional<Outcome> outcome = get_outcome(run);
  if (outcome && run.violation_record) {
    const record::ViolationRecord& violation_record = *run.violation_record;
    const std::int64_t time = run.get_wall_time(violation_record.violation.time).time_since_epoch().count();
    violations_.offer(time, [&] { return describe_violation(run, violation_record, *outcome); });
    usage_series_.offer(time, [&] { return make_usage_series(run); });
  }

  const Bytes request = run.get_job_policy().request;
  if (!request.is_limited()) return;
  const Bytes peak = run.get_peak();
  const std::size_t request_index = peak > request ? over_request_index : within_request_index;
  ScatterCategory& category = scatter_.at(outcome ? std::to_underlying(*outcome) : request_index);
  ++category.job_count;
  // The highest hashes are a uniform sample, which does not depend on the order of the runs.
  category.sample.offer(static_cast<std::int64_t>(std::hash<std::string>{}(job.id)), [&] {
    return Json{format_job_id(job), escape_text(job.owner), request.count, peak.count, run.is_peak_lower_bound()};
  });
}

Json JobSelector::take_scatter() {
  Json scatter = make_reserved_object(scatter_.size());
  const auto take_category = [&](const char* name, std::size_t index) {
    scatter[name] = {{"job_count", scatter_.at(index).job_count}, {"sample", scatter_.at(index).sample.take_array()}};
  };
  for (std::size_t index = 0; const char* name : outcome_names) take_category(name, index++);
  take_category("within_request", within_request_index);
  take_category("over_request", over_request_index);
  return scatter;
}

}  // namespace memwarden::views::report
