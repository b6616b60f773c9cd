// JobManager: taking samples, and scheduling the next.
#include <algorithm>
#include <ranges>

#include "daemon/job_manager.hpp"
#include "daemon/job_processes.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

// The kernel sends at most one memory.events notification in this time, so a shorter backoff would save nothing.
constexpr Duration min_event_backoff = 10ms;
constexpr Duration max_node_sample_age = 50ms;
// A dry run sets no memory.high, so it has no events.
constexpr Duration max_dry_run_interval = 1s;
constexpr Duration sample_retry_delay = 250ms;
constexpr Duration inspection_interval = 2s;
constexpr Bytes min_lazy_free_size = 8_MiB;

bool is_unprotected(const JobState& state) {
  return is_above_request(state) || state.enforcement.throttled || state.is_overcommitted;
}

bool is_well_within_limits(const JobState& state) {
  const EnforcementState& enforcement = state.enforcement;
  return enforcement.phase == Phase::normal && enforcement.grace == LeakyBucket{} && !is_above_request(state) &&
         !enforcement.throttled && enforcement.usage.swap == Bytes{};
}

}  // namespace

void JobManager::set_node_condition(NodeMemoryLevel level, bool is_pausing) {
  const bool has_level_changed = std::exchange(node_level_, level) != level;
  if (std::exchange(is_pausing_, is_pausing) != is_pausing) {
    for (Job& job : jobs_ | std::views::values) sample_job(job, SampleTrigger::change);
  } else if (has_level_changed) {
    sample_unprotected_jobs();
  }
}

void JobManager::apply_node_action(JobKey key, NodeAction action) {
  sample_job(jobs_.at(key), SampleTrigger::change, action);
}

void JobManager::sample_unprotected_jobs() {
  for (Job& job : jobs_ | std::views::values) {
    if (is_unprotected(job.get_state())) sample_job(job, SampleTrigger::change);
  }
}

void JobManager::sample_stale_jobs(Duration max_age, std::size_t max_count) {
  const Time oldest = host_.get_time() - max_age;
  for (Job& job : jobs_ | std::views::values) {
    if (!job.get_state().start || job.get_state().enforcement.last_sample_time > oldest) continue;
    if (max_count-- == 0) return;
    sample_job(job, SampleTrigger::timer);
  }
}

void JobManager::sample_job(Job& job, SampleTrigger trigger, NodeAction node_action) {
  JobResources& resources = job.resources;
  const JobState& state = job.get_state();
  if (trigger == SampleTrigger::timer && resources.needs_resync) resynchronize_job(job);
  if (!state.start && !state.is_new_cgroup) {
    if (!resources.get_main().cgroup->read_current()) resources.get_main().events_watch.reset();
    return;
  }
  for (JobCgroup& part : resources.cgroups) {
    if (part.is_ignoring_events && part.poll_limit_events() && trigger == SampleTrigger::timer)
      trigger = SampleTrigger::limit_event;
  }

  const Time now = host_.get_time();
  Duration max_interval = source_->get_max_sample_interval(jobs_.size());
  if (options_.is_dry_run) max_interval = std::min(max_interval, max_dry_run_interval);
  const EnforcementState& enforcement = state.enforcement;
  const bool is_idle = trigger == SampleTrigger::timer && is_well_within_limits(state);
  const Bytes headroom = get_node_headroom(job, now);
  const NodeSample& node = node_sampler_.get_last_sample();
  auto sample = resources.read_sample({.now = now,
                                       .max_stat_age = is_idle ? std::clamp<Duration>(max_interval * 4, 1s, 60s) : 0s,
                                       .has_swap = node.swap_total > Bytes{}});
  if (!sample) {
    handle_sample_error(resources, sample.error());
    return;
  }
  sample->swap_free = node.has_free_swap();
  sample->node_level = node_level_;
  sample->node_action = node_action == NodeAction::none && is_pausing_ ? NodeAction::pause : node_action;
  const JobUpdate update =
      dispatch_event(job, event::Sampled{.sample = *sample,
                                         .node_headroom = headroom,
                                         .original_memory_max = resources.get_main().writer->get_original_limits().max,
                                         .max_sample_interval = max_interval,
                                         .is_final = trigger == SampleTrigger::exit});
  if (trigger == SampleTrigger::exit) return;

  const bool has_grant = state.job_policy.enforce != Enforce::never && !is_terminating(enforcement.phase);
  const Bytes claimed = std::max(state.job_policy.request, enforcement.usage.get_unreclaimable());
  const Bytes unused_grant = has_grant ? get_excess(enforcement.memory_high, claimed) : Bytes{};
  unused_grants_ += unused_grant - std::exchange(resources.unused_grant, unused_grant);
  if (resources.needs_save) save_job(job);
  if (state.start) inspect_job(job, now);
  schedule_next_sample(job, trigger, update);
}

