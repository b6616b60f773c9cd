#include "daemon/node_monitor.hpp"

#include <algorithm>
#include <ranges>

#include "memwarden/log.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

constexpr Duration record_interval = 10s;
// While the node is short, victim selection uses no older sample of a job.
constexpr Duration max_job_sample_age = 100ms;
constexpr Duration recent_start_window = 30s;
// One core clears new pages at about this rate.
constexpr Bytes fill_rate_per_cpu = 1_GiB;

auto view_running_jobs(const JobManager& manager) {
  return manager.get_jobs() | std::views::values |
         std::views::filter([](const Job& job) { return job.get_state().start.has_value(); });
}

}  // namespace

NodeMonitor::NodeMonitor(Host& host, JobManager& manager)
    : host_(host),
      manager_(manager),
      timer_(host.add_timer([this] { sample_node(); })),
      task_queue_(host.make_task_queue(1)) {
  watch_pressure();
  if (!pressure_watch_) {
    log::warning(
        "this kernel has no PSI triggers (boot with psi=1): the node guard uses available memory alone, and thrashing "
        "is "
        "estimated from the refault rate");
  }
  manager.set_job_change_handler([this] {
    if (report_.admission) timer_->schedule(host_.get_time());
  });
  timer_->schedule(host.get_time());
}

void NodeMonitor::watch_pressure() {
  pressure_watch_.reset();
  pressure_watch_ = host_.watch_node_pressure(manager_.get_policy().node.pressure, [this] { sample_node(); });
}

void NodeMonitor::sample_node() {
  const Time now = host_.get_time();
  // Scheduled first, so that an exception cannot end the monitoring.
  timer_->schedule(now + 1s);
  const NodeSettings& settings = manager_.get_policy().node;
  NodeSample sample = apply_dry_run_terminations(manager_.get_node_sampler().read_sample(settings));
  sample.time = now;
  const NodeMemoryLevel level = get_memory_level(settings, sample);
  const bool is_short = level >= NodeMemoryLevel::below_reserve;
  manager_.set_node_condition(level, state_.is_pausing);
  if (is_short && now - last_job_sample_time_ >= max_job_sample_age) {
    last_job_sample_time_ = now;
    manager_.sample_unprotected_jobs();
  }

  const bool is_overcommitted = manager_.get_source().get_status().is_overcommitted;
  const bool needs_jobs = is_short || state_.victim || is_overcommitted || report_.admission;
  std::vector<JobSummary> jobs = needs_jobs ? summarize_jobs(sample) : std::vector<JobSummary>{};
  if (is_overcommitted || report_.admission) update_admission(sample, jobs);
  const Bytes fill_rate = fill_rate_per_cpu * std::max<std::int64_t>(host_.get_system_info().cpu_count, 2);
  const NodeUpdate update = update_node(settings, state_, sample, jobs, fill_rate);
  state_ = update.state;
  report_shortage(sample, update.is_accepting_jobs);
  report_.is_exhausted = is_node_exhausted(settings, sample);
  record_totals(sample, level);
  manager_.get_source().publish_node(report_);
  if (update.action != NodeAction::none && state_.victim) manager_.apply_node_action(*state_.victim, update.action);
  manager_.set_node_condition(level, state_.is_pausing);

  if (const auto rise = update_unaccounted_trend(unaccounted_trend_, sample)) report_unaccounted_rise(*rise, sample);
  timer_->schedule(now + update.sample_interval);
}

// A job that a dry run would have terminated still has its memory, which must not count against the next one.
NodeSample NodeMonitor::apply_dry_run_terminations(NodeSample sample) const {
  if (!manager_.is_dry_run()) return sample;
  for (const Job& job : view_running_jobs(manager_)) {
    const EnforcementState& enforcement = job.get_state().enforcement;
    if (enforcement.violation) sample.available += enforcement.usage.get_unreclaimable();
  }
  return sample;
}

std::vector<JobSummary> NodeMonitor::summarize_jobs(const NodeSample& sample) const {
  std::vector<JobSummary> jobs;
  for (const Job& job : view_running_jobs(manager_)) {
    jobs.push_back(summarize_job(manager_.get_policy().node, job.resources.get_key(), job.get_state(), sample));
  }
  return jobs;
}

std::vector<JobCgroups> NodeMonitor::list_job_cgroups(Time recent_since) const {
  std::vector<JobCgroups> jobs;
  for (const Job& job : view_running_jobs(manager_)) {
    const JobState& state = job.get_state();
    jobs.push_back(
        {.id = state.identity.id,
         .cgroups = job.resources.cgroups | std::views::transform(&JobCgroup::cgroup) | std::ranges::to<std::vector>(),
         .is_recent = state.start.value_or(RunStart{}).monotonic >= recent_since});
  }
  return jobs;
}

