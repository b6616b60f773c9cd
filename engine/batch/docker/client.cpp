#include "batch/docker/client.hpp"

#include <filesystem>
#include <format>
#include <nlohmann/json.hpp>

namespace memwarden {

std::optional<ContainerId> parse_container_id(std::string_view cgroup_name) {
  constexpr std::size_t id_size = 64;
  const bool is_podman = cgroup_name.starts_with("libpod-");
  if (is_podman || cgroup_name.starts_with("docker-")) cgroup_name.remove_prefix(cgroup_name.find('-') + 1);
  if (cgroup_name.ends_with(".scope")) cgroup_name = cgroup_name.substr(0, cgroup_name.rfind('.'));
  if (cgroup_name.size() != id_size || cgroup_name.find_first_not_of("0123456789abcdef") != std::string_view::npos) {
    return std::nullopt;
  }
  return ContainerId{.id = std::string{cgroup_name},
                     .engine_socket = is_podman ? "/run/podman/podman.sock" : "/run/docker.sock"};
}

std::optional<Container> parse_container(std::string_view listing) try {
  const nlohmann::json entry = nlohmann::json::parse(listing).at(0);
  Container container{.name = entry.at("Names").at(0).get<std::string>().substr(1)};
  const auto add_claim = [&](const std::filesystem::path& path) {
    container.claimed_paths.push_back(path.lexically_normal());
  };
  for (const nlohmann::json& mount : entry.value("Mounts", nlohmann::json{})) add_claim(mount.value("Source", ""));
  const nlohmann::json::json_pointer label{"/Labels/memwarden.sandbox"};
  if (entry.contains(label)) add_claim(entry.at(label).get<std::string>());
  return container;
} catch (const std::exception&) {
  return std::nullopt;
}

// Listing answers at once, whereas inspecting a container waits until it has started.
std::expected<Container, std::string> query_container(const Host& host, const ContainerId& id) {
  const auto response = host.send_request(
      std::string{id.engine_socket},
      std::format("GET /containers/json?all=1&filters=%7B%22id%22:%5B%22{}%22%5D%7D HTTP/1.0\r\n\r\n", id.id));
  if (!response) return std::unexpected{std::format("{}: {}", id.engine_socket, format_error(response.error()))};
  const std::string_view status_line = std::string_view{*response}.substr(0, response->find('\r'));
  if (!status_line.contains(" 200 ")) return std::unexpected{std::format("{}: {:.80}", id.engine_socket, status_line)};
  auto container =
      parse_container(std::string_view{*response}.substr(std::min(response->find("\r\n\r\n"), response->size())));
  if (!container) return std::unexpected{std::format("{} does not list it", id.engine_socket)};
  return std::move(*container);
}

}  // namespace memwarden
