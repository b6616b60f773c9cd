// What one daemon leaves to the next for each job, and its format.
#pragma once

#include <expected>
#include <string>
#include <vector>

#include "decide/accounting.hpp"
#include "memwarden/job_source.hpp"

namespace memwarden {

struct SavedCgroup {
  std::string path;
  std::uint64_t inode = 0;
  CgroupRole role = CgroupRole::main;
  Limits original_limits;
  std::optional<CounterSnapshot> counters;
  friend bool operator==(const SavedCgroup&, const SavedCgroup&) = default;
};

struct SavedJob {
  JobState state;  // without what update_job derives after a restart
  SourceState source_state;
  std::vector<SavedCgroup> cgroups;  // the main cgroup is first
  std::int64_t initial_oom_kills = 0;
  bool is_systemd_unit = false;
  bool has_changed_limits = false;
  Bytes fallback_memory_max;
  bool is_restored = false;  // its limits were restored, and no daemon has adopted it since
};

std::string serialize_saved_job(const SavedJob& job);
std::expected<SavedJob, std::string> parse_saved_job(std::string_view text);

}  // namespace memwarden
