// Runs recorded jobs on a simulated node, with the daemon's admission control and node guard.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "record/run.hpp"

namespace memwarden::views {

struct ProfilePoint {
  Duration offset{};  // from the start of the run
  Bytes usage;        // unreclaimable
  Bytes spike;
};

struct RunProfile {
  JobIdentity identity;
  JobPolicy job_policy;
  Duration duration{};
  std::vector<ProfilePoint> points;  // never empty
};

struct SimulatedNode {
  NodeSettings settings;
  NodeSample idle_sample;  // with no job running
};

struct SimulationResult {
  double throughput = 0;  // run time that was not lost, for each unit of elapsed time
  double mean_job_count = 0;
  double lost_work_fraction = 0;
  Bytes peak_lent;
  std::int64_t started_count = 0, eviction_count = 0;
  std::int64_t hold_count = 0;  // jobs over their request while the node was short
};

struct OvercommitEstimate {
  Duration step{};
  SimulationResult by_requests, overcommitted;
};

// No value if `run` has no samples, or no request that fits in `ram`. Also for an evicted run, which ran again.
std::optional<RunProfile> make_run_profile(const record::Run& run, const Policy& policy, Bytes ram);
// Repeats `runs`, which must not be empty, as an endless queue: once with MEMORY = RAM, and once with `memory`.
OvercommitEstimate estimate_overcommit(const SimulatedNode& node, std::span<const RunProfile> runs, Bytes memory);

}  // namespace memwarden::views
