#include "simulation/simulated_node.hpp"

#include <print>

#include "daemon/limit_restore.hpp"
#include "memwarden/log.hpp"

namespace memwarden::simulation {

Policy make_policy(std::string_view keys) {
  return parse_policy(std::format("[default]\n{}", keys), "simulation").value();
}

SimulatedNode::SimulatedNode(const NodeSpec& spec)
    : random(spec.seed),
      kernel(clock, spec.ram, spec.system_usage),
      condor(clock, random, kernel, spec.condor),
      host(clock, random, kernel, condor, spec.cpu_count),
      policy_(spec.policy) {
  log::set_handler([this](std::string_view line) {
    if (prints_log)
      std::println("{:10.3f} {}", std::chrono::duration<double>{clock.get_time().time_since_epoch()}.count(), line);
    log_lines.emplace_back(line);
  });
}

SimulatedNode::~SimulatedNode() { log::set_handler({}); }

void SimulatedNode::start_daemon() {
  if (daemon_ || is_restarting_) return;
  log::info("the daemon starts");
  daemon_ = std::make_unique<Daemon>(host, policy_, false, &recorder);
}

void SimulatedNode::stop_daemon() {
  if (!daemon_) return;
  log::info("the daemon stops");
  daemon_->stop(false);
  destroy_daemon();
  release_jobs(true);
}

void SimulatedNode::crash_daemon(Duration restart_delay) {
  if (!daemon_) return;
  log::info("the daemon crashes");
  destroy_daemon();
  is_restarting_ = true;
  clock.call_after(std::min<Duration>(restart_delay / 2, 50ms), [this] { release_jobs(false); });
  clock.call_after(restart_delay, [this] {
    is_restarting_ = false;
    start_daemon();
  });
}

void SimulatedNode::destroy_daemon() {
  daemon_.reset();
  recorder.flush_runs();
}

// `memwarden release` is a new process, with descriptors of its own.
void SimulatedNode::release_jobs(bool is_permanent) {
  const HostFaults faults = std::exchange(host.faults, {});
  const bool is_frozen =
      restore_all_job_limits(host, policy_.node, is_permanent ? RestoreMode::permanent : RestoreMode::until_restart);
  publish_daemon_exit(host);
  host.faults = faults;
  if (!is_frozen) on_limits_restored();
}

void SimulatedNode::reload_policy(Policy policy) {
  policy_ = std::move(policy);
  if (daemon_) daemon_->reload_policy(policy_);
}

const JobState* SimulatedNode::find_state(const FakeJob& job) const {
  if (!daemon_ || !job.cgroup) return nullptr;
  const auto& jobs = daemon_->get_manager().get_jobs();
  const auto found = jobs.find(job.cgroup->inode);
  return found == jobs.end() || !found->second.get_state().start ? nullptr : &found->second.get_state();
}

std::size_t SimulatedNode::count_log_lines(std::string_view text) const {
  return std::ranges::count_if(log_lines, [&](const std::string& line) { return line.contains(text); });
}

}  // namespace memwarden::simulation
