#include "pool/advise.hpp"

#include <algorithm>
#include <format>

#include "pool/json_output.hpp"
#include "pool/run_conversion.hpp"
#include "views/formatting.hpp"
#include "views/progress_line.hpp"

namespace memwarden::pool {
namespace {

constexpr std::int64_t max_bar_width = 40;

struct ObservedJobs {
  std::vector<JobObservation> jobs;
  std::int64_t unmeasured_count = 0;
  std::int64_t retried_count = 0;
};

void add_selector(const JobSelector& selector, JobQuery& query) {
  if (const auto& name = selector.cluster_or_name; name && is_job_or_cluster_id(*name)) {
    query.job_or_cluster_id = *name;
  } else if (name) {
    query.constraints.push_back(
        std::format("JobBatchName =?= {0} || Owner =?= {0}", quote_ad_string(*name, "the name")));
  }
  if (selector.batch_name)
    query.constraints.push_back("JobBatchName =?= " + quote_ad_string(*selector.batch_name, "--batch-name"));
  if (selector.owner) query.constraints.push_back("Owner =?= " + quote_ad_string(*selector.owner, "--owner"));
}

ObservedJobs read_observations(const JobQuery& query) {
  ObservedJobs observed;
  views::ProgressLine progress{std::nullopt};
  for_each_job_ad(query, [&](const JobAd& ad) {
    progress.count_run();
    if (ad.has_measurements()) {
      observed.jobs.push_back(make_observation(ad));
      observed.retried_count += ad.earlier_memory_hold_reason ? 1 : 0;
    } else {
      ++observed.unmeasured_count;
    }
  });
  return observed;
}

std::string format_histogram(std::span<const HistogramBin> bins) {
  const std::int64_t max_count = std::ranges::max(bins, {}, &HistogramBin::job_count).job_count;
  const auto get_width = [&](std::int64_t count) { return (count * max_bar_width + max_count - 1) / max_count; };
  std::string text = std::format("{:>17}  {:>7}\n", "PEAK, MiB", "JOBS");
  for (const HistogramBin& bin : bins) {
    text += std::format("{:>17}  {:>7}", std::format("{} to {}", bin.from.to_mib(), bin.to.to_mib()), bin.job_count);
    if (bin.job_count > 0) text += std::format("  {:█<{}}", "", get_width(bin.job_count));
    if (bin.stopped_count > 0) text += std::format(" {} stopped", bin.stopped_count);
    text += '\n';
  }
  return text;
}

std::string format_job_counts(const Advice& advice, const ObservedJobs& observed) {
  std::string text =
      std::format("{}: {} completed", views::format_count(std::ssize(observed.jobs), "job"), advice.completed_count);
  if (advice.stopped_count > 0) text += std::format(", {} stopped for memory", advice.stopped_count);
  if (advice.incomplete_count > 0) text += std::format(", {} running or interrupted", advice.incomplete_count);
  text += '.';
  if (observed.retried_count > 0) text += std::format(" {} ran again after a memory hold.", observed.retried_count);
  if (observed.unmeasured_count > 0)
    text += std::format(" Not counted: {} with no measurements.", observed.unmeasured_count);
  return text;
}

std::string format_advice_text(const Advice& advice, const ObservedJobs& observed) {
  std::string text = std::format(
      "{}\n\n{}\n"
      "Peak      {} to {}, median {}\n"
      "Request   median {}\n"
      "Wasted    {:.2f} of {:.2f} GiB-hours requested; with this advice, {:.2f}\n"
      "Advice    request_memory = {}\n",
      format_job_counts(advice, observed), format_histogram(advice.histogram), format_mib(advice.min_peak),
      format_mib(advice.max_peak), format_mib(advice.median_peak), format_mib(advice.median_request),
      advice.wasted_gib_hours, advice.requested_gib_hours, advice.wasted_gib_hours_with_advice,
      advice.request.to_mib());
  if (advice.is_lower_bound) text += "          It is based on jobs that did not complete, which may need more.\n";
  if (advice.outlier_count > 0)
    text += std::format("          It leaves out {} that may need more.\n",
                        views::format_count(advice.outlier_count, "outlier"));
  return text;
}

std::string format_advice_json(const Advice& advice, const ObservedJobs& observed) {
  Json histogram = Json::array();
  for (const HistogramBin& bin : advice.histogram) {
    histogram.push_back({{"from_mb", bin.from.to_mib()},
                         {"to_mb", bin.to.to_mib()},
                         {"jobs", bin.job_count},
                         {"stopped", bin.stopped_count}});
  }
  return format_json(
      {{"request_mb", advice.request.to_mib()},
       {"is_lower_bound", advice.is_lower_bound},
       {"jobs", observed.jobs.size()},
       {"completed", advice.completed_count},
       {"stopped", advice.stopped_count},
       {"incomplete", advice.incomplete_count},
       {"retried", observed.retried_count},
       {"outliers", advice.outlier_count},
       {"unmeasured", observed.unmeasured_count},
       {"median_request_mb", advice.median_request.is_limited() ? Json(advice.median_request.to_mib()) : Json()},
       {"min_peak_mb", advice.min_peak.to_mib()},
       {"median_peak_mb", advice.median_peak.to_mib()},
       {"max_peak_mb", advice.max_peak.to_mib()},
       {"requested_gib_hours", advice.requested_gib_hours},
       {"wasted_gib_hours", advice.wasted_gib_hours},
       {"wasted_gib_hours_with_advice", advice.wasted_gib_hours_with_advice},
       {"histogram", histogram}});
}

}  // namespace

void print_advice(const JobSelector& selector, JobQuery query, bool as_json) {
  add_selector(selector, query);
  const ObservedJobs observed = read_observations(query);
  if (observed.jobs.empty() && observed.unmeasured_count == 0)
    throw std::runtime_error{"no job in the queue or the history of this access point matches"};
  if (observed.jobs.empty()) {
    throw std::runtime_error{std::format("found {}, but none has measurements from a node with memwarden yet",
                                         views::format_count(observed.unmeasured_count, "job"))};
  }
  const Advice advice = compute_advice(observed.jobs);
  views::write_output(as_json ? format_advice_json(advice, observed) : format_advice_text(advice, observed));
  views::flush_output();
}

}  // namespace memwarden::pool
