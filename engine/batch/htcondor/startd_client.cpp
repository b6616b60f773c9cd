#include "batch/htcondor/startd_client.hpp"

#include <algorithm>

#include "base/file.hpp"
#include "memwarden/log.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

constexpr Duration min_query_interval = 1s;
constexpr Duration max_query_retry_delay = 30s;
// On an overloaded node every query would time out, so the timeout doubles up to this.
constexpr Duration max_command_timeout = 160s;

}  // namespace

std::expected<CondorPaths, std::string> query_condor_paths(const Host& host, Duration timeout,
                                                           const std::stop_token& stop) {
  return host.run_command({"condor_config_val", "STARTD_ADDRESS_FILE", "BASE_CGROUP"}, "", timeout, stop)
      .and_then([](const std::string& output) -> std::expected<CondorPaths, std::string> {
        const auto lines = split(output, "\n");
        if (lines.size() != 2) return std::unexpected{"HTCondor must have STARTD_ADDRESS_FILE and BASE_CGROUP set"};
        return CondorPaths{.address_file = std::string{lines[0]}, .base_cgroup = std::string{lines[1]}};
      });
}

std::expected<StartdAds, std::string> query_startd_ads(const Host& host, const std::string& address_file,
                                                       std::span<const std::string> matched_attributes,
                                                       bool includes_policy, Duration timeout,
                                                       const std::stop_token& stop) {
  const std::string addresses = host.read_file(address_file, 4096).value_or("");
  if (!addresses.starts_with('<')) return std::unexpected{"the startd is not running"};
  // A snapshot has each slot's own policy and its job's ad, and the startd recomputes nothing for it.
  const CommandResult output =
      host.run_command({"condor_status", "-direct", addresses.substr(0, addresses.find('\n')), "-snapshot", "-json",
                        "-attributes", format_projection(matched_attributes, includes_policy)},
                       "", timeout, stop);
  if (!output) return std::unexpected{output.error()};
  const auto ads = parse_json_ads(*output);
  if (!ads && output->contains('{')) return std::unexpected{"condor_status printed malformed JSON"};
  StartdAds startd = parse_startd_ads(ads.value_or(std::vector<ClassAd>{}), matched_attributes);
  if (startd.slots.empty() || (includes_policy && startd.policies.empty()))
    return std::unexpected{"the startd has no slots yet"};
  return startd;
}

StartdClient::StartdClient(Host& host, Handlers handlers)
    : host_(host),
      handlers_(std::move(handlers)),
      timer_(host.add_timer([this] { start_query(); })),
      task_queue_(host.make_task_queue(1)) {
  schedule_query(host.get_time());
}

void StartdClient::schedule_query(Time due_time) {
  due_time_ = std::min(due_time_, due_time);
  if (!is_querying_) timer_->schedule(std::max(due_time_, earliest_time_));
}

void StartdClient::start_query() {
  const Time now = host_.get_time();
  const std::uint64_t serial = configuration_serial_;
  is_querying_ = true;
  due_time_ = Time::max();
  if (!paths_ || paths_serial_ != serial) {
    task_queue_->post([&host = host_, timeout = timeout_](
                          const std::stop_token& stop) { return query_condor_paths(host, timeout, stop); },
                      [this, serial](const std::expected<CondorPaths, std::string>& paths) {
                        // Known paths stay in use if they cannot be read again.
                        if (paths) paths_ = *paths;
                        if (paths_) {
                          paths_serial_ = serial;
                          watch_address_file();
                          handlers_.on_paths(*paths_);
                          due_time_ = host_.get_time();
                        } else {
                          handle_failure(paths.error());
                        }
                        finish_query();
                      });
    return;
  }
  if (!address_watch_) watch_address_file();
  earliest_time_ = now + min_query_interval;
  task_queue_->post(
      [&host = host_, file = paths_.value_or(CondorPaths{}).address_file, names = matched_attributes_,
       includes_policy = policy_serial_ != serial, timeout = timeout_](const std::stop_token& stop) {
        return query_startd_ads(host, file, names, includes_policy, timeout, stop);
      },
      [this, serial, now](const std::expected<StartdAds, std::string>& ads) {
        if (ads) {
          policy_serial_ = serial;
          retry_delay_ = {};
          timeout_ = std::clamp((host_.get_time() - now) * 4, initial_command_timeout, max_command_timeout);
          last_error_.clear();
          handlers_.on_ads(*ads, now);
        } else {
          handle_failure(ads.error());
        }
        finish_query();
      });
}

// The startd rewrites its address file when it starts and when it is reconfigured.
void StartdClient::watch_address_file() {
  const std::string file = paths_.value_or(CondorPaths{}).address_file;
  address_watch_ = host_
                       .watch_directory(std::string{get_parent_path(file)}, DirectoryEvents::renames,
                                        [this, file](std::string_view name) {
                                          if (!name.empty() && name != get_base_name(file)) return;
                                          ++configuration_serial_;
                                          retry_delay_ = {};
                                          earliest_time_ = {};
                                          schedule_query(host_.get_time());
                                        })
                       .value_or(nullptr);
  // A reconfiguration may go unseen, so the policy is read each time until there is a watch.
  if (!address_watch_) policy_serial_ = 0;
}

void StartdClient::handle_failure(const std::string& error) {
  if (std::exchange(last_error_, error) != error) log::warning("waiting for HTCondor: {}", error);
  if (error.contains("timed out")) timeout_ = std::min(timeout_ * 2, max_command_timeout);
  retry_delay_ = std::clamp(retry_delay_ * 2, min_query_interval, max_query_retry_delay);
  due_time_ = std::min(due_time_, host_.get_time() + retry_delay_);
}

void StartdClient::finish_query() {
  is_querying_ = false;
  schedule_query(due_time_);
}

}  // namespace memwarden
