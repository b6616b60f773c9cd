#include "batch/cgroup_watcher.hpp"

#include <ranges>
#include <set>

#include "memwarden/log.hpp"

namespace memwarden {
namespace {

constexpr Duration watch_retry_delay{500};

}  // namespace

CgroupWatcher::CgroupWatcher(Host& host, std::string root, Handlers handlers)
    : host_(host), root_(std::move(root)), handlers_(std::move(handlers)), retry_timer_(host.add_timer([this] {
        is_retry_scheduled_ = false;
        watch_and_scan();
      })) {
  while (root_.ends_with('/')) root_.pop_back();
  watch_and_scan();
}

// A removed cgroup raises no event of its own while it is open, so each of its ancestors is watched too.
void CgroupWatcher::watch_and_scan() {
  std::vector<SubscriptionHandle> watches;
  const auto add_watch = [&](const std::string& path, DirectoryEvents events, auto handler) {
    auto watch = host_.watch_directory(path, events, std::move(handler));
    watch ? watches.push_back(std::move(*watch)) : schedule_retry(path, watch.error());
  };
  for (std::size_t end = host_.get_cgroup_mount().size(); end < root_.size(); end = root_.find('/', end + 1)) {
    const std::string child = root_.substr(end + 1, root_.find('/', end + 1) - end - 1);
    add_watch(root_.substr(0, end), DirectoryEvents::entries, [this, child](std::string_view name) {
      if (name == child) watch_and_scan();
    });
  }
  add_watch(root_, DirectoryEvents::entries_and_writes, [this](std::string_view name) {
    if (name.empty()) {
      watch_and_scan();
    } else if (name == "cgroup.subtree_control") {
      scan_children();
    } else {
      reconcile_child(std::string{name});
    }
  });
  watches_ = std::move(watches);
  scan_children();
}

void CgroupWatcher::scan_children() {
  auto names = children_ | std::views::keys | std::ranges::to<std::set>();
  const auto listed = host_.list_directory(root_, EntryType::directory);
  listed ? names.insert_range(*listed) : schedule_retry(root_, listed.error());
  for (const std::string& name : names) reconcile_child(name);
  has_scanned_ = has_scanned_ || !is_retry_scheduled_;
  has_logged_error_ = has_logged_error_ && is_retry_scheduled_;
}

// An event may be stale, so it only prompts a check of what has the name now.
void CgroupWatcher::reconcile_child(const std::string& name) {
  if (!handlers_.filter(name)) return;
  const std::string path = std::format("{}/{}", root_, name);
  const auto cgroup = host_.open_cgroup(path);
  if (!cgroup && !is_removed(cgroup.error())) {
    schedule_retry(path, cgroup.error());
    return;
  }
  if (const auto known = children_.find(name); known != children_.end()) {
    const std::uint64_t inode = known->second;
    if (cgroup && (*cgroup)->get_inode() == inode) return;
    children_.erase(known);
    handlers_.on_removed(inode);
  }
  if (!cgroup) return;
  children_.emplace(name, (*cgroup)->get_inode());
  handlers_.on_created(*cgroup, has_scanned_);
}

void CgroupWatcher::schedule_retry(std::string_view path, std::errc error) {
  if (is_removed(error) || std::exchange(is_retry_scheduled_, true)) return;
  retry_timer_->schedule(host_.get_time() + watch_retry_delay);
  if (std::exchange(has_logged_error_, true)) return;
  log::error("cannot watch {}, and will retry: {}{}", path, format_error(error),
             error == std::errc::no_space_on_device ? "; raise fs.inotify.max_user_watches" : "");
}

}  // namespace memwarden
