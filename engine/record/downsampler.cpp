#include "record/downsampler.hpp"

#include <algorithm>
#include <tuple>

namespace memwarden::record {
namespace {

using namespace std::chrono_literals;

constexpr std::array metrics{Metric::unreclaimable, Metric::anon, Metric::working_set, Metric::total};

constexpr std::int64_t usage_tolerance_percent = 3;
constexpr std::int64_t cache_tolerance_percent = 8;
constexpr std::int64_t stall_tolerance_percent = 10;

// A rate limit keeps a job whose usage always changes from displacing others from the record. It allows burst_size
// samples, then one for each sustained_interval. Every samples_per_doubling beyond that double the tolerance.
constexpr Duration sustained_interval = 3min;
constexpr std::int64_t burst_size = 120;
constexpr std::int64_t samples_per_doubling = 16;
constexpr int max_increase_doublings = 6;
// Decreases keep a finer tolerance, or a short burst would appear to persist.
constexpr int max_decrease_doublings = 2;

constexpr Duration fast_change_interval = 10s;
constexpr Duration settling_time = 2s;
constexpr Duration max_emit_interval = 30min;

Bytes get_usage_with_spike(const JobSample& sample, Metric metric) {
  return sample.usage.get_usage(metric) + sample.spike;
}

Bytes compute_tolerance(const MemoryUsage& usage, Metric metric, Bytes request) {
  const Bytes scale = std::max(usage.get_usage(metric), request.is_limited() ? request / 4 : Bytes{});
  const bool counts_cache = metric == Metric::working_set || metric == Metric::total;
  const Bytes cache_tolerance = counts_cache ? usage.get_cache().scale_percent(cache_tolerance_percent) : Bytes{};
  return std::max({1_MiB, scale.scale_percent(usage_tolerance_percent), cache_tolerance});
}

bool have_different_conditions(const JobSample& left, const JobSample& right) {
  const auto get_flags = [](const JobSample& sample) {
    return std::tuple(sample.node_level, sample.swap_free, sample.has_swap_refaults, sample.has_file_refaults);
  };
  return get_flags(left) != get_flags(right) ||
         std::abs(left.stall_percent - right.stall_percent) >= stall_tolerance_percent;
}

// True if replay needs `sample` and its predecessor under every policy.
bool is_needed_for_replay(const JobSample& sample, const JobSample& previous) {
  return sample.after_restart || sample.carried_grace != Duration{} || sample.is_suspended != previous.is_suspended ||
         sample.node_action != previous.node_action;
}

}  // namespace

void Downsampler::add_sample(const JobSample& sample, bool can_terminate, bool must_record, const JobPolicy& job_policy,
                             const Sink& sink) {
  const Metric metric = job_policy.metric;
  const NumberedSample current{
      .sample = sample, .sequence_number = last_added_.sequence_number + 1, .can_terminate = can_terminate};
  const bool is_required = must_record || current.sequence_number == 1 || can_terminate != last_added_.can_terminate ||
                           is_needed_for_replay(sample, last_added_.sample);
  ChangeType change = is_required ? ChangeType::step : classify_change(sample, job_policy.request);
  const Duration time_since_emit = sample.time - last_emitted_.sample.time;

  if (change != ChangeType::none) {
    is_settling_ = time_since_emit < fast_change_interval;
  } else if (is_settling_ && time_since_emit >= settling_time) {
    is_settling_ = false;
    const Bytes drift = get_distance(sample.usage.get_usage(metric), last_emitted_.sample.usage.get_usage(metric));
    if (drift > compute_tolerance(sample.usage, metric, job_policy.request) / 8) change = ChangeType::gradual;
  } else if (time_since_emit >= max_emit_interval && sample.usage != last_emitted_.sample.usage) {
    change = ChangeType::gradual;
  }

  if (get_usage_with_spike(sample, metric) > get_usage_with_spike(peak_sample_.sample, metric)) peak_sample_ = current;
  if (get_usage_with_spike(sample, Metric::unreclaimable) >
      get_usage_with_spike(unreclaimable_peak_sample_.sample, Metric::unreclaimable))
    unreclaimable_peak_sample_ = current;
  if (change == ChangeType::step) emit_with_peak(last_added_, sink);
  if (change != ChangeType::none) emit_with_peak(current, sink);
  last_added_ = current;
}

void Downsampler::flush(const Sink& sink) { emit_with_peak(last_added_, sink); }

Downsampler::ChangeType Downsampler::classify_change(const JobSample& sample, Bytes request) const {
  const JobSample& emitted = last_emitted_.sample;
  const std::int64_t excess_count = (rate_limit_time_ - sample.time) / sustained_interval - burst_size;
  const auto doublings =
      static_cast<int>(std::clamp<std::int64_t>(excess_count / samples_per_doubling, 0, max_increase_doublings));
  if (doublings == 0 && have_different_conditions(sample, emitted)) return ChangeType::step;

  bool is_significant = false;
  bool is_step = false;
  for (const Metric metric : metrics) {
    const Bytes tolerance = compute_tolerance(sample.usage, metric, request);
    const Bytes max_increase = tolerance * (std::int64_t{1} << doublings);
    const Bytes max_decrease = tolerance * (std::int64_t{1} << std::min(doublings, max_decrease_doublings));
    const Bytes usage = sample.usage.get_usage(metric);
    const Bytes usage_with_spike = usage + sample.spike;
    const Bytes emitted_usage = emitted.usage.get_usage(metric);
    is_significant = is_significant || usage_with_spike > emitted_usage + max_increase ||
                     usage + max_decrease < emitted_usage ||
                     get_distance(sample.usage.swap, emitted.usage.swap) > max_increase ||
                     get_distance(sample.usage.shmem, emitted.usage.shmem) > max_increase ||
                     usage_with_spike > emitted_peaks_.at(std::to_underlying(metric)) + tolerance;
    is_step = is_step || get_distance(usage_with_spike, last_added_.sample.usage.get_usage(metric)) > tolerance;
  }
  if (!is_significant) return ChangeType::none;
  return is_step ? ChangeType::step : ChangeType::gradual;
}

// Emits pending peaks first, so that the recorded peaks are exact.
void Downsampler::emit_with_peak(const NumberedSample& numbered, const Sink& sink) {
  const auto [earlier, later] =
      std::ranges::minmax(peak_sample_, unreclaimable_peak_sample_, {}, &NumberedSample::sequence_number);
  if (earlier.sequence_number < numbered.sequence_number) emit_sample(earlier, sink);
  if (later.sequence_number < numbered.sequence_number) emit_sample(later, sink);
  emit_sample(numbered, sink);
}

void Downsampler::emit_sample(const NumberedSample& numbered, const Sink& sink) {
  if (numbered.sequence_number <= last_emitted_.sequence_number) return;
  const JobSample& sample = numbered.sample;
  sink({.sample = sample,
        .follows_omitted = numbered.sequence_number > last_emitted_.sequence_number + 1,
        .can_terminate = numbered.can_terminate});
  last_emitted_ = numbered;
  for (const Metric metric : metrics) {
    Bytes& peak = emitted_peaks_.at(std::to_underlying(metric));
    peak = std::max(peak, get_usage_with_spike(sample, metric));
  }
  constexpr Duration max_lead = sustained_interval * (burst_size + samples_per_doubling * (max_increase_doublings + 1));
  rate_limit_time_ = std::min(std::max(rate_limit_time_, sample.time) + sustained_interval, sample.time + max_lead);
}

}  // namespace memwarden::record
