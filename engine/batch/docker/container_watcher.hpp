// Watches container cgroups, and reports those that belong to a job.
#pragma once

#include <list>

#include "batch/cgroup_watcher.hpp"
#include "batch/docker/container_attribution.hpp"

namespace memwarden {

class ContainerWatcher {
 public:
  struct Handlers {
    std::function<std::vector<CandidateJob>()> list_candidates;
    std::function<void(const CgroupHandle&, const DockerUniverseName&, const Starter&, bool is_new_cgroup)>
        on_job_found;
    std::function<void(const CgroupHandle&, const ContainerOwner&, bool is_new_cgroup)> on_owner_found;
    std::function<void(std::uint64_t inode)> on_removed;
  };

  ContainerWatcher(Host& host, Handlers handlers);

 private:
  struct PendingContainer {
    CgroupHandle cgroup;
    bool is_new_cgroup = false;
    int attempt_count = 0;
    Time retry_time = Time::max();
  };

  void attribute_container(PendingContainer pending);
  void schedule_retry(PendingContainer pending);
  void retry_due_containers();

  Host& host_;
  Handlers handlers_;
  std::vector<PendingContainer> retries_;
  std::unique_ptr<Timer> retry_timer_;
  std::unique_ptr<TaskQueue> task_queue_;
  std::list<CgroupWatcher> watchers_;
};

}  // namespace memwarden
