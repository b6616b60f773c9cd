#include "kernel/hierarchy.hpp"

#include <libcgroup.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <cstdlib>
#include <format>
#include <memory>
#include <stdexcept>

#include "base/file.hpp"

namespace memwarden {
namespace {

std::string find_mount() {
  char* found = nullptr;
  const bool mounted = cgroup_init() == 0 && cgroup_get_subsys_mount_point("memory", &found) == 0;
  const std::unique_ptr<char, decltype(&std::free)> path{found, &std::free};
  if (!mounted) {
    throw std::runtime_error{
        "no cgroup hierarchy has the memory controller: boot without cgroup_disable=memory, and with "
        "systemd.unified_cgroup_hierarchy=1"};
  }
  struct statfs filesystem{};
  if (statfs(path.get(), &filesystem) != 0 || filesystem.f_type != CGROUP2_SUPER_MAGIC) {
    throw std::runtime_error{
        "the memory controller is on cgroup v1, and cgroup v2 is needed: boot with systemd.unified_cgroup_hierarchy=1"};
  }
  return path.get();
}

}  // namespace

const std::string& get_cgroup_mount() {
  static const std::string mount = find_mount();
  return mount;
}

std::string read_cgroup_path(pid_t pid) {
  const std::string memberships = read_file(std::format("/proc/{}/cgroup", pid));
  for (const std::string_view line : split(memberships, "\n")) {
    if (line.starts_with("0::/")) return get_cgroup_mount() + std::string{line.substr(line == "0::/" ? 4 : 3)};
  }
  return {};
}

}  // namespace memwarden
