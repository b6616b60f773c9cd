// The cgroups that HTCondor creates under its base: those of jobs, and those of condor_ssh_to_job.
#pragma once

#include "batch/cgroup_watcher.hpp"

namespace memwarden {

bool is_slot_cgroup_name(std::string_view name);
// Where a job is NAME.slice, its ssh sessions are outside it, in NAME/sshd.slice. Null if it has none there.
CgroupHandle find_ssh_session(const Host& host, const Cgroup& job);

class SlotCgroupWatcher {
 public:
  struct Handlers {
    std::function<void(const CgroupHandle& job, bool is_new_cgroup)> on_created;
    std::function<void(std::uint64_t job_key)> on_removed;
    std::function<void(std::uint64_t job_key)> on_ssh_session;
  };

  SlotCgroupWatcher(Host& host, const std::string& base, Handlers handlers);

 private:
  void handle_child(const CgroupHandle& child, bool is_new_cgroup);
  void watch_sessions(const Cgroup& parent);

  Host& host_;
  Handlers handlers_;
  std::map<std::uint64_t, CgroupWatcher> session_watchers_;
  CgroupWatcher watcher_;
};

}  // namespace memwarden
