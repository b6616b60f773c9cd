// Queries the startd for its slots and policy, and retries until it answers.
#pragma once

#include "batch/htcondor/slot_ad.hpp"
#include "memwarden/host.hpp"

namespace memwarden {

struct CondorPaths {
  std::string address_file;
  std::string base_cgroup;
};

inline constexpr Duration initial_command_timeout = std::chrono::seconds{10};

// These two run HTCondor's tools, and block.
std::expected<CondorPaths, std::string> query_condor_paths(const Host& host, Duration timeout,
                                                           const std::stop_token& stop);
std::expected<StartdAds, std::string> query_startd_ads(const Host& host, const std::string& address_file,
                                                       std::span<const std::string> matched_attributes,
                                                       bool includes_policy, Duration timeout,
                                                       const std::stop_token& stop);

class StartdClient {
 public:
  struct Handlers {
    // Also after each start or reconfiguration of the startd.
    std::function<void(const CondorPaths&)> on_paths;
    // `ads` describe some moment after `query_time`. Its policy members are valid only if it has policies.
    std::function<void(const StartdAds& ads, Time query_time)> on_ads;
  };

  StartdClient(Host& host, Handlers handlers);

  // Queries that are due together are made once.
  void schedule_query(Time due_time);
  void set_matched_attributes(std::vector<std::string> names) { matched_attributes_ = std::move(names); }
  [[nodiscard]] const std::vector<std::string>& get_matched_attributes() const { return matched_attributes_; }

 private:
  void start_query();
  void watch_address_file();
  void handle_failure(const std::string& error);
  void finish_query();

  Host& host_;
  Handlers handlers_;
  std::vector<std::string> matched_attributes_;
  std::optional<CondorPaths> paths_;
  SubscriptionHandle address_watch_;

  std::uint64_t configuration_serial_ = 1;  // rises at each start or reconfiguration of the startd
  std::uint64_t paths_serial_ = 0, policy_serial_ = 0;
  bool is_querying_ = false;
  Time due_time_ = Time::max();
  Time earliest_time_;
  Duration retry_delay_{};
  Duration timeout_ = initial_command_timeout;
  std::string last_error_;
  std::unique_ptr<Timer> timer_;
  std::unique_ptr<TaskQueue> task_queue_;
};

}  // namespace memwarden
