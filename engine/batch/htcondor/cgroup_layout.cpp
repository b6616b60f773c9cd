#include "batch/htcondor/cgroup_layout.hpp"

#include <format>

namespace memwarden {
namespace {

constexpr std::string_view session_name = "sshd.slice";
constexpr std::string_view slice_suffix = ".slice";

CgroupHandle find_sibling_slice(const Host& host, const std::string& session_parent) {
  if (session_parent.ends_with(slice_suffix)) return nullptr;
  return host.open_cgroup(session_parent + std::string{slice_suffix}).value_or(nullptr);
}

CgroupHandle find_session_parent(const Host& host, const Cgroup& job) {
  const std::string& path = job.get_path();
  if (!path.ends_with(slice_suffix)) return nullptr;
  return host.open_cgroup(path.substr(0, path.size() - slice_suffix.size())).value_or(nullptr);
}

}  // namespace

// The name is EXECUTE and the slot's name, with underscores for slashes. An "@" alone would match systemd's instances.
bool is_slot_cgroup_name(std::string_view name) {
  return name.contains("_slot") || (name.contains('@') && name.contains('_') && !name.ends_with(".service"));
}

CgroupHandle find_ssh_session(const Host& host, const Cgroup& job) {
  const CgroupHandle parent = find_session_parent(host, job);
  const CgroupHandle session =
      parent ? host.open_cgroup(std::format("{}/{}", parent->get_path(), session_name)).value_or(nullptr) : nullptr;
  // An empty one that is older than the job was left by the slot's previous job.
  return session && (session->get_inode() > job.get_inode() || session->read_populated().value_or(false)) ? session
                                                                                                          : nullptr;
}

SlotCgroupWatcher::SlotCgroupWatcher(Host& host, const std::string& base, Handlers handlers)
    : host_(host),
      handlers_(std::move(handlers)),
      watcher_(host, base,
               {.filter = is_slot_cgroup_name,
                .on_created = std::bind_front(&SlotCgroupWatcher::handle_child, this),
                .on_removed = [this](std::uint64_t inode) {
                  if (session_watchers_.erase(inode) == 0) handlers_.on_removed(inode);
                }}) {}

void SlotCgroupWatcher::handle_child(const CgroupHandle& child, bool is_new_cgroup) {
  if (find_sibling_slice(host_, child->get_path())) {
    watch_sessions(*child);
    return;
  }
  handlers_.on_created(child, is_new_cgroup);
  // A session's parent outlives it, and is taken for an idle job until its slot runs the next one.
  const CgroupHandle parent = find_session_parent(host_, *child);
  if (parent && !session_watchers_.contains(parent->get_inode())) {
    handlers_.on_removed(parent->get_inode());
    watch_sessions(*parent);
  }
}

void SlotCgroupWatcher::watch_sessions(const Cgroup& parent) {
  session_watchers_.try_emplace(
      parent.get_inode(), host_, parent.get_path(),
      CgroupWatcher::Handlers{.filter = [](std::string_view name) { return name == session_name; },
                              .on_created =
                                  [this, path = parent.get_path()](const CgroupHandle&, bool) {
                                    if (const auto job = find_sibling_slice(host_, path))
                                      handlers_.on_ssh_session(job->get_inode());
                                  },
                              .on_removed = [](std::uint64_t) {}});
}

}  // namespace memwarden
