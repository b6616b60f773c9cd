#include <algorithm>
#include <ranges>

#include "memwarden/node_state.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

// Throttling gets this long to end a shortage before a job is terminated for it.
constexpr Duration throttle_timeout = 2s;
// The job furthest over its request gets this long to be identified before the next one is selected instead.
constexpr Duration victim_identification_timeout = 10s;
constexpr Duration min_victim_interval = 500ms;
constexpr Duration admission_cooldown = 10s;
constexpr Duration max_unreported_rise = 10s;

std::optional<Time> update_start_time(std::optional<Time> start_time, bool condition, Time now) {
  return condition ? std::optional{start_time.value_or(now)} : std::nullopt;
}

bool has_lasted(std::optional<Time> start_time, Duration duration, Time now) {
  return start_time && now - *start_time >= duration;
}

// The job with the highest `rank` among those that can be terminated and satisfy `predicate`.
const JobSummary* find_candidate(std::span<const JobSummary> jobs, auto predicate, auto rank) {
  auto candidates = jobs | std::views::filter([&](const JobSummary& job) {
                      return job.can_terminate && !job.is_terminating && predicate(job);
                    });
  const auto found = std::ranges::max_element(candidates, {}, rank);
  return found == candidates.end() ? nullptr : &*found;
}

const JobSummary* find_furthest_over(std::span<const JobSummary> jobs, bool includes_unidentified) {
  return find_candidate(
      jobs,
      [&](const JobSummary& job) {
        return job.usage_over_request > Bytes{} && (job.is_identified || includes_unidentified);
      },
      &JobSummary::usage_over_request);
}

// The overcommitted job whose eviction loses the least work.
const JobSummary* find_overcommitted_victim(std::span<const JobSummary> jobs, Time now) {
  return find_candidate(
      jobs, [](const JobSummary& job) { return job.is_overcommitted && job.is_identified; },
      [&](const JobSummary& job) { return (job.start_time - now) * job.cpus; });
}

std::pair<NodeAction, const JobSummary*> select_victim(const NodeSettings& settings, const NodeState& state,
                                                       std::span<const JobSummary> jobs, const NodeSample& sample) {
  const Time now = sample.time;
  const bool is_exhausted = is_node_exhausted(settings, sample);
  const bool has_throttling_failed =
      state.critical_since || has_lasted(state.below_reserve_since, throttle_timeout, now);
  if (!has_throttling_failed) return {};
  const bool awaits_identification = !has_lasted(state.below_reserve_since, victim_identification_timeout, now);
  if (const JobSummary* job = find_furthest_over(jobs, awaits_identification || is_exhausted)) {
    return {job->is_identified || is_exhausted ? NodeAction::terminate : NodeAction::none, job};
  }
  if (const JobSummary* job = find_overcommitted_victim(jobs, now)) return {NodeAction::evict, job};
  if (settings.last_resort != LastResort::evict || !has_lasted(state.critical_since, throttle_timeout, now)) return {};
  const JobSummary* largest = find_candidate(
      jobs, [](const JobSummary& job) { return job.is_identified && job.unreclaimable_bytes > Bytes{}; },
      &JobSummary::unreclaimable_bytes);
  return {largest != nullptr ? NodeAction::evict : NodeAction::none, largest};
}

}  // namespace

Bytes get_reserve(const NodeSettings& settings, const NodeSample& sample) {
  const Bytes reserve = settings.reserve ? resolve_amount(*settings.reserve, sample.total)
                                         : std::clamp(sample.total.scale_percent(5), 192_MiB, 4_GiB);
  // The system's own needs are outside a cgroup limit, so its reserve only covers the daemon's reaction time.
  return sample.is_cgroup_limit ? std::min(reserve, sample.total / 10) : reserve;
}

NodeMemoryLevel get_memory_level(const NodeSettings& settings, const NodeSample& sample) {
  const Bytes reserve = get_reserve(settings, sample);
  if (sample.available < reserve / 2) return NodeMemoryLevel::critical;
  if (sample.available < reserve) return NodeMemoryLevel::below_reserve;
  return sample.available < reserve * 2 ? NodeMemoryLevel::low : NodeMemoryLevel::normal;
}

