#include "daemon/cgroup_sampler.hpp"

#include <algorithm>

namespace memwarden {
namespace {

// MEMCG_CHARGE_BATCH: each CPU charges this many pages in advance.
constexpr std::int64_t charge_batch_pages = 64;

}  // namespace

Result<JobSample> CgroupSampler::read_sample(const SampleOptions& options, const Limits& limits) {
  return cgroup_->read_totals().and_then([&](const MemoryTotals& totals) -> Result<JobSample> {
    if (needs_stat(totals, options)) return read_full_sample(totals, options, limits);
    return JobSample{.time = options.now, .usage = usage_};
  });
}

std::optional<CounterSnapshot> CgroupSampler::get_snapshot() const {
  if (!has_history_) return std::nullopt;
  return CounterSnapshot{.usage = usage_,
                         .peak = lifetime_peak_,
                         .pgfault = counts_.pgfault,
                         .thp_fault_alloc = counts_.thp_fault_alloc,
                         .pgsteal = counts_.pgsteal};
}

void CgroupSampler::restore_snapshot(const CounterSnapshot& snapshot) {
  has_history_ = true;
  usage_ = snapshot.usage;
  totals_.peak = lifetime_peak_ = snapshot.peak;
  counts_ = {.pgfault = snapshot.pgfault, .thp_fault_alloc = snapshot.thp_fault_alloc, .pgsteal = snapshot.pgsteal};
}

Bytes CgroupSampler::convert_pages(std::int64_t count) const {
  return system_info_.page_size * std::max<std::int64_t>(count, 0);
}

bool CgroupSampler::needs_stat(const MemoryTotals& totals, const SampleOptions& options) const {
  if (!last_stat_time_ || options.max_stat_age == Duration{} || rewritten_size_ > Bytes{}) return true;
  const bool is_stale = options.now - *last_stat_time_ >= options.max_stat_age;
  // The confirmation of an unattributed charge changes neither total.
  if (totals == totals_)
    return is_stale && get_excess(totals.current, usage_.get_usage(Metric::total)) > totals.current / 20 + 4_MiB;
  const Bytes highest = totals.peak > totals_.peak && totals.peak.is_limited() ? totals.peak : totals.current;
  return is_stale || get_excess(highest, usage_.get_cache()) > highest_usage_.scale_percent(101) + 512_KiB;
}

Result<JobSample> CgroupSampler::read_full_sample(MemoryTotals totals, const SampleOptions& options,
                                                  const Limits& limits) {
  const auto stat = cgroup_->read_stat();
  if (!stat) return std::unexpected{stat.error()};
  const auto current_after = cgroup_->read_current();
  if (!current_after) return std::unexpected{current_after.error()};
  const auto swap = options.has_swap ? cgroup_->read_swap_current() : Bytes{};
  if (!swap) return std::unexpected{swap.error()};

  const Bytes current = std::min(totals.current, *current_after);
  const Bytes precharged = convert_pages(charge_batch_pages * system_info_.cpu_count);
  const Bytes confirmed =
      charge_filter_.update(get_excess(get_unattributed_charge(*stat, current), precharged), options.now);
  JobSample sample{.time = options.now, .usage = compute_usage(*stat, current, *swap, confirmed)};
  const UnobservedPeak peak = estimate_unobserved_peak(get_interval(*stat, sample.usage, totals, limits));
  lazy_free_size_ = memwarden::get_lazy_free_size(*stat);
  const Bytes rewritten = std::min(std::exchange(rewritten_size_, {}), lazy_free_size_);
  sample.spike = std::max(has_history_ ? peak.certain : Bytes{}, rewritten);
  sample.possible_spike = std::max(peak.possible, rewritten);
  add_stalls(sample, *stat);

  if (totals.peak.is_limited()) lifetime_peak_ = std::max(lifetime_peak_, totals.peak);
  if (totals.peak > totals.current + 1_MiB && cgroup_->reset_peak()) totals.peak = *current_after;
  has_history_ = true;
  last_stat_time_ = options.now;
  totals_ = totals;
  counts_ = {.pgfault = stat->pgfault,
             .thp_fault_alloc = stat->thp_fault_alloc,
             .pgsteal = stat->pgsteal,
             .refault_anon = stat->workingset_refault_anon,
             .refault_file = stat->workingset_refault_file};
  usage_ = sample.usage;
  highest_usage_ = std::max(highest_usage_, usage_.get_unreclaimable() + sample.spike);
  return sample;
}

SampleInterval CgroupSampler::get_interval(const MemoryStat& stat, const MemoryUsage& usage, const MemoryTotals& totals,
                                           const Limits& limits) const {
  SampleInterval interval{.previous = usage_,
                          .current = usage,
                          .faulted = convert_pages(stat.pgfault - counts_.pgfault) +
                                     system_info_.huge_page_size * (stat.thp_fault_alloc - counts_.thp_fault_alloc),
                          .reclaimed = convert_pages(stat.pgsteal - counts_.pgsteal),
                          .max_current = totals.peak,
                          .reached_max_current = totals.peak > totals_.peak && totals.peak.is_limited()};
  // Once cache has filled the limit, memory.peak rises no more. Reclaim then shows that the limit was reached again.
  const bool has_cache_shrunk = usage.get_cache() + 1_MiB < usage_.get_cache();
  if (!interval.reached_max_current && interval.reclaimed > Bytes{} && has_cache_shrunk) {
    const Bytes limit = std::min(limits.high, limits.max);
    interval.max_current = std::min(interval.max_current, limit);
    interval.reached_max_current = limit.is_limited() && interval.max_current > limit.scale_percent(99);
  }
  return interval;
}

void CgroupSampler::add_stalls(JobSample& sample, const MemoryStat& stat) const {
  if (!last_stat_time_) return;
  const std::int64_t anon_refaults = stat.workingset_refault_anon - counts_.refault_anon;
  const std::int64_t file_refaults = stat.workingset_refault_file - counts_.refault_file;
  sample.has_swap_refaults = anon_refaults > 0;
  sample.has_file_refaults = file_refaults > 0;
  if (!sample.has_swap_refaults && !sample.has_file_refaults) return;
  const double estimate = estimate_stall_percent(convert_pages(anon_refaults + file_refaults), sample.usage,
                                                 sample.time - *last_stat_time_);
  sample.stall_percent = static_cast<std::uint8_t>(cgroup_->read_pressure().value_or(estimate));
}

}  // namespace memwarden
