// The node's memory and its PSI.
#pragma once

#include <optional>
#include <string_view>

#include "base/file.hpp"
#include "memwarden/counters.hpp"
#include "memwarden/sample.hpp"

namespace memwarden {

NodeSample parse_meminfo(std::string_view text, Time now);
// ZFS's ARC is in no line of /proc/meminfo, and shrinks to c_min under pressure.
NodeSample add_zfs_arc(NodeSample sample, std::string_view arcstats);
// What a cgroup is charged for that no line of /proc/meminfo includes: socket and pipe buffers, and vmalloc.
Bytes get_charge_outside_meminfo(const MemoryStat& stat);

class MeminfoReader {
 public:
  Result<NodeSample> read_sample(Time now);

 private:
  void refresh_attribution(Bytes unaccounted);

  Fd meminfo_ = open_file("/proc/meminfo", O_RDONLY);
  Fd arcstats_;
  Bytes charge_outside_meminfo_;
  std::optional<Bytes> unaccounted_at_refresh_;
};

// The share of recent time in which all tasks stalled on memory. Empty without PSI.
std::optional<double> read_node_pressure();
// Polls as POLLPRI when some task has stalled for `threshold` of the time. Closed without PSI.
Fd open_pressure_trigger(Percent threshold);

}  // namespace memwarden
