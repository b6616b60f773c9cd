// One execute node: the real Daemon on FakeHost, under a model of its systemd unit.
#pragma once

#include "daemon/daemon.hpp"
#include "simulation/fake_condor.hpp"
#include "simulation/memory_recorder.hpp"

namespace memwarden::simulation {

struct NodeSpec {
  std::uint64_t seed = 1;
  Bytes ram = 4_GiB;
  Bytes system_usage = 256_MiB;
  std::int64_t cpu_count = 8;
  CondorSettings condor;
  Policy policy;
};

// `keys` follow "[default]".
Policy make_policy(std::string_view keys);

class SimulatedNode {
 public:
  explicit SimulatedNode(const NodeSpec& spec);
  SimulatedNode(const SimulatedNode&) = delete;
  SimulatedNode& operator=(const SimulatedNode&) = delete;
  ~SimulatedNode();

  // These do nothing if the daemon is already in that state.
  void start_daemon();
  void stop_daemon();
  // systemd runs `memwarden release`, and starts the next daemon after `restart_delay`.
  void crash_daemon(Duration restart_delay = 200ms);
  void reload_policy(Policy policy);

  [[nodiscard]] Daemon* get_daemon() const { return daemon_.get(); }
  // Null unless the daemon is monitoring that run of `job`.
  [[nodiscard]] const JobState* find_state(const FakeJob& job) const;
  [[nodiscard]] const Policy& get_policy() const { return policy_; }
  [[nodiscard]] std::size_t count_log_lines(std::string_view text) const;

  VirtualClock clock;
  Random random;
  FakeKernel kernel;
  FakeCondor condor;
  FakeHost host;
  MemoryRecorder recorder;
  std::vector<std::string> log_lines;
  bool prints_log = false;
  // Called when no daemon is running and the limits have been restored.
  Handler on_limits_restored = [] {};

 private:
  void destroy_daemon();
  void release_jobs(bool is_permanent);

  Policy policy_;
  bool is_restarting_ = false;
  std::unique_ptr<Daemon> daemon_;
};

}  // namespace memwarden::simulation
