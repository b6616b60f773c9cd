#include "views/report_data.hpp"

#include <algorithm>

#include "views/json_text.hpp"
#include "views/progress_line.hpp"
#include "views/report_jobs.hpp"
#include "views/report_nodes.hpp"
#include "views/report_totals.hpp"

namespace memwarden::views::report {
namespace {

// The nodes' charts share max_node_points, so that a page with hundreds of nodes loads.
constexpr std::int64_t max_node_points = 150'000;
constexpr std::int64_t min_points_per_node = 100;
constexpr std::int64_t max_points_per_node = 1000;

class SummaryBuilder {
 public:
  void add_run(const record::Run& run) {
    runs_.add_run(run);
    extend_period(run.description.start.wall, run.get_wall_time(run.progress.last_sample_time));
  }

  void add_node(const NodeHistory& node) {
    node_memory_.push_back(summarize_node(node));
    extend_period(node.rows.front().time, node.rows.back().time);
    lent_gib_hours_ += compute_lent_gib_hours(node);
    for (const record::NodeRow& row : node.rows) max_lent_ = std::max(max_lent_, row.totals.lent);
  }

  [[nodiscard]] std::int64_t get_points_per_node() const {
    const auto node_count = std::max<std::int64_t>(1, static_cast<std::int64_t>(runs_.get_node_count()));
    return std::clamp(max_node_points / node_count, min_points_per_node, max_points_per_node);
  }

  [[nodiscard]] Json make_json() const {
    Json summary{{"start_time", period_ ? Json(to_unix_seconds(period_->from)) : Json()},
                 {"end_time", period_ ? Json(to_unix_seconds(period_->to)) : Json()}};
    summary.update(runs_.make_json());
    summary["node_memory"] = node_memory_;
    summary["overcommit"] = make_overcommit_json();
    return summary;
  }

 private:
  void extend_period(WallTime from, WallTime to) {
    period_ = {.from = period_ ? std::min(period_->from, from) : from, .to = period_ ? std::max(period_->to, to) : to};
  }

  [[nodiscard]] Json make_overcommit_json() const {
    if (max_lent_ == Bytes{} && !runs_.has_overcommit()) return nullptr;
    Json overcommit = runs_.make_overcommit_json();
    overcommit["lent_gib_hours"] = node_memory_.empty() ? Json() : Json(lent_gib_hours_);
    overcommit["max_lent_bytes"] = node_memory_.empty() ? Json() : Json(max_lent_.count);
    return overcommit;
  }

  RunAggregator runs_;
  std::optional<record::TimeSpan> period_;
  Json::array_t node_memory_;
  double lent_gib_hours_ = 0;
  Bytes max_lent_;
};

// Reads `source` once, and returns the summary. The visitors receive what the summary counts.
Json summarize_source(const RunSource& source, const RunSource::RunVisitor& visit_run,
                      const std::function<void(const NodeHistory&, std::int64_t point_count)>& visit_node) {
  SummaryBuilder summary;
  ProgressLine progress(source.count_runs());
  source.for_each_run(record::SampleSelection::runs_with_violation, [&](const record::Run& run) {
    summary.add_run(run);
    visit_run(run);
    progress.count_run();
  });
  source.for_each_node([&](const NodeHistory& node) {
    if (node.rows.empty()) return;
    summary.add_node(node);
    visit_node(node, summary.get_points_per_node());
  });
  return summary.make_json();
}

}  // namespace

std::string make_summary_json(const RunSource& source) {
  return format_json(summarize_source(source, [](const auto&) {}, [](const auto&, std::int64_t) {}));
}

std::string make_page_json(const RunSource& source) {
  JobSelector jobs;
  Json node_series = Json::array();
  Json summary = summarize_source(
      source, [&](const record::Run& run) { jobs.add_run(run); },
      [&](const NodeHistory& node, std::int64_t point_count) {
        node_series.push_back(make_node_series(node, point_count));
      });
  Json page = make_reserved_object(5);
  page["summary"] = std::move(summary);
  page["node_series"] = std::move(node_series);
  page["scatter"] = jobs.take_scatter();
  page["violations"] = jobs.take_violations();
  page["usage_series"] = jobs.take_usage_series();
  return format_json(page);
}

}  // namespace memwarden::views::report
