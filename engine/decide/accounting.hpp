// From the kernel's counters to a job's usage, and to its peak between two samples.
#pragma once

#include <cstdint>

#include "memwarden/counters.hpp"
#include "memwarden/sample.hpp"

namespace memwarden {

// The charge that no key of memory.stat accounts for. For a short time, that is only the statistics lagging.
Bytes get_unattributed_charge(const MemoryStat& stat, Bytes current);
// `confirmed_charge` is the part of the unattributed charge that has lasted long enough to count.
MemoryUsage compute_usage(const MemoryStat& stat, Bytes current, Bytes swap_current, Bytes confirmed_charge);
// Pages that were released with MADV_FREE. They stay on the file lists even if they are written again.
Bytes get_lazy_free_size(const MemoryStat& stat);

// Passes the unattributed charge that has outlasted the lag of memory.stat.
class UnattributedChargeFilter {
 public:
  Bytes update(Bytes charge, Time now);

 private:
  Bytes confirmed_;
  Bytes window_minimum_;
  Time window_start_;
};

struct SampleInterval {
  MemoryUsage previous, current;
  Bytes faulted;  // an upper bound on the growth of anon
  Bytes reclaimed;
  Bytes max_current;  // an upper bound on memory.current
  bool reached_max_current = false;
};

// Both are above the usage at the end of the interval.
struct UnobservedPeak {
  Bytes certain, possible;
};

UnobservedPeak estimate_unobserved_peak(const SampleInterval& interval);

// The counters at one sample. From them, the next daemon estimates the peak while none was running.
struct CounterSnapshot {
  MemoryUsage usage;
  Bytes peak;
  std::int64_t pgfault = 0, thp_fault_alloc = 0, pgsteal = 0;
  friend bool operator==(const CounterSnapshot&, const CounterSnapshot&) = default;
};

// The sample of a job with several cgroups.
JobSample merge_samples(JobSample left, const JobSample& right);
// For a kernel without PSI: a job that refaults a tenth of its size each second is taken to be fully stalled.
double estimate_stall_percent(Bytes refaulted, const MemoryUsage& usage, Duration elapsed);

}  // namespace memwarden
