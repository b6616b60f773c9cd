#include "batch/htcondor/machine_ad.hpp"

#include "batch/htcondor/classad.hpp"
#include "batch/htcondor/startd_client.hpp"
#include "memwarden/log.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

constexpr Duration heartbeat_interval = 60s;
// Leases, so that the death of the daemon cannot leave a node closed or lending. The collector's copy of the capacity
// must outlast the startd's UPDATE_INTERVAL.
constexpr Duration closed_lease = 60s;
constexpr Duration closed_renewal_interval = 20s;
constexpr Duration capacity_lease = 15min;
constexpr Duration min_room_update_interval = 3s;
constexpr Duration publication_retry_delay = 1s;
// The helper needs this long to deliver the ad that the command is to send on.
constexpr Duration update_command_delay = 300ms;
// The startd splits a line at 64 KiB. Entries beyond this wait until earlier jobs have gone.
constexpr std::size_t max_record_size = 60'000;
constexpr std::string_view collector_update_line = "- update:true\n";

std::string format_reason_record(const std::map<std::string, std::string>& reasons) {
  std::string record = "[";
  for (const auto& [key, reason] : reasons) {
    const std::string entry = std::format(" {} = {};", quote(key, '\''), quote(reason));
    if (record.size() + entry.size() < max_record_size) record += entry;
  }
  return record + " ]";
}

std::int64_t to_epoch_seconds(WallTime time) { return time.time_since_epoch() / 1s; }

CommandResult update_collector(const Host& host, Duration timeout, const std::stop_token& stop) {
  return host.run_command({"condor_update_machine_ad"}, "MemwardenUpdated = true\n", timeout, stop);
}

}  // namespace

std::string make_hold_key(const JobIdentity& job) { return std::format("{}#{}#{}", job.slot, job.id, job.run); }

std::string format_machine_ad(const MachineAdAttributes& attributes, WallTime now, bool updates_collector) {
  const AdvertisedState& state = attributes.advertised;
  const Admission admission = attributes.admission.value_or(Admission{});
  return std::format(
      "MemwardenPublicationId = {}\nMemwardenVersion = {}\nMemwardenPolicyHash = {}\nMemwardenRunning = {}\n"
      "MemwardenEnforcing = {}\nMemwardenHeartbeat = {}\nMemwardenUsedMB = {}\nMemwardenClosedUntil = {}\n"
      "MemwardenCapacityUntil = {}\nMemwardenCapacityMB = {}\nMemwardenRoomMB = {}\nMemwardenLentMB = {}\n"
      "MemwardenHoldReasons = {}\nMemwardenEvictionReasons = {}\n{}",
      quote(attributes.publication_id), quote(MEMWARDEN_VERSION), quote(state.policy_hash), state.is_running,
      state.is_enforcing, to_epoch_seconds(now), attributes.usage.to_mib(),
      state.is_accepting_jobs ? 0 : to_epoch_seconds(now + closed_lease),
      attributes.admission && state.is_enforcing ? to_epoch_seconds(now + capacity_lease) : 0,
      admission.capacity.to_mib(), admission.room.to_mib(), admission.lent.to_mib(),
      format_reason_record(attributes.holds), format_reason_record(attributes.evictions),
      updates_collector ? collector_update_line : "-\n");
}

void publish_daemon_exit(const Host& host) {
  const std::string path{machine_ad_path};
  const std::string ad = host.read_file(path, 2 * max_record_size + 4096).value_or("");
  const std::size_t end = ad.rfind("\n-");
  constexpr std::string_view no_capacity = "MemwardenCapacityUntil = 0\n";
  if (end == std::string::npos || ad.contains(no_capacity)) return;
  // The later of two lines for an attribute wins.
  std::ignore =
      host.replace_file(path, std::format("{}\n{}{}", ad.substr(0, end), no_capacity, collector_update_line), 0644);
}

