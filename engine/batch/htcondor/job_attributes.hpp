// What one job's ad says of its memory, and when that is worth an update.
#pragma once

#include "batch/htcondor/chirp_client.hpp"
#include "memwarden/job_state.hpp"
#include "memwarden/usage_history.hpp"

namespace memwarden {

class JobAttributes {
 public:
  JobAttributes(Host& host, std::string_view saved_history);

  [[nodiscard]] ChirpClient& get_client() { return client_; }
  [[nodiscard]] std::string encode_history(const JobState& state) const;

  void publish_usage(const JobState& state, const JobSample& sample);
  // A hold by the startd or the schedd discards delayed updates, so `is_immediate` also sends the main ones at once.
  void publish_violation(const JobState& state, bool is_immediate);
  void publish_payload_kill(const std::string& description);
  // What access-point.conf acts on. A parallel job is held only after the starter's last update, so `is_parallel` also
  // adds the request to that.
  void request_schedd_hold(const std::string& reason, int run, bool is_parallel);
  void withdraw_schedd_hold();

 private:
  struct UsageReport {
    Bytes usage, peak;
    Phase phase = Phase::normal;
    Time time;
  };

  void enqueue_usage(const JobState& state, Time now);
  void enqueue_history(const JobState& state, Time now);

  ChirpClient client_;
  UsageHistory history_;
  std::optional<UsageReport> last_report_;
  Time history_time_;
};

}  // namespace memwarden
