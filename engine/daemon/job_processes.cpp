#include "daemon/job_processes.hpp"

#include <algorithm>
#include <format>
#include <map>
#include <set>

#include "decide/accounting.hpp"
#include "decide/warning_targets.hpp"

namespace memwarden {
namespace {

// A job builds its own tree, so the walk is bounded. A job with more is held as a whole.
constexpr std::size_t max_payload_cgroups = 256;
constexpr std::size_t max_inspected_processes = 4096;

std::vector<ProcessStatus> read_statuses(const Host& host, const Cgroup& cgroup) {
  std::vector<ProcessStatus> statuses;
  for (const pid_t pid : cgroup.list_processes()) {
    if (statuses.size() == max_inspected_processes) break;
    if (auto status = host.get_processes().read_status(pid)) statuses.push_back(std::move(*status));
  }
  return statuses;
}

struct ProcessCgroups {
  std::set<std::string> occupied;
  std::set<std::string>
      pilot;  // those with the job's first process, or with the parent of a process in a cgroup beside them
};

ProcessCgroups locate_processes(const Host& host, const Cgroup& job) {
  const std::vector<ProcessStatus> processes = read_statuses(host, job);
  std::map<pid_t, std::string> paths;
  ProcessCgroups cgroups;
  for (const ProcessStatus& process : processes) {
    cgroups.occupied.insert(paths[process.id.pid] = host.get_processes().read_cgroup_path(process.id.pid));
  }
  const auto first = std::ranges::min_element(
      processes, {}, [](const ProcessStatus& process) { return std::pair{process.id.start_ticks, process.id.pid}; });
  if (first != processes.end()) cgroups.pilot.insert(paths.at(first->id.pid));
  for (const ProcessStatus& process : processes) {
    const auto parent = paths.find(process.parent);
    if (parent != paths.end() && !is_within_path(paths.at(process.id.pid), parent->second))
      cgroups.pilot.insert(parent->second);
  }
  return cgroups;
}

std::optional<Payload> read_payload(const Host& host, const std::string& path, std::size_t job_path_size) {
  const auto cgroup = host.open_cgroup(path);
  if (!cgroup) return std::nullopt;
  const auto totals = (*cgroup)->read_totals();
  const auto stat = (*cgroup)->read_stat();
  if (!totals || !stat || !(*cgroup)->read_populated().value_or(false)) return std::nullopt;
  const Bytes swap = (*cgroup)->read_swap_current().value_or(Bytes{});
  const Bytes usage = compute_usage(*stat, totals->current, swap, {}).get_usage(Metric::unreclaimable);
  return Payload{.path = path.substr(job_path_size + 1),
                 .inode = (*cgroup)->get_inode(),
                 .usage = usage,
                 .peak = usage,
                 .declared_size = (*cgroup)->read_declared_size()};
}

}  // namespace

bool send_warning_signal(const Host& host, std::span<const CgroupHandle> cgroups, int signal, bool is_requested) {
  bool was_sent = false;
  for (const CgroupHandle& cgroup : cgroups) {
    for (const pid_t pid : select_warning_targets(read_statuses(host, *cgroup), signal, is_requested)) {
      cgroup->send_signal(pid, signal);
      was_sent = true;
    }
  }
  return was_sent;
}

std::vector<Payload> list_payloads(const Host& host, const Cgroup& job, std::span<const Payload> baselines) {
  const ProcessCgroups located = locate_processes(host, job);
  std::vector<Payload> payloads;
  std::vector<std::string> paths{job.get_path()};
  for (std::size_t index = 0; index < paths.size(); ++index) {
    const std::string path = paths[index];
    const auto is_below = [&](const std::string& other) { return is_within_path(other, path); };
    if (std::ranges::none_of(located.occupied, is_below)) continue;
    const bool may_be_payload = index > 0 && std::ranges::none_of(located.pilot, is_below);
    // A cgroup with no processes of its own only groups payloads, unless its children lack the memory controller.
    const auto children = host.list_directory(path, EntryType::directory).value_or(std::vector<std::string>{});
    const bool is_group = !located.occupied.contains(path) && !children.empty() &&
                          host.open_cgroup(std::format("{}/{}", path, children.front()));
    if (may_be_payload && !is_group) {
      if (auto payload = read_payload(host, path, job.get_path().size())) payloads.push_back(std::move(*payload));
      continue;
    }
    if (paths.size() + children.size() > max_payload_cgroups) return {};
    for (const std::string& child : children) paths.push_back(std::format("{}/{}", path, child));
  }
  for (Payload& payload : payloads) {
    const auto earlier = std::ranges::find(baselines, payload.inode, &Payload::inode);
    if (earlier == baselines.end()) continue;
    payload.baseline = earlier->usage;
    payload.peak = std::max(payload.peak, earlier->peak);
  }
  return payloads;
}

std::optional<Payload> kill_one_payload(const Host& host, const Cgroup& job, std::span<const Payload> baselines) {
  const std::vector<Payload> payloads = list_payloads(host, job, baselines);
  const Payload* payload = select_payload(payloads);
  if (payload == nullptr) return std::nullopt;
  const auto opened = host.open_cgroup(std::format("{}/{}", job.get_path(), payload->path));
  if (!opened || (*opened)->get_inode() != payload->inode) return std::nullopt;

  // The pilot may reuse the cgroup, so its settings are put back.
  const Cgroup& cgroup = **opened;
  std::vector<std::pair<LimitFile, Bytes>> originals;
  for (const auto& [file, value] :
       {std::pair{LimitFile::oom_group, Bytes{1}}, {LimitFile::swap, Bytes{}}, {LimitFile::max, Bytes{}}}) {
    const auto original = cgroup.read_limit(file);
    if (!original || !cgroup.write_limit(file, value)) break;
    originals.emplace_back(file, *original);
  }
  const bool was_killed = originals.size() == 3;
  if (was_killed) cgroup.kill();
  for (const auto& [file, value] : originals) std::ignore = cgroup.write_limit(file, value);
  return was_killed ? std::optional{*payload} : std::nullopt;
}

std::optional<Bytes> read_clean_lazy_free(const Host& host, const Cgroup& cgroup) {
  const std::vector<pid_t> pids = cgroup.list_processes();
  if (pids.empty() || pids.size() > max_inspected_processes) return std::nullopt;
  Bytes total;
  for (const pid_t pid : pids) {
    const auto size = host.get_processes().read_lazy_free(pid);
    if (!size) return std::nullopt;
    total += *size;
  }
  return total;
}

}  // namespace memwarden
