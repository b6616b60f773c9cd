// overcommit_benchmark [--trace]: runs a workflow on a simulated 256 GiB node under each kind of admission.
// With --trace, it reads JSON lines with `request_bytes`, `seconds` and `mb` (usage samples) from stdin.
#include <iostream>
#include <nlohmann/json.hpp>
#include <print>
#include <ranges>

#include "simulation/simulated_node.hpp"

namespace memwarden::simulation {
namespace {

constexpr Bytes node_ram = 256_GiB;
constexpr Bytes trace_allocation_rate = 2_GiB;

// Merges consecutive samples that differ by under 1%, at the higher usage.
JobSpec make_trace_job(Bytes request, Duration duration, const std::vector<double>& samples_mib) {
  JobSpec job{.request = request, .bytes_per_second = trace_allocation_rate};
  for (const double mib : samples_mib) {
    const Bytes usage = std::clamp(Bytes{static_cast<std::int64_t>(mib * 1024) * 1024}, 1_MiB, request).round_up(4_KiB);
    if (job.steps.empty() || get_distance(usage, job.steps.back().usage) > usage / 100)
      job.steps.push_back({.usage = usage});
    job.steps.back().usage = std::max(job.steps.back().usage, usage);
    job.steps.back().duration += duration / samples_mib.size();
  }
  return job;
}

std::vector<JobSpec> read_trace() {
  std::vector<JobSpec> jobs;
  for (std::string line; std::getline(std::cin, line);) {
    const nlohmann::json task = nlohmann::json::parse(line);
    const Duration duration{static_cast<std::int64_t>(task.at("seconds").get<double>() * 1000)};
    const Bytes request = std::min(Bytes{task.at("request_bytes").get<std::int64_t>()}.round_up(1_MiB), node_ram);
    if (!task.at("mb").empty())
      jobs.push_back(make_trace_job(request, duration, task.at("mb").get<std::vector<double>>()));
  }
  return jobs;
}

// Twelve kinds of task, each with its own request, share of it used, run time and ramp.
std::vector<JobSpec> generate_trace() {
  Random random{1};
  std::vector<JobSpec> jobs;
  for (int kind = 0; kind < 12; ++kind) {
    const Bytes request = 1_GiB * random.draw_one_of({2, 4, 8, 16, 32});
    const std::int64_t used_percent = random.draw_integer(5, 70);
    const Duration duration = random.draw_duration(2min, 90min);
    const std::int64_t ramp_length = random.draw_one_of({1, 3, 10, 80});
    for (int task = 0; task < 100; ++task) {
      const auto peak_mib =
          static_cast<double>(request.scale_percent(used_percent).scale_percent(random.draw_integer(70, 130)).to_mib());
      std::vector<double> samples_mib;
      for (std::int64_t index = 1; index <= 100; ++index) {
        samples_mib.push_back(peak_mib * static_cast<double>(std::min(index, ramp_length)) /
                              static_cast<double>(ramp_length));
      }
      jobs.push_back(make_trace_job(request, duration * random.draw_integer(50, 150) / 100, samples_mib));
    }
  }
  return jobs;
}

struct Outcome {
  double work_per_hour = 0;  // run time that was not lost, for as long as jobs were waiting
  double lost_percent = 0;
  std::int64_t oom_kill_count = 0, eviction_count = 0, held_count = 0;
};

// All jobs are queued at the start, and cores are unlimited.
Outcome run_trace(const std::vector<JobSpec>& trace, Bytes memory, bool has_daemon) {
  SimulatedNode node{{.ram = node_ram,
                      .system_usage = 1_GiB,
                      .cpu_count = 16,
                      .condor = {.memory = memory, .is_version_25 = true, .has_configuration = has_daemon}}};
  if (has_daemon) node.start_daemon();
  node.condor.start_startd();
  node.clock.run_for(10s);
  const Time start_time = node.clock.get_time();
  for (const JobSpec& job : trace) node.condor.submit_job(job);
  node.clock.run_until([&] { return node.condor.is_queue_drained(); }, std::chrono::days{365});

  Outcome outcome{.oom_kill_count = node.kernel.get_node_oom_count()};
  // After the last start, the node only waits for its longest job, whatever its admission.
  const Time last_start_time = std::ranges::max(node.condor.get_jobs() | std::views::transform(&FakeJob::start_time));
  Duration useful_time{};
  Duration useful_time_under_load{};
  Duration lost_time{};
  for (const FakeJob& job : node.condor.get_jobs()) {
    if (job.status == JobStatus::completed) {
      const Duration work = std::ranges::fold_left(job.spec.steps | std::views::transform(&WorkloadStep::duration),
                                                   Duration{}, std::plus{});
      useful_time += work;
      useful_time_under_load += std::min(work, last_start_time - job.start_time);
    }
    lost_time += job.lost_time;
    outcome.eviction_count += job.eviction_count;
    outcome.held_count += job.status == JobStatus::held ? 1 : 0;
  }
  outcome.work_per_hour = std::chrono::duration<double>{useful_time_under_load} / (last_start_time - start_time);
  outcome.lost_percent = 100 * (std::chrono::duration<double>{lost_time} / (useful_time + lost_time));
  return outcome;
}

void compare_admission(std::vector<JobSpec> trace) {
  Random random{1};
  for (std::int64_t index = std::ssize(trace) - 1; index > 0; --index)
    std::swap(trace[index], trace[random.draw_integer(0, index)]);
  const Outcome by_requests = run_trace(trace, node_ram, false);
  const auto print_row = [&](const std::string& name, const Outcome& outcome) {
    std::println("| {} | {:.2f} | {} | {} | {} | {:.2f}% |", name, outcome.work_per_hour / by_requests.work_per_hour,
                 outcome.oom_kill_count, outcome.held_count, outcome.eviction_count, outcome.lost_percent);
  };
  std::println(
      "| Admission of {} jobs | Throughput | OOM kills | Held | Evictions | Work lost |\n|---|---|---|---|---|---|",
      trace.size());
  print_row("By requests", by_requests);

  std::pair<int, Outcome> best{100, by_requests};
  for (int percent = 125; percent <= 1000; percent += 25) {
    const Outcome outcome = run_trace(trace, node_ram.scale_percent(percent), false);
    if (outcome.oom_kill_count > 0) break;
    if (outcome.work_per_hour > best.second.work_per_hour) best = {percent, outcome};
  }
  print_row(std::format("The best fixed factor without an OOM kill, {}", best.first / 100.0), best.second);
  print_row("memwarden", run_trace(trace, node_ram * 10, true));
}

}  // namespace
}  // namespace memwarden::simulation

int main(int argc, char** /*argv*/) try {
  using namespace memwarden::simulation;
  const auto trace = argc > 1 ? read_trace() : generate_trace();
  if (trace.empty()) throw std::runtime_error{"the trace has no task"};
  compare_admission(trace);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "overcommit_benchmark: " << error.what() << '\n';
  return 1;
}
