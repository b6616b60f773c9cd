#include "daemon/state_store.hpp"

#include "base/file.hpp"
#include "memwarden/log.hpp"

namespace memwarden {
namespace {

constexpr std::size_t max_state_file_size = std::size_t{1} << 20U;

std::string get_state_path(JobKey key) { return std::format("{}/{}", state_directory, key); }

}  // namespace

Result<void> StateStore::save_job(const SavedJob& job) const {
  return host_.replace_file(get_state_path(job.cgroups.front().inode), serialize_saved_job(job), 0600);
}

Result<std::optional<SavedJob>> StateStore::load_job(JobKey key) const {
  const std::string path = get_state_path(key);
  const auto text = host_.read_file(path, max_state_file_size);
  // A dry run by an ordinary user cannot read the directory.
  if (!text && (is_removed(text.error()) || text.error() == std::errc::permission_denied)) return std::nullopt;
  if (!text) return std::unexpected{text.error()};
  auto job = parse_saved_job(*text);
  if (job) return std::move(*job);
  log::error("cannot use {}: {}", path, job.error());
  return std::nullopt;
}

std::vector<JobKey> StateStore::list_keys() const {
  std::vector<JobKey> keys;
  const auto names = host_.list_directory(std::string{state_directory}, EntryType::file);
  for (const std::string& name : names.value_or(std::vector<std::string>{})) {
    if (const auto key = parse_integer_prefix<JobKey>(name); key && !name.contains('.')) keys.push_back(*key);
  }
  return keys;
}

void StateStore::remove_job(JobKey key) const { host_.remove_file(get_state_path(key)); }

Result<CgroupHandle> open_saved_cgroup(const Host& host, const SavedCgroup& saved) {
  auto cgroup = host.open_cgroup(saved.path);
  if (cgroup && (*cgroup)->get_inode() != saved.inode) return std::unexpected{std::errc::no_such_device};
  return cgroup;
}

}  // namespace memwarden
