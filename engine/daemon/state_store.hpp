// One SavedJob file for each job. The directory is on tmpfs, so no call blocks.
#pragma once

#include "daemon/saved_job.hpp"

namespace memwarden {

inline constexpr std::string_view state_directory = "/run/memwarden/jobs";

class StateStore {
 public:
  explicit StateStore(const Host& host) : host_(host) {}

  [[nodiscard]] Result<void> save_job(const SavedJob& job) const;
  // Empty if there is no file, or if it is malformed.
  [[nodiscard]] Result<std::optional<SavedJob>> load_job(JobKey key) const;
  [[nodiscard]] std::vector<JobKey> list_keys() const;
  void remove_job(JobKey key) const;

 private:
  const Host& host_;
};

// The cgroup counts as removed if its path now belongs to another.
Result<CgroupHandle> open_saved_cgroup(const Host& host, const SavedCgroup& saved);

}  // namespace memwarden
