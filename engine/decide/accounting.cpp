#include "decide/accounting.hpp"

#include <algorithm>

namespace memwarden {
namespace {

// The kernel flushes memory.stat at least every two seconds.
constexpr Duration max_statistics_lag{2500};

Bytes get_file_list_size(const MemoryStat& stat) { return stat.active_file + stat.inactive_file; }
Bytes get_unlocked_page_cache(const MemoryStat& stat) { return get_excess(stat.file, stat.shmem + stat.unevictable); }

// The unmapped parts of a huge page leave `anon`, but stay on the anon lists until reclaim splits the page.
Bytes get_deferred_split_size(const MemoryStat& stat) {
  return get_excess(stat.active_anon + stat.inactive_anon, stat.anon + stat.shmem + stat.swapcached);
}

// Pages on their way to or from the file lists are in neither list, so the larger of two counts is more accurate.
Bytes get_reclaimable(const MemoryStat& stat) {
  return std::max(get_file_list_size(stat), get_unlocked_page_cache(stat)) + stat.slab_reclaimable +
         get_deferred_split_size(stat);
}

// zswap's compressed copies are part of `kernel`, and their pages are in memory.swap.current too.
Bytes get_swap_copies(const MemoryStat& stat) { return stat.swapcached + stat.zswap; }

Bytes get_attributed_charge(const MemoryStat& stat) {
  const Bytes locked_files = std::min(stat.unevictable, get_excess(stat.file, stat.shmem + get_file_list_size(stat)));
  return stat.anon + stat.shmem + locked_files + get_excess(stat.kernel, stat.slab_reclaimable + stat.zswap) +
         stat.sock + stat.hugetlb;
}

}  // namespace

Bytes get_unattributed_charge(const MemoryStat& stat, Bytes current) {
  return get_excess(current, get_reclaimable(stat) + get_attributed_charge(stat) + get_swap_copies(stat));
}

MemoryUsage compute_usage(const MemoryStat& stat, Bytes current, Bytes swap_current, Bytes confirmed_charge) {
  const Bytes reclaimable = get_reclaimable(stat);
  const Bytes attributed = get_attributed_charge(stat);
  // A page in the swap cache can be dropped at any time, so it counts as swap alone. Some are still in `anon`.
  const Bytes swap_cached_anon =
      get_excess(stat.swapcached, get_excess(current, reclaimable + attributed + stat.zswap));
  // The two files are no snapshot. Subtracting from the total overestimates while cache grows, and adding the parts
  // overestimates while anon shrinks, so only the lower of the two cannot cause a false violation.
  const Bytes unreclaimable = std::min(get_excess(current, reclaimable + get_swap_copies(stat)),
                                       get_excess(attributed + confirmed_charge, swap_cached_anon));
  MemoryUsage usage{.anon = std::min(get_excess(stat.anon, swap_cached_anon), unreclaimable),
                    .swap = swap_current,
                    .swap_cached = get_swap_copies(stat)};
  usage.shmem = std::min(stat.shmem, unreclaimable - usage.anon);
  usage.other = unreclaimable - usage.anon - usage.shmem;
  const Bytes cache = std::min(current - unreclaimable, reclaimable);
  usage.inactive_file = std::min(stat.inactive_file + get_deferred_split_size(stat), cache);
  usage.active_cache = cache - usage.inactive_file;
  return usage;
}

Bytes get_lazy_free_size(const MemoryStat& stat) {
  return std::min(stat.anon, get_excess(get_file_list_size(stat), get_excess(stat.file, stat.shmem)));
}

Bytes UnattributedChargeFilter::update(Bytes charge, Time now) {
  window_minimum_ = std::min(window_minimum_, charge);
  if (now - window_start_ >= max_statistics_lag) {
    confirmed_ = std::exchange(window_minimum_, charge);
    window_start_ = now;
  }
  return confirmed_ = std::min(confirmed_, charge);
}

UnobservedPeak estimate_unobserved_peak(const SampleInterval& interval) {
  const Bytes usage = interval.current.get_unreclaimable();
  const Bytes reachable = interval.previous.get_unreclaimable() + interval.faulted;
  const Bytes surviving_cache = get_excess(interval.previous.get_cache(), interval.reclaimed);
  const auto get_peak_above_usage = [&](Bytes cache) {
    return get_excess(std::min(get_excess(interval.max_current, cache), reachable), usage);
  };

  // If more was reclaimed than the cache lost, files were being read or written, and they may explain the maximum.
  const Bytes lost_cache = get_excess(interval.previous.get_cache(), interval.current.get_cache());
  const bool is_cache_known = interval.reclaimed <= lost_cache.scale_percent(110) + 4_MiB;
  const Bytes certain = interval.reached_max_current && is_cache_known
                            ? get_peak_above_usage(std::max(surviving_cache, interval.current.get_cache()))
                            : Bytes{};
  // Anything smaller is the kernel's batching of charges.
  return {.certain = certain > 1_MiB + usage / 100 ? certain : Bytes{},
          .possible = get_peak_above_usage(std::min(surviving_cache, interval.current.get_cache()))};
}

JobSample merge_samples(JobSample left, const JobSample& right) {
  left.usage = left.usage + right.usage;
  // The spikes of two cgroups need not have been simultaneous.
  left.spike = std::max(left.spike, right.spike);
  left.possible_spike += right.possible_spike;
  left.stall_percent = std::max(left.stall_percent, right.stall_percent);
  left.has_swap_refaults = left.has_swap_refaults || right.has_swap_refaults;
  left.has_file_refaults = left.has_file_refaults || right.has_file_refaults;
  return left;
}

double estimate_stall_percent(Bytes refaulted, const MemoryUsage& usage, Duration elapsed) {
  const double seconds = std::chrono::duration<double>{std::max(elapsed, Duration{1})}.count();
  const auto size = static_cast<double>(std::max(usage.get_usage(Metric::total), 1_MiB).count);
  return std::min(100.0, 1000 * static_cast<double>(refaulted.count) / size / seconds);
}

}  // namespace memwarden
