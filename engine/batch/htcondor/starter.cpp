#include "batch/htcondor/starter.hpp"

#include <algorithm>
#include <csignal>
#include <format>
#include <ranges>
#include <set>

#include "base/file.hpp"
#include "base/text.hpp"

namespace memwarden {
namespace {

constexpr std::size_t max_chirp_config_size = 512;
constexpr std::size_t max_ad_file_size = std::size_t{256} << 10U;

// The first of the processes whose parent is outside the cgroup for which `visit` returns a true value.
auto find_in_root_processes(const Host& host, const Cgroup& cgroup, auto visit) {
  const auto members = cgroup.list_processes() | std::ranges::to<std::set>();
  for (const pid_t pid : members) {
    const auto process = host.get_processes().read_status(pid);
    if (!process || members.contains(process->parent)) continue;
    if (auto result = visit(*process)) return result;
  }
  return decltype(visit(ProcessStatus{})){};
}

// Paths go through the starter's working directory, since its sandbox may be mounted for it alone.
std::string get_sandbox_path(pid_t starter, std::string_view name) {
  return std::format("/proc/{}/cwd/{}", starter, name);
}

std::optional<ChirpEndpoint> find_chirp_endpoint(const Host& host, pid_t starter, bool is_nested) {
  const auto text = host.read_file(get_sandbox_path(starter, is_nested ? "../user/.chirp.config" : ".chirp.config"),
                                   max_chirp_config_size);
  const auto config = parse_chirp_config(text.value_or(""));
  const auto address = config ? host.get_processes().find_listener(starter, config->port) : std::nullopt;
  if (!config || !address) return std::nullopt;
  return ChirpEndpoint{.address = *address, .cookie = config->cookie};
}

// In a nested sandbox, the job owns only scratch/ and user/.
std::optional<ClassAd> read_trusted_slot_ad(const Host& host, pid_t starter, const ClassAd& job_ad) {
  const std::string path = get_sandbox_path(starter, "../htcondor/.update.ad");
  const auto execute_owner = host.get_owner(get_sandbox_path(starter, "../.."));
  for (const std::string& entry : {get_sandbox_path(starter, ".."), get_sandbox_path(starter, "../htcondor"), path}) {
    if (!execute_owner || host.get_owner(entry) != execute_owner) return std::nullopt;
  }
  ClassAd ad = parse_ad_file(host.read_file(path, max_ad_file_size).value_or(""));
  // The startd may not yet have replaced the attributes of the slot's previous job.
  for (const std::string_view name : {"globaljobid", "numshadowstarts"}) {
    if (!ad.contains(name) || get_attribute(ad, name) != get_attribute(job_ad, name)) return std::nullopt;
  }
  return ad;
}

}  // namespace

HoldPreferences parse_hold_preferences(const ClassAd& job_ad) {
  const auto depends_on_code_34 = [](const auto& attribute) {
    const std::string expression = text::to_lowercase(attribute.second);
    // This record of a job's own past holds is no rule.
    if (attribute.first == "numholdsbyreason") return false;
    return expression.contains("joboutofresources") ||
           (expression.contains("holdreasoncode") && std::ranges::contains(split(expression, " ,(){}=?!<>&|:"), "34"));
  };
  return {.needs_code_34 =
              get_attribute(job_ad, "memwardenholdcode") == "34" || std::ranges::any_of(job_ad, depends_on_code_34),
          .has_retry_rule = job_ad.contains("transformonevict")};
}

std::optional<ProcessStatus> read_starter_status(const ProcessTable& processes, pid_t pid) {
  auto process = processes.read_status(pid);
  return process && process->name == "condor_starter" && process->real_uid == 0 ? process : std::nullopt;
}

std::optional<Starter> read_starter(const Host& host, pid_t pid) {
  const auto process = read_starter_status(host.get_processes(), pid);
  if (!process) return std::nullopt;
  const std::string directory = host.get_processes().read_working_directory(pid);
  const bool is_nested = get_base_name(get_parent_path(directory)) == std::format("dir_{}", pid);
  const ClassAd job_ad = parse_ad_file(host.read_file(get_sandbox_path(pid, ".job.ad"), max_ad_file_size).value_or(""));
  return Starter{.id = process->id,
                 .sandbox = is_nested ? std::string{get_parent_path(directory)} : directory,
                 .chirp = find_chirp_endpoint(host, pid, is_nested),
                 .hold_preferences = parse_hold_preferences(job_ad),
                 .slot_ad = is_nested ? read_trusted_slot_ad(host, pid, job_ad) : std::nullopt};
}

std::optional<Starter> find_starter(const Host& host, const Cgroup& job) {
  return find_in_root_processes(host, job,
                                [&](const ProcessStatus& process) { return read_starter(host, process.parent); });
}

bool has_pending_sigterm(const Host& host, const Cgroup& job) {
  return find_in_root_processes(
      host, job, [](const ProcessStatus& process) { return contains_signal(process.pending_signals, SIGTERM); });
}

}  // namespace memwarden
