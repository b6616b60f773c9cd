#include "kernel/meminfo.hpp"

#include <dirent.h>

#include <algorithm>
#include <array>
#include <format>
#include <numeric>

#include "kernel/hierarchy.hpp"
#include "kernel/keyed_file.hpp"

namespace memwarden {
namespace {

constexpr const char* pressure_path = "/proc/pressure/memory";
// Reading memory.stat is expensive, so it waits until unaccounted memory has changed by this much.
constexpr Bytes attribution_threshold = 64_MiB;

Bytes convert_kib(std::int64_t count) { return {std::min(count, Bytes::unlimited().count >> 10) * 1024}; }

}  // namespace

NodeSample parse_meminfo(std::string_view text, Time now) {
  std::int64_t total = 0;
  std::int64_t available = 0;
  std::int64_t swap_total = 0;
  std::int64_t swap_free = 0;
  // VmallocUsed is not among these, because drivers' buffers are often in it.
  std::array<std::int64_t, 11> accounted{};
  read_keys(text, {{"MemTotal", &total},
                   {"MemAvailable", &available},
                   {"SwapTotal", &swap_total},
                   {"SwapFree", &swap_free},
                   {"MemFree", &accounted.at(0)},
                   {"Active", &accounted.at(1)},
                   {"Inactive", &accounted.at(2)},
                   {"Unevictable", &accounted.at(3)},
                   {"Slab", &accounted.at(4)},
                   {"KernelStack", &accounted.at(5)},
                   {"PageTables", &accounted.at(6)},
                   {"SecPageTables", &accounted.at(7)},
                   {"Percpu", &accounted.at(8)},
                   {"Hugetlb", &accounted.at(9)},
                   {"Zswap", &accounted.at(10)}});
  return {.time = now,
          .total = convert_kib(total),
          .available = convert_kib(available),
          .unaccounted = get_excess(convert_kib(total), convert_kib(std::reduce(accounted.begin(), accounted.end()))),
          .swap_total = convert_kib(swap_total),
          .swap_free = convert_kib(swap_free)};
}

NodeSample add_zfs_arc(NodeSample sample, std::string_view arcstats) {
  Bytes size;
  Bytes min_size;
  // Each line is "name type value".
  for (const std::string_view line : split(arcstats, "\n")) {
    if (!line.starts_with("size ") && !line.starts_with("c_min ")) continue;
    const Bytes value = std::min(parse_limit(line.substr(line.rfind(' ') + 1)).value_or(Bytes{}), sample.total);
    (line.starts_with("size ") ? size : min_size) = value;
  }
  sample.available = std::min(sample.total, sample.available + get_excess(size, min_size));
  sample.unaccounted = get_excess(sample.unaccounted, size);
  return sample;
}

Bytes get_charge_outside_meminfo(const MemoryStat& stat) {
  return stat.sock + get_excess(stat.kernel, stat.kernel_in_meminfo);
}

Result<NodeSample> MeminfoReader::read_sample(Time now) {
  std::array<char, 16384> buffer;  // NOLINT(*-member-init): filled by the read
  const auto text = read_from_start(meminfo_, buffer);
  if (!text) return std::unexpected{text.error()};
  NodeSample sample = parse_meminfo(*text, now);
  refresh_attribution(sample.unaccounted);
  sample.unaccounted = get_excess(sample.unaccounted, charge_outside_meminfo_);
  return arcstats_ ? add_zfs_arc(sample, read_from_start(arcstats_, buffer).value_or("")) : sample;
}

void MeminfoReader::refresh_attribution(Bytes unaccounted) {
  if (unaccounted_at_refresh_ && get_distance(unaccounted, *unaccounted_at_refresh_) < attribution_threshold) return;
  unaccounted_at_refresh_ = unaccounted;
  if (!arcstats_) arcstats_ = open_file("/proc/spl/kstat/zfs/arcstats", O_RDONLY);
  charge_outside_meminfo_ = {};
  const std::string& mount = get_cgroup_mount();
  for (const std::string& name : list_directory(AT_FDCWD, mount.c_str(), DT_DIR).value_or(std::vector<std::string>{})) {
    const std::string stat = read_file(std::format("{}/{}/memory.stat", mount, name));
    charge_outside_meminfo_ += get_charge_outside_meminfo(parse_memory_stat(stat));
  }
}

std::optional<double> read_node_pressure() { return parse_full_pressure(read_file(pressure_path)); }

Fd open_pressure_trigger(Percent threshold) {
  // Without CAP_SYS_RESOURCE, the window must be a multiple of two seconds.
  constexpr std::int64_t window_us = 2'000'000;
  const auto stall_us = std::max<std::int64_t>(static_cast<std::int64_t>(window_us * threshold.value / 100), 1);
  Fd trigger = open_file(pressure_path, O_RDWR | O_NONBLOCK);
  // The kernel drops the last character.
  return write_all(trigger, std::format("some {} {}\n", stall_us, window_us)) ? std::move(trigger) : Fd{};
}

}  // namespace memwarden
