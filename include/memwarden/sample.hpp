// Measurements of a job and of the node: the input of every decision, and what the record stores.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "memwarden/policy.hpp"
#include "memwarden/units.hpp"

namespace memwarden {

// A job's memory in disjoint parts, from which every metric is computed.
struct MemoryUsage {
  Bytes anon;
  Bytes shmem;          // tmpfs and shared memory segments
  Bytes other;          // page tables, kernel and socket buffers, locked files, hugetlb
  Bytes active_cache;   // active page cache and reclaimable slab
  Bytes inactive_file;  // inactive page cache, and released parts of huge pages
  Bytes swap;           // includes swap_cached
  Bytes swap_cached;    // RAM that holds copies of swapped pages: the swap cache and zswap. Not a further part.

  [[nodiscard]] constexpr Bytes get_unreclaimable() const { return anon + shmem + other; }
  [[nodiscard]] constexpr Bytes get_cache() const { return active_cache + inactive_file; }
  [[nodiscard]] constexpr Bytes get_resident_usage(Metric metric) const {
    switch (metric) {
      case Metric::unreclaimable:
        return get_unreclaimable();
      case Metric::anon:
        return anon + shmem;
      case Metric::working_set:
        return get_unreclaimable() + active_cache;
      case Metric::total:
        return get_unreclaimable() + get_cache();
    }
    std::unreachable();
  }
  [[nodiscard]] constexpr Bytes get_usage(Metric metric) const { return get_resident_usage(metric) + swap; }

  friend constexpr MemoryUsage operator+(const MemoryUsage& left, const MemoryUsage& right) {
    return {.anon = left.anon + right.anon,
            .shmem = left.shmem + right.shmem,
            .other = left.other + right.other,
            .active_cache = left.active_cache + right.active_cache,
            .inactive_file = left.inactive_file + right.inactive_file,
            .swap = left.swap + right.swap,
            .swap_cached = left.swap_cached + right.swap_cached};
  }
  friend constexpr bool operator==(const MemoryUsage&, const MemoryUsage&) = default;
};

enum class NodeMemoryLevel : std::uint8_t {
  normal,
  low,  // available memory is under twice the reserve, so the kernel may be reclaiming from every job
  below_reserve,
  critical,  // under half the reserve
};

// What the node state machine requires of one job.
enum class NodeAction : std::uint8_t { none, pause, terminate, evict };

struct JobSample {
  Time time;
  MemoryUsage usage;
  Bytes spike;                     // since the previous sample, anon was this much above usage.anon
  Bytes possible_spike;            // an upper bound on that
  std::uint8_t stall_percent = 0;  // time stalled on memory; measured only while there are refaults
  bool has_swap_refaults = false;
  bool has_file_refaults = false;
  bool after_restart = false;  // the daemon was down for part of the time since the previous sample
  bool swap_free = false;      // the node has free swap
  NodeMemoryLevel node_level = NodeMemoryLevel::normal;
  NodeAction node_action = NodeAction::none;
  bool is_suspended = false;  // the batch system has frozen the job, so its grace does not run
  Duration carried_grace{};   // grace used before a checkpoint restart, added at this sample
  friend constexpr bool operator==(const JobSample&, const JobSample&) = default;
};

struct NodeSample {
  Time time;
  Bytes total;
  Bytes available;
  Bytes unaccounted;  // in use, but in no kernel counter and charged to no cgroup: mostly drivers' buffers
  Bytes swap_total;
  Bytes swap_free;
  bool is_cgroup_limit = false;  // `total` and `available` are those of a limited cgroup above the jobs

  [[nodiscard]] constexpr bool has_free_swap() const { return swap_free > swap_total / 100; }
};

}  // namespace memwarden
