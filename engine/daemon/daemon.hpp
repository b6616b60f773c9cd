// The daemon on any Host. The service and the simulation both run this.
#pragma once

#include "daemon/node_monitor.hpp"

namespace memwarden {

class Daemon {
 public:
  // `recorder` may be null.
  Daemon(Host& host, Policy policy, bool is_dry_run, Recorder* recorder);

  // Keeps the current [jobs] and [record] tables.
  void reload_policy(Policy policy);
  // Saves every job. Unless `is_handing_over`, the caller destroys the daemon and then restores the jobs' limits.
  void stop(bool is_handing_over);

  [[nodiscard]] JobManager& get_manager() { return manager_; }
  [[nodiscard]] Snapshot take_snapshot() { return monitor_.take_snapshot(); }

 private:
  Host& host_;
  JobManager manager_;
  NodeMonitor monitor_;
  std::unique_ptr<Timer> orphan_timer_;
};

}  // namespace memwarden
