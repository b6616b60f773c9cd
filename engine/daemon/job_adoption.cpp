// JobManager: cgroups that appear, fill, empty and disappear.
#include <algorithm>
#include <ranges>

#include "daemon/job_manager.hpp"
#include "daemon/limit_restore.hpp"
#include "decide/limit_restore.hpp"
#include "memwarden/log.hpp"

namespace memwarden {
namespace {

constexpr Duration adoption_retry_delay{500};

}  // namespace

void JobManager::retry_later(SourceEvent event) {
  if (retried_events_.empty()) retry_timer_->schedule(host_.get_time() + adoption_retry_delay);
  retried_events_.push_back(std::move(event));
}

void JobManager::add_job(const source_event::JobAdded& added) {
  const JobKey key = added.cgroup->get_inode();
  const auto result =
      std::ranges::contains(orphans_, key) ? std::unexpected{std::errc::device_or_resource_busy} : adopt_job(added);
  if (result || is_removed(result.error())) {
    unadopted_keys_.erase(key);
    return;
  }
  if (unadopted_keys_.insert(key).second) {
    log::warning("not yet enforcing {}, and will retry: {}", added.cgroup->get_path(), format_error(result.error()));
  }
  retry_later(added);
}

Result<void> JobManager::adopt_job(const source_event::JobAdded& added) {
  const JobKey key = added.cgroup->get_inode();
  if (jobs_.contains(key)) return {};
  // A cgroup that was created while this daemon watched has no saved state, unless a daemon enforces beside it.
  const bool may_be_saved = options_.saves_state && (!added.is_new_cgroup || options_.is_dry_run);
  const auto loaded = may_be_saved ? StateStore{host_}.load_job(key) : std::nullopt;
  const auto is_populated = added.cgroup->read_populated();
  if (!loaded) return std::unexpected{loaded.error()};
  if (!is_populated) return std::unexpected{is_populated.error()};
  const SavedJob* saved = *loaded ? &**loaded : nullptr;
  const bool is_resumed = saved != nullptr && !options_.is_dry_run;

  Job& job = jobs_.try_emplace(key, is_resumed ? saved->state : JobState{}).first->second;
  JobResources& resources = job.resources;
  resources.is_systemd_unit = added.is_systemd_unit;
  Result<void> result = add_cgroup(job, added.cgroup, CgroupRole::main, added.is_new_cgroup, saved);
  if (result && is_resumed) result = add_saved_cgroups(job, *saved);
  if (!result) {
    jobs_.erase(key);
    return result;
  }
  node_sampler_.watch_ancestors(added.cgroup->get_path());

  const Limits original = resources.get_main().writer->get_original_limits();
  if (is_resumed) {
    resources.has_changed_limits = saved->has_changed_limits;
    resources.initial_oom_kills = saved->initial_oom_kills;
    if (saved->state.start) source_->start_job(key, saved->state, saved->source_state);
    dispatch_event(job, event::DaemonRestarted{.needs_identification = added.needs_identification,
                                               .uses_holds = source_->uses_holds()});
    // This clears SavedJob::is_restored.
    if (resources.has_changed_limits) save_job(job);
  } else {
    // A dry run changes nothing, so it evaluates a job that was already running like any other.
    dispatch_event(job, event::Added{.identity = added.identity,
                                     .needs_identification = added.needs_identification,
                                     .uses_holds = source_->uses_holds(),
                                     .is_enforceable = added.is_enforceable,
                                     .is_new_cgroup = added.is_new_cgroup || !*is_populated || options_.is_dry_run});
  }
  dispatch_event(job, event::OriginalLimitsChanged{.memory_max = original.max, .is_frozen = original.frozen});
  resynchronize_job(job);
  // memory.high must be in place before the first process is.
  if (is_resumed || !job.get_state().start) sample_job(job, SampleTrigger::change);
  return {};
}

Result<void> JobManager::add_saved_cgroups(Job& job, const SavedJob& saved) {
  for (const SavedCgroup& attached : std::span{saved.cgroups}.subspan(1)) {
    const auto result = open_saved_cgroup(host_, attached).and_then([&](const CgroupHandle& cgroup) {
      return add_cgroup(job, cgroup, attached.role, false, &saved);
    });
    if (!result && !is_removed(result.error())) return result;
  }
  return {};
}

Result<void> JobManager::add_cgroup(Job& job, const CgroupHandle& cgroup, CgroupRole role, bool is_new_cgroup,
                                    const SavedJob* saved) {
  JobCgroup& part = job.resources.cgroups.emplace_back(cgroup, role, nullptr,
                                                       CgroupSampler{cgroup, host_.get_system_info(), is_new_cgroup});
  // The watch comes before the read, so that no write is missed. Without one, resynchronize_job() polls.
  part.limits_watch = cgroup
                          ->watch_limits([this, &job, &part](std::optional<LimitFile> file) {
                            update_original_limits(job, part, file);
                          })
                          .value_or(nullptr);
  const auto limits = read_limits(*cgroup);
  if (!limits) {
    job.resources.cgroups.pop_back();
    return std::unexpected{limits.error()};
  }
  Limits original = *limits;
  if (saved != nullptr) {
    const auto found = std::ranges::find(saved->cgroups, cgroup->get_inode(), &SavedCgroup::inode);
    if (found != saved->cgroups.end()) {
      if (saved->has_changed_limits) original = found->original_limits;
      original.frozen = is_suspended_after_restart(saved->state, found->original_limits.frozen, limits->frozen);
      if (const auto& counters = found->counters) part.sampler.restore_snapshot(*counters);
    }
  }
  part.writer = std::make_shared<LimitWriter>(cgroup, *limits, original);
  job.resources.needs_resync = true;
  return {};
}

void JobManager::attach_cgroup(const source_event::CgroupAttached& attached) {
  Job* job = find_job(attached.key);
  if (job == nullptr && unadopted_keys_.contains(attached.key)) retry_later(attached);
  const auto is_attached = [&](const JobCgroup& part) {
    return part.cgroup->get_inode() == attached.cgroup->get_inode();
  };
  if (job == nullptr || !job->get_state().start || std::ranges::any_of(job->resources.cgroups, is_attached)) return;
  if (const auto result = add_cgroup(*job, attached.cgroup, attached.role, attached.is_new_cgroup, nullptr); !result) {
    if (!is_removed(result.error())) retry_later(attached);
    return;
  }
  log::info("{} counts toward {}", get_base_name(attached.cgroup->get_path()), format_job_name(job->get_state()));
  save_job(*job);
  resynchronize_job(*job);
  sample_job(*job, SampleTrigger::change);
}

// Creates the subscriptions that are missing, and reads whatever their events would have reported.
void JobManager::resynchronize_job(Job& job) {
  JobResources& resources = job.resources;
  const bool is_first_attempt = !resources.population_watch && !resources.get_main().events_watch;
  resources.needs_resync = false;
  const auto subscribe = [&](SubscriptionHandle& watch, auto create) {
    if (!watch) watch = create().value_or(nullptr);
    resources.needs_resync = resources.needs_resync || !watch;
  };
  for (JobCgroup& part : resources.cgroups) {
    const bool may_have_missed_writes = !part.limits_watch || !is_first_attempt;
    if (!part.events_watch) part.poll_limit_events();
    subscribe(part.events_watch, [&] {
      return part.cgroup->watch_events([this, &job, &part] {
        part.poll_limit_events();
        sample_job(job, SampleTrigger::limit_event);
      });
    });
    subscribe(part.limits_watch, [&] {
      return part.cgroup->watch_limits(
          [this, &job, &part](std::optional<LimitFile> file) { update_original_limits(job, part, file); });
    });
    if (may_have_missed_writes) {
      const auto has_changed =
          part.writer->detect_external_writes(std::nullopt, resources.is_systemd_unit && resources.has_changed_limits);
      resources.needs_resync = resources.needs_resync || !has_changed;
    }
  }
  subscribe(resources.population_watch,
            [&] { return resources.get_main().cgroup->watch_population([this, &job] { update_population(job); }); });
  const Limits& original = resources.get_main().writer->get_original_limits();
  dispatch_event(job, event::OriginalLimitsChanged{.memory_max = original.max, .is_frozen = original.frozen});
  update_population(job);
  if (resources.needs_resync) scheduler_.schedule_sample(resources.get_key(), host_.get_time(), adoption_retry_delay);
}

void JobManager::update_population(Job& job) {
  JobResources& resources = job.resources;
  const auto is_populated = resources.get_main().cgroup->read_populated();
  if (!is_populated) {
    // The descriptor of a removed cgroup polls as ready for ever.
    resources.population_watch.reset();
    if (!is_removed(is_populated.error())) {
      resources.needs_resync = true;
      scheduler_.schedule_sample(resources.get_key(), host_.get_time(), adoption_retry_delay);
      return;
    }
  }
  const bool is_running = job.get_state().start.has_value();
  if (is_populated.value_or(false) == is_running) return;
  is_running ? finish_job(job) : start_job(resources.get_key());
}

void JobManager::update_original_limits(Job& job, JobCgroup& part, std::optional<LimitFile> file) {
  JobResources& resources = job.resources;
  const Limits previous = part.writer->get_original_limits();
  // systemd writes "max" once clear_unit_memory_max() has removed its own limit.
  const auto has_changed =
      part.writer->detect_external_writes(file, resources.is_systemd_unit && resources.has_changed_limits);
  if (!has_changed) resources.needs_resync = !is_removed(has_changed.error());
  if (has_changed == false) return;
  if (options_.is_dry_run && part.role == CgroupRole::main) {
    // The write may be that of a daemon that enforces beside this one.
    const auto saved = StateStore{host_}.load_job(resources.get_key()).value_or(std::nullopt);
    if (saved && saved->has_changed_limits) {
      Limits original = saved->cgroups.front().original_limits;
      original.frozen =
          is_suspended_after_restart(saved->state, original.frozen, part.writer->get_current_limits().frozen);
      part.writer->set_original_limits(original);
    }
  }
  const Limits original = resources.get_main().writer->get_original_limits();
  dispatch_event(job, event::OriginalLimitsChanged{.memory_max = original.max, .is_frozen = original.frozen});
  if (resources.has_changed_limits && part.writer->get_original_limits() != previous) save_job(job);
  sample_job(job, SampleTrigger::change);
}

void JobManager::start_job(JobKey key) {
  Job& job = jobs_.at(key);
  JobResources& resources = job.resources;
  resources.initial_oom_kills = resources.get_main().events.oom_kill;
  const event::Started started{.run = host_.make_random_number(),
                               .start = {.wall = host_.get_wall_time(), .monotonic = host_.get_time()}};
  source_->start_job(key, job.get_state(), {});
  dispatch_event(job, started);
  on_jobs_changed_();
}

void JobManager::finish_job(Job& job) {
  JobResources& resources = job.resources;
  const JobKey key = resources.get_key();
  // The final sample finds a peak since the one before.
  if (!is_terminating(job.get_state().enforcement.phase)) sample_job(job, SampleTrigger::exit);
  dispatch_event(job, event::Exited{.was_oom_killed = resources.was_oom_killed(),
                                    .was_frozen = resources.get_main().writer->get_current_limits().frozen});
  source_->finish_job(key, job.get_state());
  executor_->release_job(job.get_state(), resources);

  // The cgroup may be populated again, by what is then a new job.
  scheduler_.cancel_sample(key);
  unused_grants_ = unused_grants_ - std::exchange(resources.unused_grant, {});
  resources.cgroups.erase(std::next(resources.cgroups.begin()), resources.cgroups.end());
  resources.has_changed_limits = resources.needs_save = false;
  resources.starter.reset();
  resources.payloads.clear();
  resources.last_payload_kill.clear();
  job.reset_state(policy_);
  const Limits& original = resources.get_main().writer->get_original_limits();
  dispatch_event(job, event::OriginalLimitsChanged{.memory_max = original.max, .is_frozen = original.frozen});
  on_jobs_changed_();
}

void JobManager::remove_job(JobKey key) {
  Job* job = find_job(key);
  if (job == nullptr) return;
  if (job->get_state().start) {
    finish_job(*job);
  } else if (job->resources.has_changed_limits) {
    executor_->release_job(job->get_state(), job->resources);
  }
  scheduler_.cancel_sample(key);
  unused_grants_ = unused_grants_ - job->resources.unused_grant;
  jobs_.erase(key);
}

void JobManager::carry_over_checkpoint(Job& job, const ProcessId& starter) {
  job.resources.starter = starter;
  const auto earlier = std::ranges::find(checkpointed_runs_, starter, &CheckpointedRun::starter);
  if (earlier == checkpointed_runs_.end()) return;
  const event::CheckpointRestarted carry_over = earlier->carry_over;
  checkpointed_runs_.erase(earlier);
  dispatch_event(job, carry_over);
}

void JobManager::release_orphans() {
  if (!orphans_.empty()) return;
  orphans_ = StateStore{host_}.list_keys();
  std::erase_if(orphans_, [this](JobKey key) { return jobs_.contains(key) || unadopted_keys_.contains(key); });
  if (orphans_.empty()) return;
  const NodeSample& node = node_sampler_.read_sample(policy_.node);
  const Bytes grantable = get_excess(node.available, get_reserve(policy_.node, node) + unused_grants_);
  inspection_queue_->post(
      [&host = host_, keys = orphans_, grantable](const std::stop_token&) {
        return restore_job_limits(host, keys, RestoreMode::permanent, grantable);
      },
      [this](bool /*is_frozen*/) { orphans_.clear(); });
}

}  // namespace memwarden
