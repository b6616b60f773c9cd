// A cgroup's limits and raw counters, under the kernel's names.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "memwarden/units.hpp"

namespace memwarden {

struct Limits {
  Bytes high = Bytes::unlimited();
  Bytes max = Bytes::unlimited();
  Bytes swap = Bytes::unlimited();
  bool frozen = false;
  friend constexpr bool operator==(const Limits&, const Limits&) = default;
};

enum class LimitFile : std::uint8_t { high, max, swap, freeze, oom_group };

inline constexpr std::array limit_file_names{"memory.high", "memory.max", "memory.swap.max", "cgroup.freeze",
                                             "memory.oom.group"};
inline constexpr std::array managed_limit_files{LimitFile::high, LimitFile::max, LimitFile::swap, LimitFile::freeze};

// `file` is one of managed_limit_files. The value of cgroup.freeze is 0 or 1.
constexpr Bytes get_limit(const Limits& limits, LimitFile file) {
  return std::array{limits.high, limits.max, limits.swap, Bytes{limits.frozen ? 1 : 0}}.at(std::to_underlying(file));
}

constexpr void set_limit(Limits& limits, LimitFile file, Bytes value) {
  if (file == LimitFile::freeze) {
    limits.frozen = value.count == 1;
  } else {
    *std::array{&limits.high, &limits.max, &limits.swap}.at(std::to_underlying(file)) = value;
  }
}

// The keys of memory.stat that accounting uses. Sizes are bytes; the rest count pages or events.
struct MemoryStat {
  Bytes anon, file, shmem, kernel, sock, hugetlb, zswap, swapcached, unevictable;
  Bytes active_anon, inactive_anon, active_file, inactive_file, slab_reclaimable;
  Bytes kernel_in_meminfo;  // the part of `kernel` that /proc/meminfo has a line for
  std::int64_t pgfault = 0, thp_fault_alloc = 0, pgsteal = 0, workingset_refault_anon = 0, workingset_refault_file = 0;
};

struct MemoryTotals {
  Bytes current;
  Bytes peak;  // unlimited on a kernel without memory.peak
  friend constexpr bool operator==(const MemoryTotals&, const MemoryTotals&) = default;
};

struct MemoryEvents {
  std::int64_t limit_count = 0;  // `high` plus `max`
  std::int64_t oom_kill = 0;
};

struct SystemInfo {
  Bytes page_size = 4_KiB;
  Bytes huge_page_size = 2_MiB;
  std::int64_t cpu_count = 1;
};

}  // namespace memwarden
