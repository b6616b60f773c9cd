#include "views/overcommit_simulation.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <ranges>

#include "memwarden/node_state.hpp"

namespace memwarden::views {
namespace {

using namespace std::chrono_literals;

// The step is chosen so that one simulation evaluates about this many samples at most.
constexpr std::int64_t max_simulated_samples = 2'000'000;
constexpr std::int64_t max_steps_per_mean_run = 300;
constexpr std::size_t max_running_jobs = 4096;
// The node's jobs are replaced this many times, so that the initial ramp-up has little weight.
constexpr std::int64_t min_job_generations = 20;
// Longer than update_node waits before it selects a victim.
constexpr Duration victim_selection_timeout = 5s;

// The highest usage in (from, to]. Usage is linear between recorded points.
Bytes get_max_usage(std::span<const ProfilePoint> points, Duration from, Duration to) {
  auto next = std::ranges::upper_bound(points, from, {}, &ProfilePoint::offset);
  Bytes usage;
  for (; next != points.end() && next->offset <= to; ++next) usage = std::max(usage, next->usage + next->spike);
  if (next == points.begin()) return next->usage;
  const ProfilePoint& previous = *std::prev(next);
  if (next == points.end()) return std::max(usage, previous.usage);
  const std::int64_t percent = (to - previous.offset) * 100 / (next->offset - previous.offset);
  return std::max(usage, previous.usage + (next->usage - previous.usage).scale_percent(percent));
}

double divide_durations(Duration dividend, Duration divisor) {
  return std::chrono::duration<double>{dividend} / divisor;
}

class NodeSimulation {
 public:
  NodeSimulation(const SimulatedNode& node, std::span<const RunProfile> runs, Bytes memory)
      : node_(node), runs_(runs), memory_(memory) {}

  SimulationResult run_until(Duration total_run_time, Duration step) {
    while (run_time_ < total_run_time) {
      const bool is_accepting_jobs = run_node_guard();
      const Admission admission = compute_admission(node_.settings, read_sample(), get_ram(), summaries_);
      result_.peak_lent = std::max(result_.peak_lent, admission.lent);
      // An empty node starts a job even if it is short, so that the simulation ends.
      if (is_accepting_jobs || jobs_.empty()) admit_jobs(std::min(admission.capacity, memory_));
      advance_jobs(step);
    }
    result_.throughput = divide_durations(run_time_ - lost_time_, now_ - Time{});
    result_.mean_job_count = divide_durations(run_time_, now_ - Time{});
    result_.lost_work_fraction = divide_durations(lost_time_, run_time_);
    return result_;
  }

 private:
  struct Job {
    const RunProfile* run;
    JobState state;
    Duration progress{};
  };

  [[nodiscard]] Bytes get_ram() const { return node_.idle_sample.total; }

  [[nodiscard]] NodeSample read_sample(Duration delay = {}) const {
    NodeSample sample = node_.idle_sample;
    sample.time = now_ + delay;
    for (const JobSummary& job : summaries_) sample.available = get_excess(sample.available, job.unreclaimable_bytes);
    return sample;
  }

  void summarize_jobs() {
    summaries_.clear();
    const NodeSample sample = read_sample();
    for (const auto& [key, job] : jobs_) summaries_.push_back(summarize_job(node_.settings, key, job.state, sample));
    assign_guarantees(summaries_, get_ram());
    for (const JobSummary& job : summaries_) jobs_.at(job.key).state.is_overcommitted = job.is_overcommitted;
  }

  // The daemon reacts faster than one step, so the guard runs on its own clock until it has no further victim.
  // Returns NodeUpdate::is_accepting_jobs.
  bool run_node_guard() {
    summarize_jobs();
    const auto update_guard = [&](const NodeState& state, Duration delay) {
      return update_node(node_.settings, state, read_sample(delay), summaries_, 1_GiB);
    };
    NodeUpdate update = update_guard({.last_shortage_time = last_shortage_time_}, {});
    last_shortage_time_ = update.state.last_shortage_time;
    const bool is_accepting_jobs = update.is_accepting_jobs;
    for (Duration delay{}, deadline = victim_selection_timeout; delay < deadline;) {
      if (update.action != NodeAction::none && update.state.victim) {
        remove_victim(*update.state.victim, update.action);
        deadline = delay + victim_selection_timeout;
      } else if (!update.state.below_reserve_since) {
        break;
      }
      delay += 1s;
      update = update_guard(update.state, delay);
    }
    return is_accepting_jobs;
  }

  void remove_victim(JobKey key, NodeAction action) {
    const Job& job = jobs_.at(key);
    lost_time_ += job.progress;
    if (action == NodeAction::evict) {
      ++result_.eviction_count;
      queue_for_guarantee(*job.run);
    } else {
      ++result_.hold_count;
    }
    jobs_.erase(key);
    summarize_jobs();
  }

  // Other jobs overtake these until they would fill the RAM. Then the node drains for them, so their cost is counted.
  void queue_for_guarantee(const RunProfile& run) {
    guarantee_queue_.push_back(&run);
    guarantee_queue_request_ += run.job_policy.request;
    is_draining_ = is_draining_ || guarantee_queue_request_ >= get_ram();
  }

