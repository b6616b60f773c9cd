#include "batch/docker/container_attribution.hpp"

#include <algorithm>
#include <format>

#include "base/file.hpp"

namespace memwarden {
namespace {

std::optional<pid_t> find_matching_client(const ProcessTable& processes, const CandidateJob& job) {
  for (const pid_t pid : job.cgroup->list_processes()) {
    const auto process = processes.read_status(pid);
    if (process && (process->name.starts_with("docker") || process->name.starts_with("podman")) &&
        matches_docker_command(processes.read_arguments(pid), job.sandbox,
                               std::ranges::contains(job.matched_client_pids, pid))) {
      return pid;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<DockerUniverseName> parse_docker_universe_name(std::string_view name) {
  constexpr std::string_view prefix = "HTCJob";
  const auto parts = split(name, "_");
  if (!name.starts_with(prefix) || parts.size() < 4 || !parts.back().starts_with("PID")) return std::nullopt;
  const auto starter_pid = parse_integer_prefix<pid_t>(parts.back().substr(3));
  if (!starter_pid) return std::nullopt;
  return DockerUniverseName{.job_id = std::format("{}.{}", parts[0].substr(prefix.size()), parts[1]),
                            .slot = {parts[2].begin(), parts.back().begin() - 1},
                            .starter_pid = *starter_pid};
}

std::optional<Starter> find_container_starter(const Host& host, const Container& container,
                                              const DockerUniverseName& name) {
  const ProcessTable& processes = host.get_processes();
  const bool runs_container = std::ranges::any_of(processes.list_children(name.starter_pid), [&](pid_t child) {
    return std::ranges::contains(processes.read_arguments(child), container.name);
  });
  return runs_container ? read_starter(host, name.starter_pid) : std::nullopt;
}

bool matches_docker_command(std::span<const std::string> arguments, const std::string& sandbox,
                            bool is_already_matched) {
  const auto has_argument = [&](std::string_view argument) { return std::ranges::contains(arguments, argument); };
  if (!has_argument("run") || has_argument("compose")) {
    return has_argument("compose") || has_argument("up") || (has_argument("start") && !is_already_matched);
  }
  const auto names_sandbox = [&](const std::string& argument) {
    return argument.contains(sandbox) || argument.starts_with(".:") || argument.starts_with("./") ||
           argument.contains("=.");
  };
  return !is_already_matched && std::ranges::any_of(arguments, names_sandbox);
}

std::optional<ContainerOwner> find_container_owner(const Host& host, const Container& container,
                                                   std::span<const CandidateJob> jobs) {
  std::vector<ContainerOwner> owners;
  for (const CandidateJob& job : jobs) {
    const auto is_in_sandbox = [&](const std::string& path) { return is_within_path(path, job.sandbox); };
    if (!std::ranges::any_of(container.claimed_paths, is_in_sandbox)) continue;
    if (const auto client_pid = find_matching_client(host.get_processes(), job)) {
      owners.push_back({.job_key = job.cgroup->get_inode(), .client_pid = *client_pid});
    }
  }
  return owners.size() == 1 ? std::optional{owners.front()} : std::nullopt;
}

}  // namespace memwarden
