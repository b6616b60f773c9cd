#include "views/text_chart.hpp"

#include <algorithm>
#include <array>
#include <format>

#include "views/time_series.hpp"

namespace memwarden::views {
namespace {

constexpr std::int64_t column_count = 56;
constexpr std::int64_t row_count = 8;
constexpr std::array block_characters{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
constexpr std::int64_t steps_per_row = block_characters.size() - 1;

// The labels of the limits in (low, high].
std::string format_limit_labels(const JobPolicy& job_policy, Bytes low, Bytes high) {
  std::string labels;
  const auto append_label = [&](std::string_view limit_name, Bytes limit) {
    if (limit > low && limit <= high)
      labels += std::format("{} {} {}", labels.empty() ? "" : ",", limit_name, limit.to_mib());
  };
  append_label("request", job_policy.request);
  if (job_policy.soft != job_policy.request) append_label("soft", job_policy.soft);
  if (job_policy.hard != job_policy.soft) append_label("hard", job_policy.hard);
  return labels;
}

}  // namespace

std::string format_text_chart(const record::Run& run) {
  const std::vector<UsagePoint> points = make_time_series(run);
  const std::vector<UsagePoint> intervals = downsample_by_maximum(points, column_count);
  if (intervals.empty()) return {};
  const JobPolicy& job_policy = run.get_job_policy();
  Bytes axis_maximum = std::max(std::ranges::max(intervals, {}, &UsagePoint::usage).usage, 1_MiB * row_count);
  if (job_policy.request < axis_maximum * 3) axis_maximum = std::max(axis_maximum, job_policy.request);

  std::string text;
  for (std::int64_t row = row_count - 1; row >= 0; --row) {
    const Bytes row_maximum = axis_maximum * (row + 1) / row_count;
    const std::string limits = format_limit_labels(job_policy, axis_maximum * row / row_count, row_maximum);
    text += std::format("{:>9} ┤", row % 2 == 1 ? std::to_string(row_maximum.to_mib()) : "");
    for (const UsagePoint& interval : intervals) {
      const std::int64_t height =
          (interval.usage * (row_count * steps_per_row)).round_up(axis_maximum).count / axis_maximum.count;
      const std::int64_t steps = std::clamp<std::int64_t>(height - row * steps_per_row, 0, steps_per_row);
      text += steps == 0 && !limits.empty() ? "┈" : block_characters.at(steps);
    }
    text += limits;
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text + std::format("{:>9} └{:─<{}}\n{:>12}{:>{}}\n", 0, "", column_count, 0,
                            format_duration(points.back().elapsed), column_count - 1);
}

}  // namespace memwarden::views
