#include "views/report_totals.hpp"

#include <algorithm>
#include <ranges>

namespace memwarden::views::report {
namespace {

constexpr std::size_t max_ranked_groups = 100;

// The nearest-rank percentile. `values` must not be empty.
template <typename Value>
Value get_percentile(std::vector<Value> values, std::int64_t percent) {
  const auto nth = values.begin() + ((std::ssize(values) * percent + 99) / 100 - 1);
  std::ranges::nth_element(values, nth);
  return *nth;
}

Bytes get_size_percentile(const JobGroup& group, Bytes JobSizes::* member, std::int64_t percent) {
  return get_percentile(group.sizes | std::views::transform(member) | std::ranges::to<std::vector>(), percent);
}

Json append_totals(Json object, const Totals& totals) {
  object["jobs"] = totals.job_count;
  for (const auto [name, count] : std::views::zip(outcome_names, totals.counts_by_outcome)) object[name] = count;
  object["requested_gib_hours"] = totals.requested_gib_hours;
  object["idle_gib_hours"] = totals.idle_gib_hours;
  return object;
}

Json append_group(Json object, const JobGroup& group) {
  // The percentile keeps one runaway job from determining the suggestion for thousands.
  const Bytes p95_peak = get_size_percentile(group, &JobSizes::peak, 95);
  object["request_bytes"] = to_bytes_or_null(get_size_percentile(group, &JobSizes::request, 50));
  object["median_peak_bytes"] = get_size_percentile(group, &JobSizes::peak, 50).count;
  object["p95_peak_bytes"] = p95_peak.count;
  object["suggested_request_bytes"] = suggest_request(p95_peak).count;
  return append_totals(std::move(object), group.totals);
}

// In descending order of idle memory.
Json list_totals(const std::map<std::string, Totals>& totals_by_name) {
  std::vector<std::pair<std::string_view, Totals>> entries(totals_by_name.begin(), totals_by_name.end());
  std::ranges::stable_sort(entries, std::greater{}, [](const auto& entry) { return entry.second.idle_gib_hours; });
  Json list = Json::array();
  for (const auto& [name, totals] : entries) list.push_back(append_totals({{"name", escape_text(name)}}, totals));
  return list;
}

// The groups with the highest positive scores, highest first.
template <typename Key>
Json rank_groups(const std::map<Key, JobGroup>& groups, const auto& get_score, const auto& describe_key) {
  std::vector<const std::pair<const Key, JobGroup>*> entries;
  for (const auto& entry : groups)
    if (get_score(entry.second.totals) > 0) entries.push_back(&entry);
  std::ranges::stable_sort(entries, std::greater{}, [&](const auto* entry) { return get_score(entry->second.totals); });
  Json list = Json::array();
  for (const auto* entry : entries | std::views::take(max_ranked_groups))
    list.push_back(append_group(std::apply(describe_key, entry->first), entry->second));
  return list;
}

// A GlobalJobId is "schedd#cluster.proc#time".
std::string get_schedd_name(const std::string& job_id) {
  const std::size_t separator = job_id.find('#');
  return separator == std::string::npos ? "" : job_id.substr(0, separator);
}

}  // namespace

Totals& Totals::operator+=(const Totals& other) {
  job_count += other.job_count;
  std::ranges::transform(counts_by_outcome, other.counts_by_outcome, counts_by_outcome.begin(), std::plus{});
  requested_gib_hours += other.requested_gib_hours;
  idle_gib_hours += other.idle_gib_hours;
  return *this;
}

void RunAggregator::add_run(const record::Run& run) {
  const JobIdentity& job = run.description.job;
  const JobSizes sizes{.request = run.get_job_policy().request, .peak = run.get_peak()};
  const Duration duration = std::max(run.get_duration(), Duration{});
  const std::optional<Outcome> outcome = get_outcome(run);

  Totals increment{.job_count = 1};
  if (sizes.request.is_limited()) {
    increment.requested_gib_hours = to_gib_hours(sizes.request, duration);
    increment.idle_gib_hours = to_gib_hours(get_excess(sizes.request, sizes.peak), duration);
    if (sizes.request > Bytes{})
      peak_percents_.push_back(100 * static_cast<double>(sizes.peak.count) / static_cast<double>(sizes.request.count));
  }
  if (outcome && run.violation_record) {
    increment.counts_by_outcome.at(std::to_underlying(*outcome)) = 1;
    totals_by_cause_[std::string(get_name(run.violation_record->violation.cause))] += increment;
  }
  totals_ += increment;
  totals_by_node_[run.node_name] += increment;
  auto& [owner, owner_totals] = *totals_by_owner_.try_emplace(job.owner).first;
  owner_totals += increment;

  const auto add_to_group = [&](JobGroup& group) {
    group.totals += increment;
    group.sizes.push_back(sizes);
  };
  if (sizes.request.is_limited()) add_to_group(groups_by_request_[{owner, sizes.request}]);
  if (!run.cluster_label.empty())
    add_to_group(groups_by_cluster_[{run.cluster_label, owner, *schedds_.insert(get_schedd_name(job.id)).first}]);

  total_hours_ += to_hours(duration);
  if (outcome == Outcome::evicted) {
    lost_hours_ += to_hours(duration);
  } else if (run.description.is_overcommitted) {
    ++gained_job_count_;
    gained_hours_ += to_hours(duration);
  }
}

Json RunAggregator::make_json() const {
  const auto get_idle = [](const Totals& totals) { return totals.idle_gib_hours; };
  const auto count_holds = [](const Totals& totals) {
    return totals.get_count(Outcome::held) + totals.get_count(Outcome::dry_run_held);
  };
  const auto describe_request = [](std::string_view owner, Bytes) { return Json{{"owner", escape_text(owner)}}; };
  const auto describe_cluster = [](std::string_view label, std::string_view owner, std::string_view schedd) {
    return Json{{"cluster", escape_text(label)}, {"schedd", escape_text(schedd)}, {"owner", escape_text(owner)}};
  };
  return {{"totals", append_totals({}, totals_)},
          {"median_peak_percent", peak_percents_.empty() ? Json() : Json(get_percentile(peak_percents_, 50))},
          {"by_cause", list_totals(totals_by_cause_)},
          {"by_owner", list_totals(totals_by_owner_)},
          {"by_node", list_totals(totals_by_node_)},
          {"most_idle_requests", rank_groups(groups_by_request_, get_idle, describe_request)},
          {"most_idle_clusters", rank_groups(groups_by_cluster_, get_idle, describe_cluster)},
          {"most_held_clusters", rank_groups(groups_by_cluster_, count_holds, describe_cluster)}};
}

Json RunAggregator::make_overcommit_json() const {
  return {{"jobs_gained", gained_job_count_},
          {"gained_job_hours", gained_hours_},
          {"evicted", totals_.get_count(Outcome::evicted)},
          {"lost_job_hours", lost_hours_},
          {"total_job_hours", total_hours_}};
}

}  // namespace memwarden::views::report
