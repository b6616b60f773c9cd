// A record in a temporary directory, and simulated jobs that write to it.
#pragma once

#include <functional>

#include "record/reader.hpp"

namespace memwarden::testing {

inline constexpr WallTime test_wall_time = std::chrono::sys_days{std::chrono::year{2026} / 3 / 14};
inline constexpr Time test_start_time{std::chrono::hours{100}};

class TemporaryRecord {
 public:
  TemporaryRecord();
  TemporaryRecord(const TemporaryRecord&) = delete;
  TemporaryRecord& operator=(const TemporaryRecord&) = delete;
  ~TemporaryRecord();

  [[nodiscard]] std::filesystem::path get_path() const { return directory / "lib" / "record.db"; }
  [[nodiscard]] RecordSettings get_settings() const { return {.path = get_path()}; }
  [[nodiscard]] std::vector<record::Run> read_runs() const;

  std::filesystem::path directory;
};

// Owned by alice, with a request of 200 MiB.
JobIdentity make_job(const std::string& short_id);
Policy parse_test_policy(std::string_view toml);

// Evaluates and records one job's samples, as the daemon does.
class SimulatedJob {
 public:
  SimulatedJob(Recorder& recorder, RunKey key, const JobIdentity& job, const Policy& policy = {},
               bool is_enforced = true);

  // Adds `sample` at `now`, then advances `now` by `interval`.
  void add_sample(JobSample sample, Duration interval = std::chrono::seconds{1});
  // Adds a sample each second for `duration`, or until a violation.
  void use_memory(Bytes anon, Duration duration);
  void add_event(std::string text);
  void set_overcommitted(bool is_overcommitted);
  // With ExitCause::terminated if the job has an enforced violation.
  void finish_run();
  void finish_run(ExitCause exit_cause);

  Time now = test_start_time;
  EnforcementState state;
  JobPolicy job_policy;

 private:
  Recorder* recorder_;
  RunKey key_;
  RunDescription description_;
};

// Polls `condition` with a timeout of 30 s. An exception counts as false.
bool wait_until(const std::function<bool()>& condition);
std::string read_contents(const std::filesystem::path& path);
// The message of the exception that `operation` throws, or an empty string.
std::string capture_error(const std::function<void()>& operation);

}  // namespace memwarden::testing