bool is_node_exhausted(const NodeSettings& settings, const NodeSample& sample) {
  return sample.available < get_reserve(settings, sample) / 4;
}

NodeUpdate update_node(const NodeSettings& settings, NodeState state, const NodeSample& sample,
                       std::span<const JobSummary> jobs, Bytes fill_rate) {
  const Time now = sample.time;
  const Bytes reserve = get_reserve(settings, sample);
  const NodeMemoryLevel level = get_memory_level(settings, sample);
  const bool is_short = level >= NodeMemoryLevel::below_reserve;
  const bool is_critical = level == NodeMemoryLevel::critical;

  Bytes pending_release;
  bool is_victim_present = false;
  for (const JobSummary& job : jobs | std::views::filter(&JobSummary::is_terminating)) {
    pending_release += job.unreclaimable_bytes;
    is_victim_present = is_victim_present || job.key == state.victim;
  }
  if (state.victim && !is_victim_present) {
    state.victim.reset();
    state.next_victim_time = now + min_victim_interval;
    // Each further victim gets its own throttle_timeout.
    state.below_reserve_since.reset();
    state.critical_since.reset();
  }
  state.below_reserve_since = update_start_time(state.below_reserve_since, is_short, now);
  state.critical_since = update_start_time(state.critical_since, is_critical, now);
  if (is_short) state.last_shortage_time = now;

  NodeAction action = NodeAction::none;
  if (!state.victim && now >= state.next_victim_time && sample.available + pending_release < reserve) {
    const auto [selected_action, job] = select_victim(settings, state, jobs, sample);
    action = selected_action;
    if (action != NodeAction::none) state.victim = job->key;
  }
  // It has only just started, so it loses no work, and its next run is guaranteed.
  const auto is_misplaced = [](const JobSummary& job) {
    return job.is_overcommitted && job.refuses_overcommit && job.is_identified;
  };
  if (const JobSummary* job = find_candidate(jobs, is_misplaced, &JobSummary::key); job != nullptr && !state.victim) {
    action = NodeAction::evict;
    state.victim = job->key;
  }

  // Jobs within their request are paused only while memory is about to be freed, which bounds the pause.
  const bool expects_release = state.victim || pending_release > Bytes{} || find_furthest_over(jobs, true) != nullptr ||
                               find_overcommitted_victim(jobs, now) != nullptr;
  state.is_pausing = expects_release && (is_critical || (state.is_pausing && is_short));

  const Duration time_to_fill{get_excess(sample.available, reserve / 2).count / (fill_rate.count / 1000)};
  return {.state = state,
          .action = action,
          .is_accepting_jobs = !state.last_shortage_time || now - *state.last_shortage_time >= admission_cooldown,
          .sample_interval = std::clamp<Duration>(time_to_fill, expects_release || !is_short ? 20ms : 100ms, 2s)};
}

std::optional<UnaccountedRise> update_unaccounted_trend(UnaccountedTrend& trend, const NodeSample& sample) {
  // The kernel's per-CPU free lists are in no counter either, and vary by this much.
  const Bytes min_rise = std::max(128_MiB, sample.total / 100);
  const bool is_rising = trend.baseline && sample.unaccounted > trend.latest + 4_MiB;
  trend.reported = trend.baseline ? std::min(trend.reported, sample.unaccounted) : sample.unaccounted;
  trend.latest = sample.unaccounted;
  const NodeSample baseline = trend.baseline.value_or(sample);
  if (is_rising && sample.time - baseline.time < max_unreported_rise) return std::nullopt;

  trend.baseline = sample;
  const Bytes rise = sample.unaccounted - trend.reported;
  if (rise < min_rise) return std::nullopt;
  trend.reported = sample.unaccounted;
  const Duration elapsed = std::max(sample.time - baseline.time, Duration{1});
  return UnaccountedRise{.size = rise,
                         .start_time = baseline.time,
                         .per_second = get_excess(sample.unaccounted, baseline.unaccounted) * 1000 / elapsed.count()};
}

}  // namespace memwarden
