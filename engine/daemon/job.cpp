#include "daemon/job.hpp"

#include <format>

#include "decide/cgroup_limits.hpp"

namespace memwarden {

bool JobCgroup::poll_limit_events() {
  const auto latest = cgroup->read_events();
  return latest && std::exchange(events, *latest).limit_count != latest->limit_count;
}

Result<JobSample> JobResources::read_sample(const SampleOptions& options) {
  const auto read_cgroup = [&](JobCgroup& part) {
    return part.sampler.read_sample(options, part.writer->get_current_limits());
  };
  Result<JobSample> total = read_cgroup(get_main());
  for (auto part = std::next(cgroups.begin()); total && part != cgroups.end();) {
    const auto sample = read_cgroup(*part);
    if (!sample && is_removed(sample.error())) {
      part = cgroups.erase(part);
      continue;
    }
    // After a transient error, the cgroup counts at its last usage.
    total = merge_samples(*total, sample.value_or(JobSample{.usage = part->sampler.get_usage()}));
    ++part;
  }
  return total;
}

bool JobResources::was_oom_killed() {
  JobCgroup& main = get_main();
  main.poll_limit_events();
  return main.events.oom_kill != initial_oom_kills && main.cgroup->has_local_oom();
}

JobUpdate Job::apply_event(const Policy& policy, const JobEvent& event, Time now) {
  JobUpdate update = update_job(policy, std::move(state_), event, now);
  state_ = std::move(update.state);
  return update;
}

std::string format_job_name(const JobState& state) {
  const JobIdentity& identity = state.identity;
  return identity.slot.empty() ? identity.id : std::format("{} ({}, {})", identity.id, identity.owner, identity.slot);
}

SavedJob make_saved_job(const JobState& state, const JobResources& resources, SourceState source_state) {
  SavedJob saved{.state = state,
                 .source_state = std::move(source_state),
                 .initial_oom_kills = resources.initial_oom_kills,
                 .is_systemd_unit = resources.is_systemd_unit,
                 .has_changed_limits = resources.has_changed_limits,
                 .fallback_memory_max = compute_fallback_memory_max(state.job_policy, state.enforcement)};
  for (const JobCgroup& part : resources.cgroups) {
    saved.cgroups.push_back({.path = part.cgroup->get_path(),
                             .inode = part.cgroup->get_inode(),
                             .role = part.role,
                             .original_limits = part.writer->get_original_limits(),
                             .counters = part.sampler.get_snapshot()});
  }
  return saved;
}

}  // namespace memwarden