void NodeMonitor::update_admission(const NodeSample& sample, std::vector<JobSummary>& jobs) {
  const bool is_overcommitted = manager_.get_source().get_status().is_overcommitted;
  const Bytes ram = manager_.get_node_sampler().get_ram_size();
  assign_guarantees(jobs, is_overcommitted ? ram : Bytes::unlimited());
  for (const JobSummary& job : jobs) {
    if (job.is_overcommitted != manager_.get_jobs().at(job.key).get_state().is_overcommitted) {
      manager_.set_overcommitted(job.key, job.is_overcommitted);
    }
  }
  report_.admission.reset();
  if (is_overcommitted) report_.admission = compute_admission(manager_.get_policy().node, sample, ram, jobs);
}

void NodeMonitor::report_shortage(const NodeSample& sample, bool is_accepting_jobs) {
  if (std::exchange(report_.is_accepting_jobs, is_accepting_jobs) == is_accepting_jobs) return;
  if (is_accepting_jobs) {
    log::info("the node has room again: {} available", format_mib(sample.available));
    return;
  }
  log::warning("the node is short of memory: {} available{}, under the {} reserve", format_mib(sample.available),
               sample.is_cgroup_limit
                   ? std::format(" within the {} limit of a cgroup above the jobs", format_mib(sample.total))
                   : "",
               format_mib(get_reserve(manager_.get_policy().node, sample)));
  if (sample.is_cgroup_limit) return;
  task_queue_->post([&host = host_, jobs = list_job_cgroups({}), min_size = sample.total / 50](
                        const std::stop_token&) { return find_large_non_job_cgroups(host, jobs, min_size); },
                    [](const std::string& names) {
                      if (!names.empty()) log::warning("large cgroups that belong to no job: {}", names);
                    });
}

void NodeMonitor::report_unaccounted_rise(const UnaccountedRise& rise, const NodeSample& sample) {
  task_queue_->post(
      [&host = host_, jobs = list_job_cgroups(rise.start_time - recent_start_window)](const std::stop_token&) {
        return find_driver_memory_users(host, jobs);
      },
      [rise, sample](const std::string& names) {
        log::warning("unaccounted memory grew by {} to {}, at {}/s; it is charged to no cgroup. Suspect jobs: {}",
                     format_mib(rise.size), format_mib(sample.unaccounted), format_mib(rise.per_second), names);
      });
}

void NodeMonitor::record_totals(const NodeSample& sample, NodeMemoryLevel level) {
  if (std::exchange(recorded_level_, level) == level && sample.time - last_record_time_ < record_interval) return;
  last_record_time_ = sample.time;
  NodeTotals totals{.sample = sample, .level = level, .lent = report_.admission.value_or(Admission{}).lent};
  for (const Job& job : view_running_jobs(manager_)) {
    const JobState& state = job.get_state();
    ++totals.job_count;
    if (state.job_policy.request.is_limited()) totals.requested += state.job_policy.request;
    totals.usage += state.enforcement.usage.get_usage(state.job_policy.metric);
    totals.overcommitted_job_count += state.is_overcommitted ? 1 : 0;
  }
  report_.usage = totals.usage;
  if (Recorder* recorder = manager_.get_recorder()) recorder->add_node_totals(host_.get_wall_time(), totals);
}

Snapshot NodeMonitor::take_snapshot() {
  const NodeSettings& settings = manager_.get_policy().node;
  const NodeSample& node = manager_.get_node_sampler().read_sample(settings);
  SourceStatus source = manager_.get_source().get_status();
  Snapshot snapshot{.time = host_.get_wall_time(),
                    .is_dry_run = manager_.is_dry_run(),
                    .is_enforcing = !manager_.is_dry_run() && source.can_enforce,
                    .is_record_healthy = manager_.get_recorder() == nullptr || manager_.get_recorder()->is_healthy(),
                    .node = node,
                    .reserve = get_reserve(settings, node),
                    .level = get_memory_level(settings, node),
                    .pressure = host_.read_node_pressure(),
                    .admission = report_.admission,
                    .unmonitored_slots = std::move(source.unmonitored_slots),
                    .counters = manager_.get_counters()};
  for (const Job& job : view_running_jobs(manager_)) {
    snapshot.jobs.push_back({.state = &job.get_state(), .last_payload_kill = job.resources.last_payload_kill});
  }
  return snapshot;
}

}  // namespace memwarden
