#include "daemon/limit_restore.hpp"

#include <algorithm>
#include <set>

#include "daemon/cgroup_sampler.hpp"
#include "daemon/limit_writer.hpp"
#include "daemon/node_sampler.hpp"
#include "decide/limit_restore.hpp"
#include "memwarden/log.hpp"

namespace memwarden {
namespace {

struct OpenCgroup {
  SavedJob* job;
  SavedCgroup* saved;
  CgroupHandle cgroup;
  Limits current_limits;
};

std::vector<SavedJob> load_live_jobs(const Host& host, std::span<const JobKey> keys) {
  const StateStore store{host};
  std::vector<SavedJob> jobs;
  for (const JobKey key : keys) {
    std::optional<SavedJob> job = store.load_job(key).value_or(std::nullopt);
    if (!job) continue;
    const auto cgroup = open_saved_cgroup(host, job->cgroups.front());
    if (!cgroup && is_removed(cgroup.error())) store.remove_job(key);
    if (cgroup && job->has_changed_limits) jobs.push_back(std::move(*job));
  }
  return jobs;
}

std::vector<OpenCgroup> open_cgroups(const Host& host, std::span<SavedJob> jobs) {
  std::vector<OpenCgroup> cgroups;
  for (SavedJob& job : jobs) {
    for (SavedCgroup& saved : job.cgroups) {
      const auto cgroup = open_saved_cgroup(host, saved);
      const auto limits = cgroup.and_then([](const CgroupHandle& handle) { return read_limits(*handle); });
      if (!limits) continue;
      saved.original_limits.frozen =
          is_suspended_after_restart(job.state, saved.original_limits.frozen, limits->frozen);
      cgroups.push_back({.job = &job, .saved = &saved, .cgroup = *cgroup, .current_limits = *limits});
    }
  }
  return cgroups;
}

RestoreCandidate make_candidate(const Host& host, const OpenCgroup& open, RestoreMode mode) {
  const SavedJob& job = *open.job;
  const Limits& original = open.saved->original_limits;
  CgroupSampler sampler{open.cgroup, host.get_system_info(), false};
  const auto sample = sampler.read_sample({.now = host.get_time(), .has_swap = true}, open.current_limits);
  const bool is_populated = open.cgroup->read_populated().value_or(true);
  // A job that keeps crossing its request may be under it at this instant.
  const bool was_recently_over = job.state.enforcement.memory_high > original.max.scale_percent(103) && is_populated;
  const bool expects_restart = mode == RestoreMode::until_restart && !job.is_restored;
  return {.original = original,
          .usage = sample ? sample->usage : job.state.enforcement.usage,
          .request = open.saved->role == CgroupRole::main ? job.state.identity.request : Bytes::unlimited(),
          .fallback_memory_max = job.fallback_memory_max,
          .may_burst = open.saved->role != CgroupRole::container && (was_recently_over || expects_restart)};
}

void apply_restored_limits(const Host& host, const OpenCgroup& open, Limits limits, RestoreMode mode) {
  SavedJob& job = *open.job;
  const Limits& original = open.saved->original_limits;
  const bool is_permanent = mode == RestoreMode::permanent || job.is_restored;
  if (!is_permanent) limits.swap = open.current_limits.swap;
  const auto result = write_limits(*open.cgroup, open.current_limits, limits);
  if (!result && !is_removed(result.error())) {
    log::error("cannot restore the limits of {}: {}", open.saved->path, format_error(result.error()));
  }
  if (job.is_systemd_unit && limits == original) {
    std::ignore = host.set_unit_memory_max(std::string{get_base_name(open.saved->path)}, limits.max);
  }
  job.has_changed_limits = job.has_changed_limits || limits != original || !result;
  if (is_permanent && limits != open.current_limits && limits.max != original.max) {
    log::info("{} is above its original limit, so it keeps a memory.max of {}", job.state.identity.id,
              format_mib(limits.max));
  }
}

void save_jobs(const Host& host, std::span<const SavedJob> jobs) {
  for (const SavedJob& job : jobs) {
    if (const auto result = StateStore{host}.save_job(job); !result) {
      log::error("cannot save the state of {}: {}", job.state.identity.id, format_error(result.error()));
    }
  }
}

// What the cgroups beside `cgroups` may still allocate. They are new or only observed, and keep their own limits.
Bytes sum_unused_sibling_limits(const Host& host, std::span<const OpenCgroup> cgroups) {
  std::set<std::string_view> paths;
  // Docker's containers are in system.slice.
  std::set<std::string> parents{host.get_cgroup_mount() + "/system.slice"};
  for (const OpenCgroup& open : cgroups) {
    paths.insert(open.saved->path);
    if (open.saved->role == CgroupRole::main) parents.emplace(get_parent_path(open.saved->path));
  }
  Bytes unused;
  for (const std::string& parent : parents) {
    for (const std::string& name : host.list_directory(parent, EntryType::directory).value_or({})) {
      const std::string path = std::format("{}/{}", parent, name);
      const CgroupHandle sibling = paths.contains(path) ? nullptr : host.open_cgroup(path).value_or(nullptr);
      if (!sibling || sibling->read_populated() == false) continue;
      const Bytes limit = sibling->read_limit(LimitFile::max).value_or(Bytes::unlimited());
      if (limit.is_limited()) unused += get_excess(limit, {sibling->read_stat().value_or({}).anon});
    }
  }
  return unused;
}

Bytes get_grantable_memory(Host& host, const NodeSettings& settings, std::span<const std::string> cgroup_paths) {
  NodeSampler sampler{host};
  for (const std::string& path : cgroup_paths) sampler.watch_ancestors(path);
  const NodeSample sample = sampler.read_sample(settings);
  return get_excess(sample.available, get_reserve(settings, sample));
}

}  // namespace

bool restore_job_limits(const Host& host, std::span<const JobKey> keys, RestoreMode mode, Bytes grantable) {
  std::vector<SavedJob> jobs = load_live_jobs(host, keys);
  const std::vector<OpenCgroup> cgroups = open_cgroups(host, jobs);
  // Requests add up to more than RAM, so only the daemon can keep growing jobs from an OOM kill.
  const bool must_freeze = mode == RestoreMode::until_restart && std::ranges::any_of(jobs, [](const SavedJob& job) {
                             return job.state.is_overcommitted && !job.is_restored;
                           });
  if (must_freeze) {
    for (SavedJob& job : jobs) {
      job.state = mark_frozen(std::move(job.state), true);
      job.is_restored = true;
    }
    save_jobs(host, jobs);
    for (const OpenCgroup& open : cgroups) std::ignore = open.cgroup->write_limit(LimitFile::freeze, Bytes{1});
    return true;
  }

  std::vector<RestoreCandidate> candidates;
  candidates.reserve(cgroups.size());
  for (const OpenCgroup& open : cgroups) candidates.push_back(make_candidate(host, open, mode));
  const std::vector<Limits> limits =
      compute_restored_limits(candidates, get_excess(grantable, sum_unused_sibling_limits(host, cgroups)));
  for (SavedJob& job : jobs) job.has_changed_limits = false;
  for (std::size_t index = 0; index < cgroups.size(); ++index)
    apply_restored_limits(host, cgroups[index], limits[index], mode);
  for (SavedJob& job : jobs) {
    job.state = mark_frozen(std::move(job.state), false);
    job.is_restored = true;
  }
  save_jobs(host, jobs);
  return false;
}

bool restore_all_job_limits(Host& host, const NodeSettings& settings, RestoreMode mode) {
  const StateStore store{host};
  const std::vector<JobKey> keys = store.list_keys();
  // Jobs share their ancestors, so a few suffice to find the limits above them.
  std::vector<std::string> paths;
  for (const JobKey key : std::span{keys}.first(std::min<std::size_t>(keys.size(), 16))) {
    if (const auto job = store.load_job(key).value_or(std::nullopt)) paths.push_back(job->cgroups.front().path);
  }
  return restore_job_limits(host, keys, mode, get_grantable_memory(host, settings, paths));
}

}  // namespace memwarden
