// The node's state machine: the memory level, victim selection and admission control.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "memwarden/job_state.hpp"

namespace memwarden {

// The inode of a job's cgroup.
using JobKey = std::uint64_t;

struct JobSummary {
  JobKey key = 0;
  Bytes unreclaimable_bytes;
  Bytes usage_over_request;
  bool can_terminate = false;
  bool is_identified = true;  // a job cannot be held until it is
  bool is_terminating = false;

  Time start_time;
  int cpus = 1;
  Bytes request;
  Bytes predicted_usage;
  bool needs_guarantee = false;     // the startd admitted it within RAM, or it cannot be evicted
  bool refuses_overcommit = false;  // its rule requires a guarantee, which the startd cannot know
  bool is_overcommitted = false;
};

JobSummary summarize_job(const NodeSettings& settings, JobKey key, const JobState& state, const NodeSample& node);

struct NodeState {
  std::optional<Time> below_reserve_since;
  std::optional<Time> critical_since;
  std::optional<Time> last_shortage_time;
  std::optional<JobKey> victim;  // until it has exited
  Time next_victim_time;
  bool is_pausing = false;  // jobs within their request are throttled too
};

struct NodeUpdate {
  NodeState state;
  NodeAction action = NodeAction::none;  // terminate or evict, for state.victim
  bool is_accepting_jobs = true;
  Duration sample_interval{};
};

Bytes get_reserve(const NodeSettings& settings, const NodeSample& sample);
NodeMemoryLevel get_memory_level(const NodeSettings& settings, const NodeSample& sample);
// True if so little is left that pausing jobs must have failed.
bool is_node_exhausted(const NodeSettings& settings, const NodeSample& sample);
// `fill_rate` is the most that available memory can be expected to fall in a second.
NodeUpdate update_node(const NodeSettings& settings, NodeState state, const NodeSample& sample,
                       std::span<const JobSummary> jobs, Bytes fill_rate);

// What a node whose advertised memory is above its RAM can take.
struct Admission {
  Bytes capacity;  // the most that the requests of all jobs may add up to
  Bytes room;      // the largest request that can start now
  Bytes lent;      // the sum of the requests of the overcommitted jobs
  friend constexpr bool operator==(const Admission&, const Admission&) = default;
};

// Sets is_overcommitted, so that the requests of the guaranteed jobs fit in `ram`. Reorders `jobs`.
void assign_guarantees(std::span<JobSummary> jobs, Bytes ram);
Admission compute_admission(const NodeSettings& settings, const NodeSample& sample, Bytes ram,
                            std::span<const JobSummary> jobs);

struct UnaccountedTrend {
  std::optional<NodeSample> baseline;  // the last sample at which unaccounted memory was not rising
  Bytes latest;
  Bytes reported;
};

struct UnaccountedRise {
  Bytes size;
  Time start_time;
  Bytes per_second;
};

// Returns each significant rise of NodeSample::unaccounted once.
std::optional<UnaccountedRise> update_unaccounted_trend(UnaccountedTrend& trend, const NodeSample& sample);

}  // namespace memwarden
