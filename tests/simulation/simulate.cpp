// simulate SEED: replays one seed with the daemon's log.
// simulate --jobs COUNT | --seconds COUNT [FIRST_SEED]: runs consecutive seeds.
#include <chrono>
#include <print>
#include <span>

#include "base/file.hpp"
#include "simulation/random_scenario.hpp"

namespace memwarden::simulation {
namespace {

constexpr int max_reported_seeds = 20;

int run_seeds(std::span<char*> arguments) {
  const auto get_number = [&](std::size_t index) {
    return index < arguments.size() ? parse_integer_prefix<std::int64_t>(arguments[index]) : std::nullopt;
  };
  const std::string_view option = arguments.empty() ? "" : arguments.front();
  const bool is_single = arguments.size() == 1 && get_number(0);
  if (!is_single && ((option != "--jobs" && option != "--seconds") || !get_number(1))) {
    std::println(stderr,
                 "usage: simulate SEED | simulate --jobs COUNT [FIRST_SEED] | simulate --seconds COUNT [FIRST_SEED]");
    return 2;
  }
  const std::int64_t limit = get_number(1).value_or(1);
  const auto start_time = std::chrono::steady_clock::now();
  ScenarioResult total;
  const auto is_done = [&] {
    return option == "--seconds" ? std::chrono::steady_clock::now() - start_time >= std::chrono::seconds{limit}
                                 : total.job_count >= limit;
  };

  std::int64_t pass_count = 0;
  std::int64_t failure_count = 0;
  for (std::int64_t seed = get_number(is_single ? 0 : 2).value_or(1); !is_done() && failure_count < max_reported_seeds;
       ++seed) {
    const ScenarioResult result = run_random_scenario(seed, is_single);
    total.job_count += result.job_count;
    total.hold_count += result.hold_count;
    total.eviction_count += result.eviction_count;
    total.unpreventable_oom_count += result.unpreventable_oom_count;
    total.fault_count += result.fault_count;
    ++(result.failures.empty() ? pass_count : failure_count);
    if (!result.failures.empty()) std::println("seed {}: {}", seed, result.failures.front());
  }
  std::println("{} jobs, {} holds, {} evictions, {} faults", total.job_count, total.hold_count, total.eviction_count,
               total.fault_count);
  std::println("{} OOM kills of the node while the daemon could not open files", total.unpreventable_oom_count);
  std::println("seeds: {} passed, {} failed", pass_count, failure_count);
  return failure_count == 0 ? 0 : 1;
}

}  // namespace
}  // namespace memwarden::simulation

// NOLINTNEXTLINE(bugprone-exception-escape): an exception is a failure, and terminates with its message
int main(int argc, char** argv) {
  return memwarden::simulation::run_seeds(std::span{argv, static_cast<std::size_t>(argc)}.subspan(1));
}
