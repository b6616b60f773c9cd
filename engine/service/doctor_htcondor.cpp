// `memwarden doctor`: HTCondor's configuration and its running jobs.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>
#include <thread>

#include "base/text.hpp"
#include "batch/htcondor/job_locator.hpp"
#include "batch/htcondor/startd_client.hpp"
#include "kernel/linux_host.hpp"
#include "kernel/subprocess.hpp"
#include "memwarden/commands.hpp"
#include "service/doctor_report.hpp"
#include "service/instance_lock.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

// condor_reconfig returns before the startd has read its configuration.
constexpr Duration reconfiguration_timeout = 20s;
constexpr std::string_view shipped_directory = "/usr/share/memwarden/condor";

struct ConfigValue {
  std::string value;
  std::string location;  // "FILE, line N"
};

std::optional<ConfigValue> query_config(const char* subsystem, const std::string& name) {
  const CommandResult output =
      run_subprocess({"condor_config_val", "-subsystem", subsystem, "-verbose", name}, "", initial_command_timeout);
  if (!output || !output->contains(" = ")) return std::nullopt;
  const auto get_rest_of_line = [&](std::string_view marker) {
    const std::size_t start = output->find(marker);
    if (start == std::string::npos) return std::string{};
    return output->substr(start + marker.size(), output->find('\n', start) - start - marker.size());
  };
  return ConfigValue{.value = get_rest_of_line(" = "), .location = get_rest_of_line("# at: ")};
}

std::string query_value(const char* subsystem, const std::string& name) {
  return query_config(subsystem, name).value_or(ConfigValue{}).value;
}

bool contains_list_item(const std::string& list, const std::string& item) {
  return std::ranges::contains(split(text::to_lowercase(list), ", \t"), text::to_lowercase(item));
}

// An entry is "user@domain/host", or only a host, which admits every user of that host.
bool admits_any_user(std::string_view entry, std::string_view host) {
  const bool names_user = entry.substr(0, entry.find('/')).contains('@') || entry.starts_with("*/");
  if (names_user) return entry.starts_with('*');
  return entry.contains('*') || entry.contains('/') || entry == host || entry.starts_with("127.") ||
         entry == "localhost";
}

void check_write_access(DoctorReport& report) {
  std::string allowed = query_value("STARTD", "ALLOW_WRITE_STARTD");
  if (allowed.empty()) allowed = query_value("STARTD", "ALLOW_WRITE");
  const std::string host = query_value("STARTD", "FULL_HOSTNAME");
  if (std::ranges::any_of(split(allowed, ", \t"),
                          [&](std::string_view entry) { return admits_any_user(entry, host); })) {
    report.print_fault("startd access",
                       "any user may write to the startd, and so get another's job held (ALLOW_WRITE is " + allowed +
                           "): set STARTD.ALLOW_WRITE = condor@* root@*");
  } else {
    DoctorReport::print_ok("startd access", "only named users may write to the startd");
  }
}

// Waits while the configuration files are ahead of the running startd.
std::expected<StartdAds, std::string> query_settled_startd(const Host& host, const std::string& address_file) {
  const bool is_configured = contains_list_item(query_value("STARTD", "STARTD_CRON_JOBLIST"), "memwarden");
  const bool is_starting = !host.get_processes().find_by_name("condor_master").empty();
  for (const Time deadline = host.get_time() + reconfiguration_timeout;; std::this_thread::sleep_for(1s)) {
    auto ads = query_startd_ads(host, address_file, {}, true, initial_command_timeout, {});
    const bool awaits_helper =
        ads && ads->has_publisher && ads->publication_id.empty() && is_instance_running(RunMode::enforcing);
    if (host.get_time() >= deadline || (ads ? (ads->has_publisher || !is_configured) && !awaits_helper : !is_starting))
      return ads;
  }
}

// The slot type's own setting, if it has one.
std::pair<std::string, ConfigValue> locate_setting(std::string_view name, int slot_type) {
  const std::string typed_name = std::format("SLOT_TYPE_{}_{}", slot_type, name);
  if (const auto typed = query_config("STARTD", typed_name)) return {typed_name, *typed};
  return {std::string{name}, query_config("STARTD", std::string{name}).value_or(ConfigValue{})};
}

