// Which job, if any, a container belongs to. Whoever starts a container chooses its name, labels and mounts, so each
// of those counts only if a process of the job confirms it.
#pragma once

#include <span>

#include "batch/docker/client.hpp"
#include "batch/htcondor/starter.hpp"

namespace memwarden {

// HTCJob<cluster>_<proc>_<slot>_PID<starter>
struct DockerUniverseName {
  std::string job_id, slot;
  pid_t starter_pid = 0;
};
std::optional<DockerUniverseName> parse_docker_universe_name(std::string_view name);
// The starter of a docker-universe job, if it really runs this container. Blocks.
std::optional<Starter> find_container_starter(const Host& host, const Container& container,
                                              const DockerUniverseName& name);

// A job whose own processes may have started a container.
struct CandidateJob {
  CgroupHandle cgroup;
  std::string sandbox;                     // empty until its starter is found
  std::vector<pid_t> matched_client_pids;  // each `docker run` accounts for one container
};

struct ContainerOwner {
  std::uint64_t job_key = 0;
  pid_t client_pid = 0;
};

// True if a client with these `arguments` can have started a container that claims `sandbox`.
bool matches_docker_command(std::span<const std::string> arguments, const std::string& sandbox,
                            bool is_already_matched);
// Blocks.
std::optional<ContainerOwner> find_container_owner(const Host& host, const Container& container,
                                                   std::span<const CandidateJob> jobs);

}  // namespace memwarden
