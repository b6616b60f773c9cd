#include "pool/advice.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace memwarden::pool {
namespace {

// Among hundreds of jobs, one runaway should be retried rather than set the request of all.
constexpr std::size_t covered_percent = 99;
// One peak says little about the next. The margin narrows as a standard error does, down to a floor for drift.
constexpr double single_job_headroom = 0.25;
constexpr double min_headroom = 0.05;
// HTCondor rounds requests up to this by default.
constexpr Bytes max_request_unit = 128_MiB;
constexpr std::int64_t max_bin_count = 12;

double to_gib_hours(Bytes size, Duration duration) {
  return static_cast<double>(size.count) / static_cast<double>((1_GiB).count) *
         std::chrono::duration<double, std::ratio<3600>>{duration}.count();
}

// By the nearest-rank method. Zero if `sizes` is empty.
Bytes compute_percentile(std::vector<Bytes> sizes, std::size_t percent) {
  if (sizes.empty()) return {};
  const auto element = sizes.begin() + static_cast<std::ptrdiff_t>((sizes.size() * percent + 99) / 100 - 1);
  std::ranges::nth_element(sizes, element);
  return *element;
}

std::vector<Bytes> collect_sizes(std::span<const JobObservation> jobs, Bytes JobObservation::* member) {
  std::vector<Bytes> sizes;
  sizes.reserve(jobs.size());
  for (const JobObservation& job : jobs) sizes.push_back(job.*member);
  return sizes;
}

Bytes compute_request_with_headroom(const JobObservation& job, std::int64_t completed_count) {
  if (job.completion == JobCompletion::stopped_for_memory) return job.required_request;
  const double headroom =
      std::max(min_headroom, single_job_headroom / std::sqrt(std::max<std::int64_t>(completed_count, 1)));
  const Bytes request{std::llround(static_cast<double>(job.required_request.count) * (1 + headroom))};
  const Bytes unit = std::clamp(job.required_request / 8, 1_MiB, max_request_unit);
  return std::max(request, 1_MiB).round_up({static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(unit.count))});
}

// Incomplete jobs can only raise the request: many that have just started must not outvote those that have finished.
Bytes compute_request(std::span<const JobObservation> jobs, std::int64_t completed_count) {
  std::vector<Bytes> all_requests;
  std::vector<Bytes> ended_requests;
  for (const JobObservation& job : jobs) {
    all_requests.push_back(compute_request_with_headroom(job, completed_count));
    if (job.completion != JobCompletion::incomplete) ended_requests.push_back(all_requests.back());
  }
  return std::max(compute_percentile(std::move(ended_requests), covered_percent),
                  compute_percentile(std::move(all_requests), covered_percent));
}

// Bins of equal width, a power of two, up to `request`. One last bin has the peaks above it.
std::vector<HistogramBin> compute_histogram(std::span<const JobObservation> jobs, const Advice& advice) {
  const Bytes range = get_excess(std::min(advice.max_peak, advice.request), advice.min_peak);
  const auto min_width = static_cast<std::uint64_t>(std::max(range / (max_bin_count - 2), 1_MiB).count);
  const Bytes width{static_cast<std::int64_t>(std::bit_ceil(min_width))};
  std::vector<HistogramBin> bins;
  for (Bytes from = width * (advice.min_peak.count / width.count); from <= advice.min_peak + range; from += width)
    bins.push_back({.from = from, .to = from + width});
  if (advice.max_peak >= bins.back().to)
    bins.push_back({.from = bins.back().to, .to = (advice.max_peak + Bytes{1}).round_up(1_MiB)});
  for (const JobObservation& job : jobs) {
    HistogramBin& bin = *std::ranges::upper_bound(bins, job.peak, {}, &HistogramBin::to);
    ++bin.job_count;
    bin.stopped_count += job.completion == JobCompletion::stopped_for_memory ? 1 : 0;
  }
  return bins;
}

}  // namespace

double compute_wasted_gib_hours(const JobObservation& job) {
  if (!job.request.is_limited()) return 0;
  const bool was_stopped = job.completion == JobCompletion::stopped_for_memory;
  return to_gib_hours(was_stopped ? job.request : get_excess(job.request, job.peak), job.duration);
}

Advice compute_advice(std::span<const JobObservation> jobs) {
  const std::vector<Bytes> peaks = collect_sizes(jobs, &JobObservation::peak);
  const std::int64_t completed_count = std::ranges::count(jobs, JobCompletion::completed, &JobObservation::completion);
  Advice advice{.request = compute_request(jobs, completed_count),
                .completed_count = completed_count,
                .is_lower_bound = true,
                .median_request = compute_percentile(collect_sizes(jobs, &JobObservation::request), 50),
                .min_peak = std::ranges::min(peaks),
                .median_peak = compute_percentile(peaks, 50),
                .max_peak = std::ranges::max(peaks)};
  for (const JobObservation& job : jobs) {
    const Bytes job_request = compute_request_with_headroom(job, completed_count);
    advice.stopped_count += job.completion == JobCompletion::stopped_for_memory ? 1 : 0;
    advice.outlier_count += job_request > advice.request ? 1 : 0;
    if (job.completion == JobCompletion::completed && job_request == advice.request) advice.is_lower_bound = false;
    if (job.request.is_limited()) advice.requested_gib_hours += to_gib_hours(job.request, job.duration);
    advice.wasted_gib_hours += compute_wasted_gib_hours(job);

    JobObservation advised = job;
    advised.request = advice.request;
    advised.completion = job.peak > advice.request ? JobCompletion::stopped_for_memory : JobCompletion::completed;
    advice.wasted_gib_hours_with_advice += compute_wasted_gib_hours(advised);
  }
  advice.incomplete_count = std::ssize(jobs) - advice.completed_count - advice.stopped_count;
  advice.histogram = compute_histogram(jobs, advice);
  return advice;
}

}  // namespace memwarden::pool