void check_slot_policies(DoctorReport& report, const StartdAds& ads, const Policy& policy) {
  std::set<std::pair<int, std::string_view>> reported;
  for (const auto& [slot, slot_policy] : ads.policies) {
    for (const PolicySetting* setting : slot_policy.replaced_settings) {
      const bool is_start = setting->name == "START";
      if (!ads.has_publisher || (policy.hold_by == HoldBy::starter && !is_start)) continue;
      if (!reported.emplace(slot_policy.slot_type, setting->name).second) continue;
      const auto [name, config] = locate_setting(setting->name, slot_policy.slot_type);
      if (config.value.contains("Memwarden")) {
        report.print_fault("startd policy",
                           std::format("the startd has not read the latest {}: run condor_reconfig", name));
        continue;
      }
      const std::string own_value = std::format("$({})", name);
      report.print_fault(
          "startd policy",
          std::format("{} ({}) replaces ours on {}, so {}. After that line, add: {} = {}", name, config.location, slot,
                      is_start ? "jobs start on a node that is short of memory"
                               : "jobs are held with code 34 and HTCondor's own reason",
                      name, std::vformat(setting->extension, std::make_format_args(own_value))));
    }
    for (const std::string_view setting : slot_policy.memory_rules) {
      if (!reported.emplace(slot_policy.slot_type, "MemoryUsage").second) continue;
      const auto macro = query_config("STARTD", "MEMORY_EXCEEDED");
      const auto [name, config] =
          macro ? std::pair{std::string{"MEMORY_EXCEEDED"}, *macro} : locate_setting(setting, slot_policy.slot_type);
      report.print_fault(
          "memory rule",
          std::format(
              "{} ({}) ends jobs on their MemoryUsage or ResidentSetSize, which cancels their grace: remove that rule",
              name, config.location));
    }
  }
}

void check_startd(DoctorReport& report, const StartdAds& ads, const Policy& policy) {
  const std::string install_step =
      std::format("copy {}/execute-point.conf into /etc/condor/config.d and run condor_reconfig", shipped_directory);
  if (!ads.has_configuration && policy.hold_by == HoldBy::starter) {
    DoctorReport::print_note(
        "startd", "starters hold jobs. For a true MemoryUsage, and to stop admission on a short node, " + install_step);
  } else if (!ads.has_configuration) {
    report.print_fault("startd", "the startd lacks our configuration: " + install_step);
  } else if (!ads.has_publisher && !query_config("STARTD", "STARTD_CRON_memwarden_EXECUTABLE")) {
    report.print_fault("startd",
                       "execute-point.conf is from an earlier release, so jobs are held with code 34: " + install_step);
  } else if (!ads.has_publisher) {
    const auto [name, item] = ads.lists_cron_jobs ? std::pair{"STARTD_CRON_JOBLIST", "memwarden"}
                                                  : std::pair{"STARTD_ATTRS", "MemwardenCronJobs"};
    report.print_fault(
        "startd",
        std::format("{0} ({1}) replaces ours, so jobs are held with code 34. After that line, add: {0} = $({0}) {2}",
                    name, query_config("STARTD", name).value_or(ConfigValue{}).location, item));
  } else if (ads.publication_id.empty() && is_instance_running(RunMode::enforcing)) {
    report.print_fault("startd",
                       "nothing from `memwarden publish` reaches it: look for STARTD_CRON errors in its StartLog");
  } else {
    DoctorReport::print_ok("startd", "it has our configuration");
  }
  check_slot_policies(report, ads, policy);
  if (ads.is_overcommitted)
    DoctorReport::print_note("overcommit", "MEMORY is above the node's RAM, so partitionable slots lend unused memory");

  const std::string published =
      query_value("STARTD", "STARTD_JOB_ATTRS") + ' ' + query_value("STARTD", "SYSTEM_STARTD_JOB_ATTRS");
  for (const std::string& name : get_matched_attribute_names(policy)) {
    if (contains_list_item(published, name)) continue;
    report.print_fault(
        "job attribute",
        std::format(
            "the policy matches on {0}, which is missing from STARTD_JOB_ATTRS, so each job's start costs a query "
            "of the startd. Add: STARTD_JOB_ATTRS = $(STARTD_JOB_ATTRS) {0}",
            name));
  }
}

std::vector<std::string> fetch_unmonitored_slots() try {
  return nlohmann::json::parse(fetch_status()).at("unmonitored_slots").get<std::vector<std::string>>();
} catch (const std::exception&) {
  return {};
}

