// Queries the Docker Engine, or podman's compatible API.
#pragma once

#include "memwarden/host.hpp"

namespace memwarden {

struct ContainerId {
  std::string id;
  std::string_view engine_socket;
};

struct Container {
  std::string name;
  std::vector<std::string> claimed_paths;  // its mounts, and its memwarden.sandbox label
};

// From the name of a container's cgroup, under the systemd or the cgroupfs driver.
std::optional<ContainerId> parse_container_id(std::string_view cgroup_name);
// From the engine's list of containers.
std::optional<Container> parse_container(std::string_view listing);
// Blocks.
std::expected<Container, std::string> query_container(const Host& host, const ContainerId& id);

}  // namespace memwarden
