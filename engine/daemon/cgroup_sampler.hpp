// Samples one cgroup, and reads memory.stat only when memory.current or memory.peak has changed enough to matter.
#pragma once

#include "decide/accounting.hpp"
#include "memwarden/host.hpp"

namespace memwarden {

struct SampleOptions {
  Time now;
  Duration max_stat_age{};  // how long a change that cannot be a new peak may go unread
  bool has_swap = false;
};

class CgroupSampler {
 public:
  // Unless `is_new_cgroup`, the counters include cache that was never observed.
  CgroupSampler(CgroupHandle cgroup, const SystemInfo& system_info, bool is_new_cgroup)
      : cgroup_(std::move(cgroup)), system_info_(system_info), has_history_(is_new_cgroup) {}

  // `limits` are the cgroup's current ones.
  Result<JobSample> read_sample(const SampleOptions& options, const Limits& limits);
  [[nodiscard]] const MemoryUsage& get_usage() const { return usage_; }
  [[nodiscard]] Bytes get_lazy_free_size() const { return lazy_free_size_; }
  // Adds MADV_FREE pages that were written again to the next sample's spike.
  void set_rewritten_size(Bytes size) { rewritten_size_ = size; }

  [[nodiscard]] std::optional<CounterSnapshot> get_snapshot() const;
  void restore_snapshot(const CounterSnapshot& snapshot);

 private:
  struct EventCounts {
    std::int64_t pgfault = 0, thp_fault_alloc = 0, pgsteal = 0, refault_anon = 0, refault_file = 0;
  };

  [[nodiscard]] bool needs_stat(const MemoryTotals& totals, const SampleOptions& options) const;
  Result<JobSample> read_full_sample(MemoryTotals totals, const SampleOptions& options, const Limits& limits);
  [[nodiscard]] SampleInterval get_interval(const MemoryStat& stat, const MemoryUsage& usage,
                                            const MemoryTotals& totals, const Limits& limits) const;
  void add_stalls(JobSample& sample, const MemoryStat& stat) const;
  [[nodiscard]] Bytes convert_pages(std::int64_t count) const;

  CgroupHandle cgroup_;
  const SystemInfo& system_info_;
  bool has_history_;

  std::optional<Time> last_stat_time_;
  MemoryTotals totals_;
  EventCounts counts_;
  MemoryUsage usage_;
  Bytes highest_usage_;
  Bytes lifetime_peak_;  // what a new descriptor of memory.peak would read
  Bytes lazy_free_size_, rewritten_size_;
  UnattributedChargeFilter charge_filter_;
};

}  // namespace memwarden