MachineAdPublisher::MachineAdPublisher(Host& host, bool is_enabled)
    : host_(host),
      is_enabled_(is_enabled),
      attributes_{.publication_id = std::format("{:x}", host.make_random_number())},
      timer_(host.add_timer([this] { publish(); })),
      command_timer_(host.add_timer([this] { run_update_command(); })),
      task_queue_(host.make_task_queue(1)) {
  schedule_publication(0s);
}

void MachineAdPublisher::set_reason(const std::string& key, bool is_eviction, const std::string& reason) {
  auto& reasons = is_eviction ? attributes_.evictions : attributes_.holds;
  const bool has_changed = reason.empty() ? reasons.erase(key) > 0 : reasons.try_emplace(key, reason).second;
  if (has_changed) schedule_publication(0s);
}

void MachineAdPublisher::set_advertised_state(const AdvertisedState& state) {
  if (state == attributes_.advertised) return;
  attributes_.advertised = state;
  needs_collector_update_ = true;
  schedule_publication(0s);
}

void MachineAdPublisher::set_node_report(const NodeReport& report) {
  attributes_.usage = report.usage;
  const Admission previous = attributes_.admission.value_or(Admission{});
  const Admission current = report.admission.value_or(Admission{});
  const Bytes tolerance = std::max(8_MiB, current.capacity / 500);
  const Time now = host_.get_time();
  // The negotiator matches nothing to room that it has not heard of. The startd itself checks each claim.
  advertised_room_ = std::min(advertised_room_, current.room);
  const bool has_more_room =
      current.room > advertised_room_ + tolerance * 2 && now - advertised_time_ >= min_room_update_interval;
  if (!has_more_room && get_distance(previous.capacity, current.capacity) <= tolerance &&
      get_distance(previous.room, current.room) <= tolerance && previous.lent == current.lent) {
    return;
  }
  attributes_.admission = report.admission;
  needs_collector_update_ = needs_collector_update_ || has_more_room;
  // Less room is published at once. While jobs grow, that may be at each sample of the node.
  schedule_publication(current.capacity < previous.capacity || current.room < previous.room ? 100ms : 1s);
}

void MachineAdPublisher::publish_stop() {
  attributes_.advertised = {.is_running = false, .policy_hash = attributes_.advertised.policy_hash};
  attributes_.admission.reset();
  needs_collector_update_ = true;
  publish();
  if (is_enabled_ && needs_update_command_) std::ignore = update_collector(host_, 5s, {});
}

// Through a timer, so that the changes of one iteration of the event loop are published together.
void MachineAdPublisher::schedule_publication(Duration delay) {
  publication_time_ = std::min(publication_time_, host_.get_time() + delay);
  timer_->schedule(publication_time_);
}

void MachineAdPublisher::publish() {
  publication_time_ = Time::max();
  if (!is_enabled_) return;
  const auto result =
      host_.replace_file(std::string{machine_ad_path},
                         format_machine_ad(attributes_, host_.get_wall_time(), needs_collector_update_), 0644);
  if (!std::exchange(is_failing_, !result) && !result) {
    log::error("cannot write {}, and will retry: {}", machine_ad_path, format_error(result.error()));
  }
  if (!result) {
    schedule_publication(publication_retry_delay);
    return;
  }
  schedule_publication(attributes_.advertised.is_accepting_jobs ? heartbeat_interval : closed_renewal_interval);
  if (!std::exchange(needs_collector_update_, false)) return;
  advertised_room_ = attributes_.admission.value_or(Admission{}).room;
  advertised_time_ = host_.get_time();
  if (needs_update_command_) command_timer_->schedule(advertised_time_ + update_command_delay);
}

void MachineAdPublisher::run_update_command() {
  is_command_pending_ = std::exchange(is_command_running_, true);
  if (is_command_pending_) return;
  // If it fails, the collector still gets the change with the startd's next update.
  task_queue_->post(
      [&host = host_](const std::stop_token& stop) { return update_collector(host, initial_command_timeout, stop); },
      [this](const CommandResult& /*result*/) {
        is_command_running_ = false;
        if (is_command_pending_) run_update_command();
      });
}

}  // namespace memwarden
