// Compares the waste of `memwarden advise` with that of the users' own requests, on a trace of real tasks.
//
// The trace has one JSON object on each line, and may be gzipped. Its members are `task` (the kind), `start` and
// `seconds`, `request_bytes`, and `mb`: usage in MiB at equal intervals.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <print>

#include "memwarden/enforcement.hpp"
#include "pool/advice.hpp"
#include "pool/hold_reason_parser.hpp"
#include "pool/subprocess_reader.hpp"

namespace memwarden::pool {
namespace {

struct TraceTask {
  std::string kind;
  Duration start_time{}, duration{};
  Bytes user_request;
  std::vector<Bytes> usages;
};

enum class RequestSource : std::uint8_t { user, tasks_started_earlier, tasks_finished_earlier };

std::vector<TraceTask> read_trace(const std::string& path) {
  std::vector<TraceTask> tasks;
  read_command_lines({"gzip", "-dcf", "--", path}, [&](std::string_view line) {
    const auto object = nlohmann::json::parse(line);
    TraceTask task{.kind = object.at("task"),
                   .start_time = std::chrono::seconds{object.at("start").get<std::int64_t>()},
                   .duration = std::chrono::seconds{object.at("seconds").get<std::int64_t>()},
                   .user_request = {object.at("request_bytes")}};
    for (const double mib : object.at("mb")) task.usages.push_back({static_cast<std::int64_t>(mib * 1024 * 1024)});
    tasks.push_back(std::move(task));
  });
  std::ranges::stable_sort(tasks, {}, &TraceTask::start_time);
  return tasks;
}

// One run under the default policy. Each value holds for its whole interval, and is sampled at both ends of it.
JobObservation simulate_run(const TraceTask& task, Bytes request) {
  const JobPolicy job_policy = resolve_job_policy({}, {.request = request});
  const std::int64_t interval_count = std::ssize(task.usages);
  EnforcementState state;
  for (std::int64_t index = 0; index < interval_count * 2 && !state.violation; ++index) {
    const JobSample sample{.time = Time{task.duration * ((index + 1) / 2) / interval_count},
                           .usage = {.anon = task.usages.at(index / 2)}};
    state = evaluate_sample(job_policy, state, sample, {}).state;
  }
  const Bytes peak = state.peak.usage.anon;
  if (!state.violation) return {.request = request, .peak = peak, .required_request = peak, .duration = task.duration};
  const auto reason = parse_hold_reason(format_hold_reason(job_policy, *state.violation));
  if (!reason || !reason->suggested_request) throw std::runtime_error{"the hold reason suggests no request"};
  return {.completion = JobCompletion::stopped_for_memory,
          .request = request,
          .peak = peak,
          .required_request = *reason->suggested_request,
          .duration = state.violation->time.time_since_epoch()};
}

struct Evaluation {
  double wasted_gib_hours = 0;
  std::int64_t retried_count = 0, advised_count = 0;
};

// A task with no earlier task of its kind keeps its user's request. A held task runs again at the suggested size.
Evaluation evaluate_requests(const std::vector<TraceTask>& tasks, RequestSource source) {
  Evaluation evaluation;
  std::vector<JobObservation> completed_runs;
  for (const TraceTask& task : tasks) {
    std::vector<JobObservation> observations;
    for (std::size_t index = 0; index < completed_runs.size() && source != RequestSource::user; ++index) {
      const bool has_finished = tasks[index].start_time + tasks[index].duration <= task.start_time;
      if (tasks[index].kind == task.kind && (has_finished || source == RequestSource::tasks_started_earlier))
        observations.push_back(completed_runs[index]);
    }
    JobObservation run =
        simulate_run(task, observations.empty() ? task.user_request : compute_advice(observations).request);
    evaluation.advised_count += observations.empty() ? 0 : 1;
    evaluation.retried_count += run.completion == JobCompletion::completed ? 0 : 1;
    for (; run.completion != JobCompletion::completed; run = simulate_run(task, run.required_request))
      evaluation.wasted_gib_hours += compute_wasted_gib_hours(run);
    evaluation.wasted_gib_hours += compute_wasted_gib_hours(run);
    completed_runs.push_back(run);
  }
  return evaluation;
}

void print_evaluations(const std::vector<TraceTask>& tasks) {
  const double baseline = evaluate_requests(tasks, RequestSource::user).wasted_gib_hours;
  std::println("{} tasks\n{:<26}{:>8}{:>18}{:>11}{:>16}", tasks.size(), "requests from", "advised", "wasted GiB-hours",
               "reduction", "retried");
  for (const auto& [source, label] : {std::pair{RequestSource::user, "the users"},
                                      {RequestSource::tasks_started_earlier, "tasks started earlier"},
                                      {RequestSource::tasks_finished_earlier, "tasks finished earlier"}}) {
    const auto [wasted, retried_count, advised_count] = evaluate_requests(tasks, source);
    std::println("{:<26}{:>8}{:>18.0f}{:>10.1f}%{:>8} ({:.2f}%)", label, advised_count, wasted,
                 100 * (1 - wasted / baseline), retried_count,
                 100 * static_cast<double>(retried_count) / static_cast<double>(tasks.size()));
  }
}

}  // namespace
}  // namespace memwarden::pool

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error{"usage: evaluate_advice TRACE"};
  memwarden::pool::print_evaluations(memwarden::pool::read_trace(argv[1]));
} catch (const std::exception& error) {
  std::ignore = std::fputs(error.what(), stderr);
  std::ignore = std::fputc('\n', stderr);
  return 1;
}
