#include "simulation/fake_condor.hpp"

#include <format>

#include "base/file.hpp"
#include "batch/htcondor/machine_ad.hpp"

namespace memwarden::simulation {
namespace {

constexpr std::string_view address_file = "/var/log/condor/.startd_address";
constexpr Duration polling_interval = 5s;

}  // namespace

std::string FakeJob::get_global_id() const { return std::format("ap#{}.0#1800000000", cluster); }
std::string FakeJob::get_short_id() const { return std::format("{}.0", cluster); }

FakeCondor::FakeCondor(VirtualClock& clock, Random& random, FakeKernel& kernel, CondorSettings settings)
    : clock_(clock), random_(random), kernel_(kernel), settings_(std::move(settings)) {}

void FakeCondor::start_startd() {
  const std::string cgroup = std::format("{}/{}", FakeKernel::mount, settings_.daemon_cgroup);
  kernel_.create_cgroup(cgroup);
  startd_pid_ = kernel_.add_process({.status = {.name = "condor_startd"}, .cgroup_path = cgroup});
  helper_watch_ = kernel_.directory_events[std::string{get_parent_path(machine_ad_path)}].subscribe(
      [this](const std::string&) { deliver_machine_ad(); });
  reconfigure(settings_);
  clock_.call_after(polling_interval, [this] { poll_startd(); });
  clock_.call_after(settings_.periodic_expr_interval, [this] { poll_schedd(); });
}

void FakeCondor::reconfigure(const CondorSettings& settings) {
  settings_ = settings;
  kernel_.write_file(std::string{address_file}, {.text = "<127.0.0.1:9618>\n"});
  deliver_machine_ad();
}

std::string FakeCondor::get_job_base() const {
  return std::format("{}/{}/htcondor", FakeKernel::mount, get_parent_path(settings_.daemon_cgroup));
}

FakeJob& FakeCondor::submit_job(JobSpec spec) {
  FakeJob& job = jobs_.emplace_back(std::move(spec), static_cast<int>(jobs_.size() + 1));
  idle_.push_back(job.cluster);
  return job;
}

void FakeCondor::deliver_machine_ad() {
  const auto file = kernel_.files.find(machine_ad_path);
  const Time now = clock_.get_time();
  if (!settings_.has_publisher || file == kernel_.files.end() || now < faults.helper_hung_until ||
      now < faults.startd_hung_until)
    return;
  machine_ad_ = file->second.text;
}

void FakeCondor::poll_startd() {
  clock_.call_after(polling_interval, [this] { poll_startd(); });
  if (clock_.get_time() < faults.startd_hung_until) return;
  deliver_machine_ad();
  for (const int cluster : running_) {
    FakeJob& job = get_job(cluster);
    if (!is_published(job) || job.is_evicted || job.hold_code == 21 || job.hold_code == 34) continue;
    const bool is_schedd_armed = job.attributes["ChirpMemwardenHoldRun"] == std::to_string(job.run_count);
    if (is_schedd_armed && job.hold_code == 0 && clock_.get_time() > faults.schedd_slow_until + 1s) on_double_hold();
    if (job.is_vacating) continue;
    const std::string reason = find_published_reason(job, "MemwardenHoldReasons");
    job.is_vacating = true;
    call_in_run(job, random_.draw_duration(5ms, 2s), [this, &job, reason] {
      if (job.hold_code != 0 || job.cgroup->pid == 0) return;
      job.is_evicted = reason.empty();
      job.hold_code = reason.empty() ? 0 : 21;
      job.hold_reason = settings_.replaces_hold_reason ? "wall time exceeded" : reason;
      vacate_job(job);
    });
  }
  start_idle_jobs();
}

void FakeCondor::poll_schedd() {
  clock_.call_after(settings_.periodic_expr_interval, [this] { poll_schedd(); });
  if (!settings_.has_periodic_hold || clock_.get_time() < faults.schedd_slow_until) return;
  for (const int cluster : running_) {
    FakeJob& job = get_job(cluster);
    if (job.hold_code != 0 || job.attributes["ChirpMemwardenHoldRun"] != std::to_string(job.run_count)) continue;
    if (is_published(job)) on_double_hold();
    job.is_vacating = true;
    job.hold_code = 26;
    job.hold_reason = job.attributes["ChirpMemwardenHoldReason"];
    call_in_run(job, random_.draw_duration(5ms, 1s), [this, &job] { vacate_job(job); });
  }
}

// The START expression of execute-point.conf.
void FakeCondor::start_idle_jobs() {
  const Time now = clock_.get_time();
  const std::int64_t wall_seconds = (500'000h + now.time_since_epoch()) / 1s;
  if (now < faults.startd_hung_until || get_published_number("MemwardenClosedUntil") >= wall_seconds) return;
  const bool may_lend = get_published_number("MemwardenCapacityUntil") >= wall_seconds;
  const Bytes lending_capacity = may_lend ? 1_MiB * get_published_number("MemwardenCapacityMB") : kernel_.get_total();
  std::erase_if(idle_, [&](int cluster) {
    FakeJob& job = get_job(cluster);
    Bytes capacity = job.eviction_count > 0 ? kernel_.get_total() : lending_capacity;
    if (!settings_.has_configuration || settings_.memory <= kernel_.get_total()) capacity = settings_.memory;
    if (running_.size() >= settings_.max_running_jobs ||
        allocated_ + job.spec.request > std::min(capacity, settings_.memory))
      return false;
    start_run(job);
    return true;
  });
}

std::int64_t FakeCondor::get_published_number(std::string_view name) const {
  const std::size_t start = machine_ad_.rfind(name);
  if (start == std::string::npos) return 0;
  return parse_integer_prefix<std::int64_t>(std::string_view{machine_ad_}.substr(start + name.size() + 3)).value_or(0);
}

std::string FakeCondor::find_published_reason(const FakeJob& job, std::string_view record) const {
  const std::size_t line_start = machine_ad_.find(record);
  if (line_start == std::string::npos) return "";
  const std::string_view line =
      std::string_view{machine_ad_}.substr(line_start, machine_ad_.find('\n', line_start) - line_start);
  if (!line.contains('\'')) return "";
  const std::string key = std::format("'{}#{}#{}' = \"", job.slot, job.get_global_id(), job.run_count);
  const std::size_t start = line.find(key);
  if (start == std::string::npos) return "";
  return std::string{line.substr(start + key.size(), line.find('"', start + key.size()) - start - key.size())};
}

bool FakeCondor::is_published(const FakeJob& job) const {
  return !find_published_reason(job, "MemwardenHoldReasons").empty() ||
         !find_published_reason(job, "MemwardenEvictionReasons").empty();
}

std::string FakeCondor::format_slot_ads(bool includes_policy) const {
  std::string node_attributes;
  if (const std::size_t start = machine_ad_.find('"'); start != std::string::npos) {
    node_attributes =
        std::format(R"(,"MemwardenPublicationId":{})", machine_ad_.substr(start, machine_ad_.find('\n') - start));
  }
  std::string policy_ad;
  if (includes_policy) {
    node_attributes += std::format(
        R"(,"TotalMemory":{},"DetectedMemory":{},"CondorVersion":"$CondorVersion: {}"{})", settings_.memory.to_mib(),
        kernel_.get_total().to_mib(), settings_.is_version_25 ? "25.14.1" : "23.9.6",
        settings_.has_configuration && settings_.has_publisher ? R"(,"MemwardenCronJobs":" memwarden")" : "");
    std::string_view expression = settings_.has_publisher ? "MY.MemwardenHoldReasons" : "MY.MemwardenHolds";
    if (!settings_.has_configuration) expression = "false";
    policy_ad = std::format(
        R"(,{{"MyType":"Slot.Config","Name":"slot1@node","START":"{0}","PREEMPT":"{0}","WANT_HOLD":"{0}","WANT_SUSPEND":false,)"
        R"("MaxJobRetirementTime":0,"WANT_HOLD_SUBCODE":"{0}","WANT_HOLD_REASON":"{1}"}})",
        expression, settings_.replaces_hold_reason ? "wall time exceeded" : expression);
  }
  std::string json = std::format(R"([{{"MyType":"Machine","Name":"slot1@node"{}}}{})", node_attributes, policy_ad);
  for (const int cluster : clock_.get_time() < faults.slots_omitted_until ? std::set<int>{} : running_) {
    const FakeJob& job = jobs_.at(cluster - 1);
    json += std::format(
        R"(,{{"MyType":"Machine","Name":"{0}","Memory":{1},"GlobalJobId":"{2}","JobId":"{3}","RemoteOwner":"alice@node","Activity":"{4}"{5}}})"
        R"(,{{"MyType":"Slot.Claim","GlobalJobId":"{2}","NumShadowStarts":{6}{7}}})",
        job.slot, job.spec.request.to_mib(), job.get_global_id(), job.get_short_id(),
        job.is_vacating ? "Vacating" : "Busy", includes_policy ? node_attributes : "", job.run_count,
        job.eviction_count > 0 ? R"(,"ChirpMemwardenCause":"evicted")" : "");
  }
  return json + ']';
}

HostServices::Reply FakeCondor::run_command(const std::vector<std::string>& command) {
  const Duration latency = random_.draw_duration(faults.command_latency / 2, faults.command_latency);
  if (command.front() == "condor_config_val")
    return {.result = std::format("{}\nhtcondor\n", address_file), .latency = latency};
  if (clock_.get_time() < faults.startd_hung_until) return {.result = "", .latency = 1h};
  return {.result = command.front() == "condor_status" ? format_slot_ads(command.back().contains("PREEMPT")) : "",
          .latency = latency};
}

}  // namespace memwarden::simulation
