// Derives where HTCondor puts jobs from its running processes, and finds the jobs that are not being monitored.
#pragma once

#include <set>

#include "batch/htcondor/cgroup_layout.hpp"

namespace memwarden {

struct RunningSlot {
  std::string name;
  pid_t starter_pid = 0;
  std::string base;  // the parent of the job's cgroup; empty if the job has no cgroup of its own
  bool is_container = false;
};

struct CondorProcesses {
  pid_t startd_pid = 0;  // zero if none runs as root
  std::string startd_cgroup;
  std::vector<RunningSlot> slots;
};

// Skips the starters in `known_starters`. `startd_pid` is where to look first. Blocks.
CondorProcesses scan_condor_processes(const ProcessTable& processes, pid_t startd_pid,
                                      const std::set<pid_t>& known_starters);

class JobLocator {
 public:
  struct Handlers {
    SlotCgroupWatcher::Handlers cgroups;
    // The starters of the jobs that are monitored.
    std::function<std::set<pid_t>()> list_known_starters;
  };

  // A `fixed_base` that is not empty is the only one watched.
  JobLocator(Host& host, const std::string& fixed_base, Handlers handlers);

  // Call when the startd has started or been reconfigured.
  void set_base_cgroup(const std::string& name);
  [[nodiscard]] const std::vector<std::string>& get_unmonitored_slots() const { return unmonitored_slots_; }

 private:
  void scan_processes();
  void handle_scan(const CondorProcesses& processes);
  void watch_base(const std::string& parent, std::string_view name);

  Host& host_;
  bool is_base_fixed_;
  Handlers handlers_;
  std::string base_cgroup_ = "htcondor";
  pid_t startd_pid_ = 0;
  bool is_scanning_ = false;
  std::map<pid_t, Time> unmatched_starters_;  // at the previous scan
  std::vector<std::string> unmonitored_slots_;
  std::map<std::string, SlotCgroupWatcher> watchers_;
  std::unique_ptr<Timer> scan_timer_;
  std::unique_ptr<TaskQueue> task_queue_;
};

}  // namespace memwarden
