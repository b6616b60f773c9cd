// The Prometheus text format.
#include <format>
#include <map>

#include "memwarden/snapshot.hpp"

namespace memwarden {
namespace {

class MetricsWriter {
 public:
  void add_metric(std::string_view name, std::string_view help, auto value) {
    add_header(name, help);
    text_ += std::format("memwarden_{} {}\n", name, +value);
  }

  void add_labelled(std::string_view name, std::string_view help, std::string_view label,
                    const std::map<std::string_view, std::int64_t>& values) {
    add_header(name, help);
    for (const auto& [label_value, value] : values)
      text_ += std::format("memwarden_{}{{{}=\"{}\"}} {}\n", name, label, label_value, value);
  }

  std::string finish() && { return std::move(text_); }

 private:
  void add_header(std::string_view name, std::string_view help) {
    text_ += std::format("# HELP memwarden_{0} {1}\n# TYPE memwarden_{0} {2}\n", name, help,
                         name.ends_with("_total") ? "counter" : "gauge");
  }

  std::string text_;
};

void add_job_metrics(MetricsWriter& writer, const Snapshot& snapshot) {
  std::map<std::string_view, std::int64_t> by_state{
      {get_name(Phase::normal), 0}, {get_name(Phase::grace), 0}, {get_name(Phase::vacating), 0}};
  Bytes requested;
  Bytes usage;
  std::int64_t throttled_count = 0;
  std::int64_t overcommitted_count = 0;
  for (const Snapshot::Job& job : snapshot.jobs) {
    const JobState& state = *job.state;
    ++by_state[get_name(state.enforcement.phase)];
    if (state.job_policy.request.is_limited()) requested += state.job_policy.request;
    usage += state.enforcement.usage.get_usage(state.job_policy.metric);
    throttled_count += state.enforcement.throttled ? 1 : 0;
    overcommitted_count += state.is_overcommitted ? 1 : 0;
  }
  writer.add_labelled("jobs", "Running jobs, by state.", "state", by_state);
  writer.add_metric("jobs_throttled", "Jobs whose growth is throttled.", throttled_count);
  writer.add_metric("jobs_overcommitted", "Jobs that run on overcommitted memory.", overcommitted_count);
  writer.add_metric("jobs_requested_bytes", "The sum of the running jobs' requests.", requested.count);
  writer.add_metric("jobs_needed_bytes", "The sum of the running jobs' usage.", usage.count);
  writer.add_metric("slots_unmonitored", "Busy slots that have no matching cgroup.", snapshot.unmonitored_slots.size());
}

void add_counter_metrics(MetricsWriter& writer, const Counters& counters) {
  std::map<std::string_view, std::int64_t> by_cause;
  for (std::uint8_t cause = 0; const std::int64_t count : counters.violations)
    by_cause[get_name(ViolationType{cause++})] = count;
  writer.add_labelled("jobs_ended_total", "Jobs held or evicted, or that a dry run would have.", "cause", by_cause);
  writer.add_metric("holds_missed_total", "Holds on which the startd did not act in time.", counters.hold_timeouts);
  writer.add_metric("jobs_stuck_total", "Jobs that outlived SIGKILL.", counters.unkillable);
  writer.add_metric("jobs_oom_killed_total", "Jobs killed by the kernel's OOM killer.", counters.oom_killed);
  writer.add_metric("payloads_killed_total", "Payloads killed in place of their pilot.", counters.payloads_killed);
  writer.add_metric("overcommitted_starts_total", "Jobs that started on overcommitted memory.",
                    counters.overcommitted_starts);
  writer.add_metric("evicted_run_seconds_total", "The run time that evicted jobs lost.",
                    counters.evicted_run_time / std::chrono::seconds{1});
}

void add_node_metrics(MetricsWriter& writer, const Snapshot& snapshot) {
  const NodeSample& node = snapshot.node;
  writer.add_metric("node_memory_bytes", "The node's memory.", node.total.count);
  writer.add_metric("node_available_bytes", "The node's available memory.", node.available.count);
  writer.add_metric("node_reserve_bytes", "Below this much available memory, the node is short.",
                    snapshot.reserve.count);
  writer.add_metric("node_unaccounted_bytes", "Memory in use that is charged to no cgroup.", node.unaccounted.count);
  writer.add_metric("node_lent_bytes", "The sum of the overcommitted jobs' requests.",
                    snapshot.admission.value_or(Admission{}).lent.count);
  writer.add_metric("node_short", "1 while the node is short of memory.",
                    snapshot.level >= NodeMemoryLevel::below_reserve);
  if (snapshot.pressure) {
    writer.add_metric("node_pressure_ratio", "The share of the last 10 s in which all tasks stalled on memory.",
                      *snapshot.pressure / 100);
  }
}

}  // namespace

std::string format_metrics(const Snapshot& snapshot) {
  MetricsWriter writer;
  writer.add_metric("last_update_timestamp_seconds", "When this file was written.",
                    snapshot.time.time_since_epoch() / std::chrono::seconds{1});
  writer.add_metric("enforcing", "1 unless this is a dry run or the startd cannot act on holds.",
                    snapshot.is_enforcing);
  writer.add_metric("record_healthy", "0 while the record cannot be written.", snapshot.is_record_healthy);
  add_job_metrics(writer, snapshot);
  add_counter_metrics(writer, snapshot.counters);
  add_node_metrics(writer, snapshot);
  return std::move(writer).finish();
}

}  // namespace memwarden
