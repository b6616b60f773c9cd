#include "views/report_nodes.hpp"

#include <algorithm>
#include <ranges>

namespace memwarden::views::report {
namespace {

// A running daemon records a row at least every ten minutes.
constexpr Duration max_row_interval = std::chrono::minutes{15};

Bytes get_available(const record::NodeRow& row) { return row.totals.sample.available; }

}  // namespace

Json summarize_node(const NodeHistory& node) {
  const record::NodeRow& row = *std::ranges::min_element(node.rows, {}, get_available);
  return {{"name", escape_text(node.name)},
          {"total_bytes", row.totals.sample.total.count},
          {"min_available_bytes", get_available(row).count},
          {"min_available_time", to_unix_seconds(row.time)}};
}

double compute_lent_gib_hours(const NodeHistory& node) {
  double gib_hours = 0;
  for (const auto& [row, next_row] : node.rows | std::views::pairwise) {
    const Duration interval = next_row.time - row.time;
    if (interval <= max_row_interval) gib_hours += to_gib_hours(row.totals.lent, interval);
  }
  return gib_hours;
}

Json make_node_series(const NodeHistory& node, std::int64_t interval_count) {
  const WallTime start_time = node.rows.front().time;
  const Duration interval = (node.rows.back().time - start_time) / interval_count + Duration{1};
  const auto is_same_interval = [&](const record::NodeRow& left, const record::NodeRow& right) {
    return (left.time - start_time) / interval == (right.time - start_time) / interval;
  };

  Json series;
  const auto append_point = [&](WallTime time, const std::optional<NodeTotals>& point) {
    const NodeTotals totals = point.value_or(NodeTotals{});
    series["time"].push_back(to_unix_seconds(time));
    for (const auto& [name, size] : {std::pair{"total_mib", totals.sample.total},
                                     {"requested_mib", totals.requested},
                                     {"used_mib", get_excess(totals.sample.total, totals.sample.available)},
                                     {"job_usage_mib", totals.usage},
                                     {"unaccounted_mib", totals.sample.unaccounted},
                                     {"lent_mib", totals.lent}}) {
      series[name].push_back(point && size.is_limited() ? Json(size.to_mib()) : Json());
    }
  };
  WallTime previous_time = start_time;
  for (const auto rows : node.rows | std::views::chunk_by(is_same_interval)) {
    const Duration gap = rows.front().time - previous_time;
    if (gap > max_row_interval) append_point(previous_time + gap / 2, std::nullopt);
    const record::NodeRow& row = *std::ranges::min_element(rows, {}, get_available);
    append_point(row.time, row.totals);
    previous_time = rows.back().time;
  }
  return series;
}

}  // namespace memwarden::views::report
