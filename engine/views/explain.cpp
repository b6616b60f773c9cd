// The `explain` command: one job's usage, outcome and suggested request.
#include <algorithm>
#include <format>

#include "memwarden/record_views.hpp"
#include "views/formatting.hpp"
#include "views/run_source.hpp"
#include "views/text_chart.hpp"

namespace memwarden {
namespace {

using namespace views;
using record::EnforcementResult;
using record::Run;
using record::RunStatus;

std::string format_field(std::string_view label, std::string_view value) {
  return std::format("{:<10}{}\n", label, value);
}

std::string format_elapsed(const Run& run, Time time) {
  return format_duration(std::max(time - run.description.start.monotonic, Duration{}));
}

std::string format_heading(const Run& run) {
  const JobIdentity& job = run.description.job;
  std::string title = "Job " + format_job_id(job);
  if (!job.short_id.empty()) title += std::format(" ({})", escape_text(job.id));
  if (job.run > 0) title += std::format(", run {}", job.run);
  std::string identity;
  for (const auto& [label, value] : {std::pair<std::string_view, std::string_view>{"owner", job.owner},
                                     {"group", job.group},
                                     {"universe", job.universe},
                                     {"slot", job.slot},
                                     {"node", run.node_name}})
    if (!value.empty()) identity += std::format("{}{} {}", identity.empty() ? "" : ", ", label, escape_text(value));
  return std::format("{}\n  {}\n  started {}\n\n", title, identity, format_time(run.description.start.wall));
}

std::string describe_exit(const Run& run) {
  const std::string duration = format_duration(run.get_duration());
  const std::string last_time = format_time(run.get_wall_time(run.progress.last_sample_time));
  if (run.status == RunStatus::running)
    return std::format("Still running after {}, when last recorded at {}.", duration, last_time);
  if (run.status == RunStatus::end_unobserved)
    return std::format("Its end was not seen: memwarden or the node went down after {}, at {}.", duration, last_time);
  if (run.progress.exit_cause == ExitCause::oom_killed)
    return std::format("The kernel killed it for lack of memory after {}.", duration);
  if (run.progress.exit_cause == ExitCause::terminated) return std::format("It was gone after {}.", duration);
  return std::format("It ended by itself after {}.", duration);
}

std::string describe_enforcement(const Run& run, const Violation& violation) {
  const std::string detail =
      std::format("after {} ({})", format_elapsed(run, violation.time), get_name(violation.cause));
  const bool is_eviction = violation.cause == ViolationType::evicted;
  switch (run.get_enforcement_result()) {
    case EnforcementResult::no_violation:
    case EnforcementResult::dry_run:
      return std::format("In a dry run, it would have been {} {}.", is_eviction ? "evicted" : "held", detail);
    case EnforcementResult::requested:
      return std::format("{} requested {}.", is_eviction ? "Eviction" : "Hold", detail);
    case EnforcementResult::completed:
      return std::format("Not {} was requested {}, but did not take effect.",
                         is_eviction ? "evicted: an eviction" : "held: a hold", detail);
    case EnforcementResult::held:
      return std::format("Held {}.", detail);
    case EnforcementResult::evicted:
      return std::format("Evicted and requeued after {}, which lost any work that it had not checkpointed.",
                         format_elapsed(run, violation.time));
  }
  std::unreachable();
}

bool would_have_had_grace(const Run& run) {
  const JobPolicy& job_policy = run.get_job_policy();
  return run.progress.exit_cause == ExitCause::oom_killed && !run.description.is_enforced && !run.violation_record &&
         job_policy.soft.is_limited() && job_policy.grace > Duration{} &&
         job_policy.hard > std::max(job_policy.request, run.get_peak());
}

std::string format_outcome(const Run& run) {
  if (run.violation_record) {
    const auto& [violation, job_policy, is_enforced] = *run.violation_record;
    return format_field("Outcome", describe_enforcement(run, violation) + ' ' + describe_exit(run)) +
           format_field("Reason", escape_text(format_hold_reason(job_policy, violation)));
  }
  std::string text = format_field("Outcome", describe_exit(run));
  if (would_have_had_grace(run)) {
    const JobPolicy& job_policy = run.get_job_policy();
    text += format_field(
        "", std::format("memwarden was not enforcing, so HTCondor's own limit applied. With enforcement, it "
                        "would have had {} of grace above {}.",
                        format_duration(job_policy.grace), format_mib(job_policy.soft)));
  }
  return text;
}

std::string format_events(const Run& run) {
  std::string text;
  for (const record::RunEvent& event : run.events)
    text += format_field(text.empty() ? "Events" : "",
                         std::format("{}, after {}: {}", format_time(run.get_wall_time(event.time)),
                                     format_elapsed(run, event.time), escape_text(event.text)));
  if (run.events.size() >= record::max_events_per_run)
    text += format_field("", std::format("Only the last {} events of a run are recorded.", record::max_events_per_run));
  return text;
}

std::string format_rule(const Run& run) {
  const JobPolicy& job_policy = run.get_job_policy();
  std::string text = std::format("{}: counts {} memory", format_rule_name(job_policy), get_name(job_policy.metric));
  if (job_policy.soft.is_limited())
    text +=
        std::format("; soft limit {} with {} of grace", format_mib(job_policy.soft), format_duration(job_policy.grace));
  text += job_policy.hard.is_limited() ? "; hard limit " + format_mib(job_policy.hard) : "; no hard limit";
  if (job_policy.swap > Bytes{}) text += "; swap " + format_mib(job_policy.swap);
  if (job_policy.enforce == Enforce::when_node_short) text += "; grace expires only when the node is short of memory";
  if (job_policy.victim == Victim::payload) text += "; a violation terminates a payload, not the job";
  if (job_policy.enforce == Enforce::never || (!run.description.is_enforced && !run.has_enforced_violation()))
    text += "; only observed";
  return format_field("Rule", text);
}

bool has_notable_stall(const Run& run) {
  return run.progress.stall_time >= std::max<Duration>(run.get_duration() / 20, std::chrono::seconds{1});
}

// The highest usage, cache included, at which the job stalled on file refaults.
Bytes find_working_set_peak(const Run& run) {
  constexpr std::uint8_t min_stall_percent = 10;
  Bytes peak;
  for (const record::RecordedSample& recorded : run.samples) {
    const JobSample& sample = recorded.sample;
    if (sample.has_file_refaults && sample.stall_percent >= min_stall_percent)
      peak = std::max(peak, sample.usage.get_usage(Metric::total));
  }
  return peak;
}

// A held job gets the figure of its hold reason. A job that ran on after a violation has a later, better peak.
Bytes compute_suggested_request(const Run& run, bool was_terminated) {
  EnforcementState state{.peak = run.progress.peak, .working_set_peak = find_working_set_peak(run)};
  if (!was_terminated || !run.violation_record) return suggest_request(run.get_job_policy(), state);
  const auto& [violation, job_policy, is_enforced] = *run.violation_record;
  state.violation = violation;
  return suggest_request(job_policy, state);
}

std::string format_advice(const Run& run) {
  const Bytes request = run.get_job_policy().request;
  const bool was_terminated =
      run.has_enforced_violation() && run.get_enforcement_result() != EnforcementResult::completed;
  const Bytes suggested = compute_suggested_request(run, was_terminated);
  const bool may_need_more =
      was_terminated || run.is_peak_lower_bound() || run.status != RunStatus::finished || has_notable_stall(run);
  if (request.is_limited() && request >= suggested && may_need_more)
    return format_field(
        "Advice",
        std::format("Its request covers the measured usage, which needs {}. It may need more than was measured.",
                    format_mib(suggested)));
  return format_field("Advice", std::format("Request {}{} (request_memory = {}).", may_need_more ? "at least " : "",
                                            format_mib(suggested), suggested.to_mib()));
}

std::string format_measurements(const Run& run) {
  const JobPolicy& job_policy = run.get_job_policy();
  const record::RunProgress& progress = run.progress;
  std::string text = format_field(
      "Peak", std::format("{} ({})", format_peak(run), format_usage_parts(progress.peak.usage, job_policy.metric)));
  if (is_peak_uncertain(progress.peak, job_policy.metric))
    text += format_field("", std::format("A burst of up to {} between two samples cannot be ruled out.",
                                         format_mib(progress.peak.possible)));
  if (run.status == RunStatus::running && !run.samples.empty())
    text += format_field("Latest", format_mib(run.samples.back().sample.usage.get_usage(job_policy.metric)));
  if (has_notable_stall(run))
    text += format_field(
        "Stalled",
        std::format("{} ({}% of its run time), reading pages back from files or swap. More memory would reduce this.",
                    format_duration(progress.stall_time),
                    progress.stall_time * 100 / std::max(run.get_duration(), progress.stall_time)));
  text += format_field("Request", job_policy.request.is_limited() ? format_mib(job_policy.request) : "none");
  if (run.description.is_overcommitted)
    text += format_field("", "It ran on overcommitted memory, where a job can be evicted even within its request.");
  return text;
}

std::string format_accounting_notes(const Run& run) {
  const MemoryUsage& peak = run.progress.peak.usage;
  Bytes max_cache = peak.get_cache();
  for (const record::RecordedSample& recorded : run.samples)
    max_cache = std::max(max_cache, recorded.sample.usage.get_cache());
  const Metric metric = run.get_job_policy().metric;
  std::string_view cache_treatment = "The kernel can drop it, so it is not counted here";
  if (metric == Metric::total) cache_treatment = "This rule counts it";
  if (metric == Metric::working_set) cache_treatment = "This rule counts the part in active use";
  // A coarse series has no cache figures, so only the one at the peak is known.
  const std::string cache = run.is_coarse ? format_mib(peak.get_cache()) + " of cache at the peak"
                                          : "up to " + format_mib(max_cache) + " of cache";
  return std::format(
      "Why a profiler or top shows another figure\n"
      "  Address space  top's VIRT and HTCondor's ImageSize include memory that was reserved but never touched.\n"
      "                 That takes no RAM, and is not counted.\n"
      "  Page cache     This job's files took {}. {}.\n"
      "                 The cgroup's memory.current includes it; a profiler does not.\n"
      "  Shared pages   top's RES counts a shared page in every process that maps it; here it counts once. A profiler\n"
      "                 sees one process's heap, but not its children, /dev/shm and tmpfs ({} at the peak), or\n"
      "                 the kernel's tables and buffers ({}).\n",
      cache, cache_treatment, format_mib(peak.shmem), format_mib(peak.other));
}

std::string format_explanation(const Run& run) {
  const bool was_measured = !run.samples.empty() || run.get_peak() != Bytes{};
  std::string text = format_heading(run);
  text += was_measured ? format_measurements(run) : format_field("Peak", "unknown: it was never measured");
  text += format_outcome(run) + format_events(run) + format_rule(run);
  if (!was_measured) return text;
  text += format_advice(run);
  if (run.progress.samples_lost) text += format_field("Note", "Some of its samples are missing from the record.");
  if (const std::string chart = format_text_chart(run); !chart.empty()) text += "\nUse over time, in MiB\n" + chart;
  return text;
}

}  // namespace

void explain_job(const RunSource& source, const std::string& job_id) {
  std::vector<Run> runs = source.find_runs(job_id);
  if (runs.empty())
    throw std::runtime_error(std::format("no job \"{}\" in {}", escape_text(job_id), source.describe_coverage()));

  std::ranges::stable_sort(runs, {}, [](const Run& run) { return run.description.start.wall; });
  for (const Run& run : runs) write_output(format_explanation(run) + '\n');
  write_output(format_accounting_notes(runs.back()));
  flush_output();
}

}  // namespace memwarden
