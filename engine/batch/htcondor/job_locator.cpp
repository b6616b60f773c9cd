#include "batch/htcondor/job_locator.hpp"

#include <algorithm>
#include <filesystem>

#include "batch/htcondor/starter.hpp"
#include "memwarden/log.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

constexpr Duration scan_interval = 15s;
// A job that has just started may not have been matched to its starter yet.
constexpr Duration confirmation_delay = 5s;
// `docker start` outlives the container's cgroup, and precedes it, by as long as dockerd takes.
constexpr Duration container_confirmation_delay = 45s;
// Finding the startd reads all of /proc.
constexpr Duration startd_search_interval = 5min;

// A glidein runs a startd of its own, but not as root.
bool is_node_startd(const ProcessTable& processes, pid_t pid) {
  const auto process = processes.read_status(pid);
  return process && process->name == "condor_startd" && process->real_uid == 0;
}

std::string find_base_of(std::string_view cgroup_path) {
  std::string base;
  for (; cgroup_path.contains('/'); cgroup_path = get_parent_path(cgroup_path)) {
    if (is_slot_cgroup_name(get_base_name(cgroup_path))) base = get_parent_path(cgroup_path);
  }
  return base;
}

// Empty while the starter is transferring files or running a hook.
std::optional<RunningSlot> find_running_slot(const ProcessTable& processes, pid_t starter_pid) {
  for (const pid_t child : processes.list_children(starter_pid)) {
    const std::string base = find_base_of(processes.read_cgroup_path(child));
    const std::vector<std::string> command = processes.read_arguments(child);
    const bool is_container = std::ranges::contains(command, "start") && command.back().starts_with("HTCJob");
    if (base.empty() && !is_container && !processes.has_environment_variable(child, "_CONDOR_JOB_PIDS")) continue;
    const std::vector<std::string> arguments = processes.read_arguments(starter_pid);
    const auto option = std::ranges::find(arguments, "-a");
    return RunningSlot{
        .name = arguments.end() - option > 1 ? *std::next(option) : std::format("starter {}", starter_pid),
        .starter_pid = starter_pid,
        .base = base,
        .is_container = is_container};
  }
  return std::nullopt;
}

}  // namespace

CondorProcesses scan_condor_processes(const ProcessTable& processes, pid_t startd_pid,
                                      const std::set<pid_t>& known_starters) {
  if (startd_pid == 0 || !is_node_startd(processes, startd_pid)) {
    const std::vector<pid_t> pids = processes.find_by_name("condor_startd");
    const auto found = std::ranges::find_if(pids, std::bind_front(is_node_startd, std::cref(processes)));
    if (found == pids.end()) return {};
    startd_pid = *found;
  }
  CondorProcesses result{.startd_pid = startd_pid, .startd_cgroup = processes.read_cgroup_path(startd_pid)};
  for (const pid_t pid : processes.list_children(startd_pid)) {
    if (known_starters.contains(pid) || !read_starter_status(processes, pid)) continue;
    if (auto slot = find_running_slot(processes, pid)) result.slots.push_back(std::move(*slot));
  }
  return result;
}

JobLocator::JobLocator(Host& host, const std::string& fixed_base, Handlers handlers)
    : host_(host),
      is_base_fixed_(!fixed_base.empty()),
      handlers_(std::move(handlers)),
      scan_timer_(host.add_timer([this] { scan_processes(); })),
      task_queue_(host.make_task_queue(1)) {
  if (is_base_fixed_) watchers_.try_emplace(fixed_base, host, fixed_base, handlers_.cgroups);
  set_base_cgroup(base_cgroup_);
}

// The usual bases are watched at once, so that after a crash no job waits for the scan.
void JobLocator::set_base_cgroup(const std::string& name) {
  base_cgroup_ = name;
  for (const char* parent : {"/system.slice/condor.service", "/system.slice", ""})
    watch_base(host_.get_cgroup_mount() + parent, name);
  scan_timer_->schedule(host_.get_time());
}

void JobLocator::watch_base(const std::string& parent, std::string_view name) {
  const std::string base = std::filesystem::path{std::format("{}/{}/", parent, name)}.lexically_normal().parent_path();
  if (!is_base_fixed_ && is_within_path(base, host_.get_cgroup_mount()))
    watchers_.try_emplace(base, host_, base, handlers_.cgroups);
}

void JobLocator::scan_processes() {
  if (std::exchange(is_scanning_, true)) {
    scan_timer_->schedule(host_.get_time() + 100ms);
    return;
  }
  scan_timer_->schedule(host_.get_time() + startd_search_interval);
  task_queue_->post(
      [&processes = host_.get_processes(), startd_pid = startd_pid_, known = handlers_.list_known_starters()](
          const std::stop_token&) { return scan_condor_processes(processes, startd_pid, known); },
      [this](const CondorProcesses& processes) { handle_scan(processes); });
}

void JobLocator::handle_scan(const CondorProcesses& processes) {
  is_scanning_ = false;
  const bool had_startd = std::exchange(startd_pid_, processes.startd_pid) != 0;
  // A starter puts BASE_CGROUP beside its own cgroup, which is the startd's.
  if (!processes.startd_cgroup.empty()) watch_base(std::string{get_parent_path(processes.startd_cgroup)}, base_cgroup_);

  const std::set<pid_t> known = handlers_.list_known_starters();
  const Time now = host_.get_time();
  std::map<pid_t, Time> unmatched;
  std::vector<std::string> unmonitored;
  for (const RunningSlot& slot : processes.slots) {
    if (known.contains(slot.starter_pid)) continue;
    if (!slot.base.empty()) watch_base(slot.base, "");
    const Time first_seen = unmatched_starters_.try_emplace(slot.starter_pid, now).first->second;
    unmatched.emplace(slot.starter_pid, first_seen);
    if (now - first_seen < (slot.is_container ? container_confirmation_delay : confirmation_delay)) continue;
    unmonitored.push_back(slot.name);
    if (!std::ranges::contains(unmonitored_slots_, slot.name)) {
      log::error("{} is running a job that has no matching cgroup, so it is not enforced; run `memwarden doctor`",
                 slot.name);
    }
  }
  const bool needs_confirmation = unmatched.size() > unmonitored.size();
  unmatched_starters_ = std::move(unmatched);
  unmonitored_slots_ = std::move(unmonitored);
  if (startd_pid_ != 0 || had_startd)
    scan_timer_->schedule(now + (needs_confirmation ? confirmation_delay : scan_interval));
}

}  // namespace memwarden