  [[nodiscard]] JobState make_job_state(const RunProfile& run) const {
    return {.identity = run.identity,
            .job_policy = run.job_policy,
            .mode = EnforcementMode::enforced,
            .start = RunStart{.monotonic = now_}};
  }

  // The startd's part: the START expression of condor/execute-point.conf.
  void admit_jobs(Bytes capacity) {
    Bytes requested =
        std::ranges::fold_left(summaries_ | std::views::transform(&JobSummary::request), Bytes{}, std::plus{});
    const auto start_job = [&](const RunProfile& run, bool needs_guarantee) {
      if (requested + run.job_policy.request > (needs_guarantee ? get_ram() : capacity)) return false;
      requested += run.job_policy.request;
      Job job{.run = &run, .state = make_job_state(run)};
      job.state.identity.wants_guaranteed = needs_guarantee;
      jobs_.emplace(static_cast<JobKey>(++result_.started_count), std::move(job));
      return true;
    };
    while (jobs_.size() < max_running_jobs) {
      if (!guarantee_queue_.empty() && start_job(*guarantee_queue_.front(), true)) {
        guarantee_queue_request_ = guarantee_queue_request_ - guarantee_queue_.front()->job_policy.request;
        guarantee_queue_.pop_front();
        is_draining_ = is_draining_ && !guarantee_queue_.empty();
        continue;
      }
      if (is_draining_) return;
      const RunProfile& run = runs_[next_run_index_];
      if (summarize_job(node_.settings, 0, make_job_state(run), node_.idle_sample).needs_guarantee) {
        queue_for_guarantee(run);
      } else if (!start_job(run, false)) {
        return;
      }
      next_run_index_ = (next_run_index_ + 1) % runs_.size();
    }
  }

  // A run lasts as long as it did in the record, so its own limits never end it.
  void advance_jobs(Duration step) {
    now_ += step;
    for (Job& job : jobs_ | std::views::values) {
      const Duration from = std::exchange(job.progress, std::min(job.progress + step, job.run->duration));
      run_time_ += job.progress - from;
      const JobSample sample{.time = now_, .usage = {.anon = get_max_usage(job.run->points, from, job.progress)}};
      job.state.enforcement =
          evaluate_sample(job.state.job_policy, job.state.enforcement, sample, {.can_terminate = false}).state;
    }
    std::erase_if(jobs_, [](const auto& entry) { return entry.second.progress == entry.second.run->duration; });
  }

  SimulatedNode node_;
  std::span<const RunProfile> runs_;
  Bytes memory_;

  Time now_;
  std::map<JobKey, Job> jobs_;
  std::vector<JobSummary> summaries_;
  std::optional<Time> last_shortage_time_;
  std::size_t next_run_index_ = 0;
  std::deque<const RunProfile*> guarantee_queue_;
  Bytes guarantee_queue_request_;
  bool is_draining_ = false;

  Duration run_time_{}, lost_time_{};
  SimulationResult result_;
};

}  // namespace

std::optional<RunProfile> make_run_profile(const record::Run& run, const Policy& policy, Bytes ram) {
  RunProfile profile{.identity = run.description.job,
                     .job_policy = resolve_job_policy(policy, run.description.job),
                     .duration = run.get_duration()};
  const Bytes request = profile.job_policy.request;
  if (run.samples.empty() || profile.duration <= 0s || request < 1_MiB || request > ram ||
      run.get_enforcement_result() == record::EnforcementResult::evicted)
    return std::nullopt;
  for (const record::RecordedSample& recorded : run.samples) {
    const JobSample& sample = recorded.sample;
    profile.points.push_back({.offset = sample.time - run.description.start.monotonic,
                              .usage = sample.usage.get_unreclaimable(),
                              .spike = sample.spike});
  }
  return profile;
}

OvercommitEstimate estimate_overcommit(const SimulatedNode& node, std::span<const RunProfile> runs, Bytes memory) {
  Duration recorded_time{};
  Bytes requested;
  for (const RunProfile& run : runs) {
    recorded_time += run.duration;
    requested += run.job_policy.request;
  }
  const Duration mean_duration = recorded_time / std::ssize(runs);
  const std::int64_t job_count =
      std::clamp<std::int64_t>(memory.count / (requested / std::ssize(runs)).count, 1, max_running_jobs);
  // Both simulations do the same amount of work, so that they run the same mix of jobs.
  const Duration total_run_time = std::max(recorded_time, mean_duration * job_count * min_job_generations);
  const Duration step = std::chrono::ceil<std::chrono::seconds>(
      std::max({Duration{1s}, total_run_time / max_simulated_samples, mean_duration / max_steps_per_mean_run}));
  return {.step = step,
          .by_requests = NodeSimulation(node, runs, node.idle_sample.total).run_until(total_run_time, step),
          .overcommitted = NodeSimulation(node, runs, memory).run_until(total_run_time, step)};
}

}  // namespace memwarden::views
