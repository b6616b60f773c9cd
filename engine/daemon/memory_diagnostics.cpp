#include "daemon/memory_diagnostics.hpp"

#include <algorithm>
#include <format>
#include <ranges>
#include <set>

#include "decide/accounting.hpp"

namespace memwarden {
namespace {

constexpr std::size_t max_listed_names = 8;
constexpr std::size_t max_searched_cgroups = 4096;

std::string format_name_list(std::ranges::range auto&& names) {
  return names | std::views::take(max_listed_names) | std::views::join_with(std::string_view{", "}) |
         std::ranges::to<std::string>();
}

}  // namespace

std::string find_driver_memory_users(const Host& host, std::span<const JobCgroups> jobs) {
  const auto uses_driver = [&](const JobCgroups& job) {
    return std::ranges::any_of(job.cgroups, [&](const CgroupHandle& cgroup) {
      return std::ranges::any_of(cgroup->list_processes(),
                                 [&](pid_t pid) { return host.get_processes().has_driver_handle(pid); });
    });
  };
  auto users = jobs | std::views::filter(uses_driver) | std::ranges::to<std::vector>();
  if (users.empty()) users = jobs | std::views::filter(&JobCgroups::is_recent) | std::ranges::to<std::vector>();
  std::ranges::stable_partition(users, &JobCgroups::is_recent);
  return users.empty() ? "none" : format_name_list(users | std::views::transform(&JobCgroups::id));
}

std::string find_large_non_job_cgroups(const Host& host, std::span<const JobCgroups> jobs, Bytes min_size) {
  std::set<std::uint64_t> job_inodes;
  for (const JobCgroups& job : jobs) {
    for (const CgroupHandle& cgroup : job.cgroups) job_inodes.insert(cgroup->get_inode());
  }
  const std::string& mount = host.get_cgroup_mount();
  std::vector<std::pair<Bytes, std::string>> large;
  std::vector<std::string> paths{mount};
  for (std::size_t index = 0; index < paths.size() && index < max_searched_cgroups; ++index) {
    const std::string path = paths[index];
    const CgroupHandle cgroup = host.open_cgroup(path).value_or(nullptr);
    const Bytes current = cgroup ? cgroup->read_current().value_or(Bytes{}) : Bytes{};
    if (index > 0 && (!cgroup || job_inodes.contains(cgroup->get_inode()) || current < min_size)) continue;
    // Memory is charged to the deepest cgroup that has the memory controller.
    const auto children = host.list_directory(path, EntryType::directory).value_or(std::vector<std::string>{});
    if (!children.empty() && host.open_cgroup(std::format("{}/{}", path, children.front()))) {
      for (const std::string& child : children) paths.push_back(std::format("{}/{}", path, child));
    } else if (cgroup) {
      const Bytes size = compute_usage(cgroup->read_stat().value_or(MemoryStat{}), current, {}, {}).get_unreclaimable();
      if (size >= min_size) large.emplace_back(size, path.substr(mount.size() + 1));
    }
  }
  std::ranges::sort(large, std::greater{});
  return format_name_list(large | std::views::transform([](const auto& entry) {
                            return std::format("{} ({})", entry.second, format_mib(entry.first));
                          }));
}

}  // namespace memwarden