void JobManager::handle_sample_error(JobResources& resources, std::errc error) {
  if (is_removed(error)) {
    // Its descriptors would poll as ready for ever. The source reports the removal.
    for (JobCgroup& part : resources.cgroups) part.events_watch.reset();
  } else {
    scheduler_.schedule_sample(resources.get_key(), host_.get_time(), sample_retry_delay);
  }
}

Bytes JobManager::get_node_headroom(const Job& job, Time now) {
  const JobState& state = job.get_state();
  const bool may_need_grant = state.enforcement.usage.get_unreclaimable() > state.job_policy.request.scale_percent(70);
  const NodeSample& node = node_sampler_.get_last_sample();
  if (may_need_grant && now - node.time > max_node_sample_age) node_sampler_.read_sample(policy_.node);
  return get_excess(node.available + job.resources.unused_grant, get_reserve(policy_.node, node) + unused_grants_);
}

void JobManager::schedule_next_sample(Job& job, SampleTrigger trigger, const JobUpdate& update) {
  JobResources& resources = job.resources;
  const bool must_back_off =
      trigger == SampleTrigger::limit_event && update.event_backoff > min_event_backoff && job.get_state().start;
  bool needs_retry = resources.needs_resync || resources.needs_save;
  for (JobCgroup& part : resources.cgroups) {
    if (part.events_watch && std::exchange(part.is_ignoring_events, must_back_off) != must_back_off) {
      part.events_watch->set_enabled(!must_back_off);
    }
    needs_retry = needs_retry || (resources.has_changed_limits && part.writer->needs_retry());
  }
  if (!job.get_state().start && !needs_retry) return;
  Duration interval = must_back_off ? std::min(update.event_backoff, update.sample_interval) : update.sample_interval;
  if (needs_retry) interval = std::min(interval, sample_retry_delay);
  scheduler_.schedule_sample(resources.get_key(), host_.get_time(), interval);
}

// Reads what only /proc or nested cgroups can tell, off the event loop.
void JobManager::inspect_job(Job& job, Time now) {
  JobResources& resources = job.resources;
  const JobState& state = job.get_state();
  const JobCgroup& main = resources.get_main();
  const Bytes lazy_free = main.sampler.get_lazy_free_size();
  // Rewritten MADV_FREE pages matter only if they could be a new peak.
  const bool needs_lazy_free =
      lazy_free > min_lazy_free_size &&
      state.enforcement.usage.get_usage(state.job_policy.metric) + lazy_free > get_peak(state).scale_percent(102);
  const bool needs_baselines = state.job_policy.victim == Victim::payload && !state.enforcement.flags.over_soft &&
                               state.enforcement.usage.get_unreclaimable() <= state.job_policy.request;
  if ((!needs_lazy_free && !needs_baselines) || now < resources.next_inspection_time) return;
  resources.next_inspection_time = Time::max();

  struct Inspection {
    std::optional<Bytes> clean_lazy_free;
    std::optional<std::vector<Payload>> payloads;
  };
  inspection_queue_->post(
      [&host = host_, cgroup = main.cgroup, baselines = resources.payloads, needs_lazy_free,
       needs_baselines](const std::stop_token&) {
        return Inspection{
            .clean_lazy_free = needs_lazy_free ? read_clean_lazy_free(host, *cgroup) : std::nullopt,
            .payloads = needs_baselines ? std::optional{list_payloads(host, *cgroup, baselines)} : std::nullopt};
      },
      [this, key = resources.get_key(), lazy_free, now](Inspection inspection) {
        Job* inspected = find_job(key);
        if (inspected == nullptr) return;
        // A job with many pages or processes gets at most a twentieth of the thread's time.
        const Time end = host_.get_time();
        inspected->resources.next_inspection_time = end + std::max(inspection_interval, (end - now) * 20);
        if (inspection.payloads) inspected->resources.payloads = std::move(*inspection.payloads);
        const Bytes rewritten = get_excess(lazy_free, inspection.clean_lazy_free.value_or(lazy_free));
        if (rewritten <= min_lazy_free_size) return;
        inspected->resources.get_main().sampler.set_rewritten_size(rewritten);
        sample_job(*inspected, SampleTrigger::change);
      });
}

}  // namespace memwarden
