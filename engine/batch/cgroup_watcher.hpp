// Reports the cgroups that are created and removed under a root, which may itself be created and removed.
#pragma once

#include <map>

#include "memwarden/host.hpp"

namespace memwarden {

class CgroupWatcher {
 public:
  struct Handlers {
    std::function<bool(std::string_view name)> filter = [](std::string_view) { return true; };
    // `is_new_cgroup` is false for a child that existed before the watcher.
    std::function<void(const CgroupHandle& cgroup, bool is_new_cgroup)> on_created;
    std::function<void(std::uint64_t inode)> on_removed;
  };

  CgroupWatcher(Host& host, std::string root, Handlers handlers);
  CgroupWatcher(const CgroupWatcher&) = delete;
  CgroupWatcher& operator=(const CgroupWatcher&) = delete;
  ~CgroupWatcher() = default;

 private:
  void watch_and_scan();
  void scan_children();
  void reconcile_child(const std::string& name);
  void schedule_retry(std::string_view path, std::errc error);

  Host& host_;
  std::string root_;
  Handlers handlers_;
  std::vector<SubscriptionHandle> watches_;
  std::map<std::string, std::uint64_t> children_;
  bool has_scanned_ = false;
  bool is_retry_scheduled_ = false;
  bool has_logged_error_ = false;
  std::unique_ptr<Timer> retry_timer_;
};

}  // namespace memwarden
