// One seed chooses a node, a policy, jobs and faults.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace memwarden::simulation {

struct ScenarioResult {
  std::int64_t job_count = 0, hold_count = 0, eviction_count = 0, fault_count = 0;
  std::int64_t unpreventable_oom_count = 0;
  std::vector<std::string> failures;
};

ScenarioResult run_random_scenario(std::uint64_t seed, bool prints_log);

}  // namespace memwarden::simulation
