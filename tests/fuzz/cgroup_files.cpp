// Whatever the kernel's files say, the figures are in range and add up to no more than the total.
#include "decide/accounting.hpp"
#include "fuzz.hpp"
#include "kernel/keyed_file.hpp"
#include "kernel/meminfo.hpp"

void memwarden::fuzz(const std::string& text) {
  const Bytes current = parse_limit(text).value_or(1_GiB);
  require(current >= Bytes{} && current <= Bytes::unlimited(), "a limit is in range");
  const MemoryStat stat = parse_memory_stat(text);
  const MemoryUsage usage = compute_usage(stat, current, current, get_unattributed_charge(stat, current));
  for (const Bytes part : {usage.anon, usage.shmem, usage.other, usage.active_cache, usage.inactive_file, usage.swap}) {
    require(part >= Bytes{}, "no part is negative");
  }
  require(usage.get_resident_usage(Metric::total) <= current, "the parts fit in the total");
  const NodeSample node = add_zfs_arc(parse_meminfo(text, {}), text);
  require(node.unaccounted >= Bytes{} && node.unaccounted <= node.total, "unaccounted memory is part of the node's");
  const double pressure = parse_full_pressure(text).value_or(0);
  require(pressure >= 0 && pressure <= 100, "pressure is a share");
}
