// A startd with one partitionable slot, its starters, a schedd and a container engine.
#pragma once

#include <deque>
#include <set>

#include "simulation/fake_host.hpp"

namespace memwarden::simulation {

struct WorkloadStep {
  Bytes usage;
  Duration duration{};           // once the usage is reached
  bool ends_in_restart = false;  // the job checkpoints itself, and its starter runs it again in a new cgroup
};

enum class SigtermResponse : std::uint8_t { dies, exits_successfully, ignores };

struct JobSpec {
  Bytes request = 200_MiB;
  std::vector<WorkloadStep> steps;
  Bytes cache;
  Bytes bytes_per_second = 200_MiB;
  SigtermResponse sigterm_response = SigtermResponse::dies;
  bool depends_on_code_34 = false;
  bool is_container = false;
};

enum class JobStatus : std::uint8_t { idle, running, completed, held };

struct FakeJob {
  JobSpec spec;
  int cluster = 0;
  JobStatus status = JobStatus::idle;
  int run_count = 0, eviction_count = 0;
  int hold_code = 0;
  std::string hold_reason;
  std::map<std::string, std::string, std::less<>> attributes;
  Duration lost_time{};

  // Of the latest run.
  Time start_time, end_time, continue_time;
  std::string slot;
  FakeCgroupHandle cgroup;
  pid_t starter_pid = 0;
  std::size_t step_index = 0;
  ExitKind exit_kind = ExitKind::success;
  bool was_signalled = false;
  bool is_suspended = false;
  bool is_vacating = false;
  bool is_evicted = false;

  [[nodiscard]] std::string get_global_id() const;
  [[nodiscard]] std::string get_short_id() const;
};

struct CondorSettings {
  Bytes memory = 4_GiB;  // MEMORY
  std::size_t max_running_jobs = 1000;
  std::string daemon_cgroup = "system.slice/condor.service/leaf";
  bool is_version_25 = false;
  bool sets_memory_max = true;  // CGROUP_MEMORY_LIMIT_POLICY = hard
  bool has_configuration = true;
  bool has_publisher = true;
  bool replaces_hold_reason = false;  // a later file sets WANT_HOLD_REASON
  bool has_access_point_configuration = true;
  bool has_periodic_hold = true;
  Duration periodic_expr_interval = 60s;
};

struct CondorFaults {
  Time startd_hung_until, helper_hung_until, slots_omitted_until, schedd_slow_until, engine_hung_until;
  Duration command_latency = 100ms;
};

class FakeCondor final : public HostServices {
 public:
  FakeCondor(VirtualClock& clock, Random& random, FakeKernel& kernel, CondorSettings settings);

  void start_startd();
  void reconfigure(const CondorSettings& settings);
  FakeJob& submit_job(JobSpec spec);
  void set_suspended(FakeJob& job, bool is_suspended);

  [[nodiscard]] const CondorSettings& get_settings() const { return settings_; }
  [[nodiscard]] const std::set<int>& get_running_clusters() const { return running_; }
  [[nodiscard]] FakeJob& get_job(int cluster) { return jobs_.at(cluster - 1); }
  [[nodiscard]] const std::deque<FakeJob>& get_jobs() const { return jobs_; }
  [[nodiscard]] bool is_queue_drained() const { return idle_.empty() && running_.empty(); }
  [[nodiscard]] std::string get_job_base() const;
  [[nodiscard]] bool is_published(const FakeJob& job) const;

  Reply run_command(const std::vector<std::string>& command) override;
  Reply query_container_engine(std::string_view request) override;
  LineHandler accept_connection(std::uint16_t port) override;

  CondorFaults faults;
  // Called when a run has ended.
  std::function<void(const FakeJob&)> on_run_ended = [](const FakeJob&) {};
  // Called when a run's holds by the schedd and by the startd are both armed.
  Handler on_double_hold = [] {};

 private:
  // fake_condor.cpp: the startd and the schedd
  void poll_startd();
  void poll_schedd();
  void deliver_machine_ad();
  void start_idle_jobs();
  [[nodiscard]] std::int64_t get_published_number(std::string_view name) const;
  [[nodiscard]] std::string find_published_reason(const FakeJob& job, std::string_view record) const;
  [[nodiscard]] std::string format_slot_ads(bool includes_policy) const;

  // fake_starter.cpp
  void start_run(FakeJob& job);
  void spawn_workload(FakeJob& job);
  void run_step(FakeJob& job, const FakeCgroupHandle& cgroup);
  void vacate_job(FakeJob& job);
  void deliver_signal(FakeJob& job, int signal);
  void reap_workload(FakeJob& job, ExitKind kind);
  void end_run(FakeJob& job);
  // Does nothing if that run of the job has ended by then.
  void call_in_run(FakeJob& job, Duration delay, std::function<void()> callback);

  VirtualClock& clock_;
  Random& random_;
  FakeKernel& kernel_;
  CondorSettings settings_;
  pid_t startd_pid_ = 0;
  std::shared_ptr<void> helper_watch_;
  std::string machine_ad_;
  std::deque<FakeJob> jobs_;
  std::deque<int> idle_;
  std::set<int> running_;
  std::set<int> used_slots_;
  Bytes allocated_;
};

}  // namespace memwarden::simulation
