// The attributes that the daemon adds to every slot ad. It writes them to a file, which `memwarden publish`, a
// STARTD_CRON job, copies to the startd.
#pragma once

#include <map>

#include "memwarden/job_source.hpp"

namespace memwarden {

inline constexpr std::string_view machine_ad_path = "/run/memwarden/machine.ad";

// Changes to these must reach the collector too.
struct AdvertisedState {
  bool is_running = true;
  bool is_enforcing = false;
  bool is_accepting_jobs = true;
  std::string policy_hash;
  friend bool operator==(const AdvertisedState&, const AdvertisedState&) = default;
};

struct MachineAdAttributes {
  std::map<std::string, std::string> holds, evictions;  // reasons, by make_hold_key()
  AdvertisedState advertised;
  std::string publication_id;
  Bytes usage;
  std::optional<Admission> admission;
};

// The name under which execute-point.conf looks a job up. It includes the slot, so that no job can pose as another.
std::string make_hold_key(const JobIdentity& job);
// In the output format of a STARTD_CRON job.
std::string format_machine_ad(const MachineAdAttributes& attributes, WallTime now, bool updates_collector);

class MachineAdPublisher {
 public:
  MachineAdPublisher(Host& host, bool is_enabled);

  [[nodiscard]] const MachineAdAttributes& get_attributes() const { return attributes_; }
  // An empty `reason` removes the entry.
  void set_reason(const std::string& key, bool is_eviction, const std::string& reason);
  void set_advertised_state(const AdvertisedState& state);
  void set_node_report(const NodeReport& report);
  // Before 25, a STARTD_CRON job cannot make the startd update the collector, so a command must.
  void set_startd_version(int major_version) { needs_update_command_ = major_version < 25; }
  // Blocks for a few seconds at most.
  void publish_stop();

 private:
  void schedule_publication(Duration delay);
  void publish();
  void run_update_command();

  Host& host_;
  bool is_enabled_;
  MachineAdAttributes attributes_;
  Time publication_time_ = Time::max();
  bool needs_collector_update_ = true;
  bool needs_update_command_ = false;
  bool is_command_running_ = false, is_command_pending_ = false;
  bool is_failing_ = false;
  Bytes advertised_room_;
  Time advertised_time_;
  std::unique_ptr<Timer> timer_, command_timer_;
  std::unique_ptr<TaskQueue> task_queue_;
};

}  // namespace memwarden