void check_job_cgroups(DoctorReport& report, const Host& host, const Policy& policy) {
  const CondorProcesses processes = scan_condor_processes(host.get_processes(), 0, {});
  auto unmonitored = fetch_unmonitored_slots() | std::ranges::to<std::set>();
  std::string base;
  for (const RunningSlot& slot : processes.slots | std::views::filter(std::not_fn(&RunningSlot::is_container))) {
    const bool is_watched = policy.jobs.root.empty() || (policy.jobs.root / "").lexically_normal() == slot.base + '/';
    if (slot.base.empty() || !is_watched) unmonitored.insert(slot.name);
    if (!slot.base.empty()) base = slot.base;
  }
  for (const std::string& slot : unmonitored) {
    report.print_fault(
        "job cgroups",
        std::format(
            "{} is running a job that has no matching cgroup, so it is not enforced: {}", slot,
            policy.jobs.root.empty()
                ? "check BASE_CGROUP, that condor.service has Delegate=true, and that the container engine answers"
                : "remove `root` from [jobs]"));
  }
  if (unmonitored.empty())
    DoctorReport::print_ok("job cgroups", base.empty() ? "no job is running in one" : "they are in " + base);
}

}  // namespace

CondorRoles query_condor_roles() {
  const std::string daemons = query_value("MASTER", "DAEMON_LIST");
  const bool has_schedd = contains_list_item(daemons, "SCHEDD");
  return {.has_startd = !has_schedd || contains_list_item(daemons, "STARTD"), .has_schedd = has_schedd};
}

void check_execute_point(DoctorReport& report, const Policy& policy) {
  const SdEventLoop loop;
  const auto host = make_linux_host(loop);
  const auto paths = query_condor_paths(*host, initial_command_timeout, {});
  if (!paths) {
    report.print_fault("HTCondor", paths.error() + ": install HTCondor, or set [jobs] source = \"cgroups\"");
    return;
  }
  const auto ads = query_settled_startd(*host, paths->address_file);
  ads ? check_startd(report, *ads, policy)
      : report.print_fault("startd", ads.error() + ": start it with `systemctl start condor`");
  check_job_cgroups(report, *host, policy);
  check_write_access(report);
}

void check_access_point(DoctorReport& report, const Policy& policy, const CondorRoles& roles) {
  const bool is_required = policy.hold_by == HoldBy::schedd;
  if (!roles.has_schedd) {
    if (is_required)
      DoctorReport::print_note("schedd", "each access point needs access-point.conf: run `memwarden doctor` there");
    return;
  }
  if (!query_config("SCHEDD", "SYSTEM_PERIODIC_HOLD_Memwarden")) {
    const std::string step = std::format(
        "it lacks our configuration: copy {}/access-point.conf into /etc/condor/config.d and run condor_reconfig",
        shipped_directory);
    is_required || !roles.has_startd ? report.print_fault("schedd", step) : DoctorReport::print_note("schedd", step);
  } else {
    const int earlier_fault_count = report.get_fault_count();
    for (const auto& [list, names] :
         {std::pair{"SYSTEM_PERIODIC_HOLD_NAMES", "Memwarden"},
          {"SYSTEM_PERIODIC_RELEASE_NAMES", "Memwarden"},
          {"JOB_TRANSFORM_NAMES", "Memwarden MemwardenParallel MemwardenHoldCode MemwardenRetry"}}) {
      const ConfigValue config = query_config("SCHEDD", list).value_or(ConfigValue{});
      if (contains_list_item(config.value, "Memwarden")) continue;
      report.print_fault(
          "schedd",
          std::format(
              "{0} ({1}) lacks ours. Copy the latest access-point.conf, or after that line add: {0} = $({0}) {2}", list,
              config.location, names));
    }
    if (report.get_fault_count() == earlier_fault_count) DoctorReport::print_ok("schedd", "it has our configuration");
  }
  for (const std::string prefix : {"SYSTEM_PERIODIC_HOLD", "SYSTEM_PERIODIC_REMOVE"}) {
    std::vector<std::string> names{prefix};
    for (const std::string_view name : split(query_value("SCHEDD", prefix + "_NAMES"), ", \t"))
      names.push_back(std::format("{}_{}", prefix, name));
    for (const std::string& name : names) {
      const ConfigValue config = query_config("SCHEDD", name).value_or(ConfigValue{});
      const std::string expression = text::to_lowercase(config.value);
      if (!expression.contains("memoryusage") && !expression.contains("residentsetsize")) continue;
      report.print_fault(
          "memory rule",
          std::format(
              "{} ({}) ends jobs on their MemoryUsage or ResidentSetSize, which cancels their grace: remove that rule",
              name, config.location));
    }
  }
}

}  // namespace memwarden
