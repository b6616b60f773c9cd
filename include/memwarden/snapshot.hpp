// The daemon's state at one moment, and its formats.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "memwarden/node_state.hpp"

namespace memwarden {

// Since the daemon started.
struct Counters {
  std::array<std::int64_t, std::to_underlying(ViolationType::evicted) + 1> violations{};  // by ViolationType
  std::int64_t hold_timeouts = 0;
  std::int64_t unkillable = 0;
  std::int64_t oom_killed = 0;
  std::int64_t payloads_killed = 0;
  std::int64_t finished = 0;
  std::int64_t overcommitted_starts = 0;
  Duration evicted_run_time{};
  std::int64_t denied_grace = 0;  // in a dry run: killed at the batch system's limit, where they would have had grace
};

// It points into the daemon's job table, so it is valid only until the next event.
struct Snapshot {
  struct Job {
    const JobState* state;
    std::string_view last_payload_kill;
  };

  WallTime time;
  bool is_dry_run = false;
  bool is_enforcing = false;
  bool is_record_healthy = true;
  NodeSample node;
  Bytes reserve;
  NodeMemoryLevel level = NodeMemoryLevel::normal;
  std::optional<double> pressure;
  std::optional<Admission> admission;
  std::vector<std::string> unmonitored_slots;
  Counters counters;
  std::vector<Job> jobs;
};

std::string format_status_json(const Snapshot& snapshot);
std::string format_status_table(std::string_view json);
// For node_exporter's textfile collector. No label comes from a job.
std::string format_metrics(const Snapshot& snapshot);

}  // namespace memwarden
