#include "batch/docker/container_watcher.hpp"

#include <algorithm>

#include "memwarden/log.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

// The engine is retried for as long as the container exists, and its owner this many times.
constexpr int max_attribution_attempts = 6;

struct Attribution {
  std::expected<Container, std::string> container;
  std::optional<DockerUniverseName> name;
  std::optional<Starter> starter;
  std::optional<ContainerOwner> owner;
};

Attribution find_attribution(const Host& host, const ContainerId& id, std::span<const CandidateJob> candidates) {
  Attribution found{.container = query_container(host, id)};
  if (!found.container) return found;
  found.name = parse_docker_universe_name(found.container->name);
  if (found.name) found.starter = find_container_starter(host, *found.container, *found.name);
  if (!found.starter) found.owner = find_container_owner(host, *found.container, candidates);
  return found;
}

}  // namespace

ContainerWatcher::ContainerWatcher(Host& host, Handlers handlers)
    : host_(host),
      handlers_(std::move(handlers)),
      retry_timer_(host.add_timer([this] { retry_due_containers(); })),
      task_queue_(host.make_task_queue(2)) {
  // Docker's and podman's parents, under the systemd driver and under the cgroupfs driver.
  for (const char* parent : {"system.slice", "docker", "machine.slice", "libpod_parent"}) {
    watchers_.emplace_back(
        host, std::format("{}/{}", host.get_cgroup_mount(), parent),
        CgroupWatcher::Handlers{.filter = [](std::string_view name) { return parse_container_id(name).has_value(); },
                                .on_created =
                                    [this](const CgroupHandle& cgroup, bool is_new_cgroup) {
                                      attribute_container({.cgroup = cgroup, .is_new_cgroup = is_new_cgroup});
                                    },
                                .on_removed = handlers_.on_removed});
  }
}

void ContainerWatcher::attribute_container(PendingContainer pending) {
  std::vector<CandidateJob> candidates = handlers_.list_candidates();
  const bool lacks_sandbox =
      std::ranges::any_of(candidates, [](const CandidateJob& job) { return job.sandbox.empty(); });
  const ContainerId id = parse_container_id(get_base_name(pending.cgroup->get_path())).value_or(ContainerId{});
  task_queue_->post([&host = host_, id, candidates = std::move(candidates)](
                        const std::stop_token&) { return find_attribution(host, id, candidates); },
                    [this, pending = std::move(pending), lacks_sandbox](const Attribution& found) mutable {
                      const CgroupHandle cgroup = pending.cgroup;
                      if (const auto current = cgroup->read_current(); !current && is_removed(current.error())) return;
                      if (found.name && found.starter) {
                        handlers_.on_job_found(cgroup, *found.name, *found.starter, pending.is_new_cgroup);
                      } else if (found.owner) {
                        handlers_.on_owner_found(cgroup, *found.owner, pending.is_new_cgroup);
                      } else if (!found.container) {
                        if (pending.attempt_count == 0)
                          log::warning("will retry the query for {}: {}", cgroup->get_path(), found.container.error());
                        schedule_retry(std::move(pending));
                      } else if (pending.attempt_count < max_attribution_attempts &&
                                 (found.name || lacks_sandbox || !pending.is_new_cgroup)) {
                        // Its job may not have been found yet.
                        schedule_retry(std::move(pending));
                      }
                    });
}

void ContainerWatcher::schedule_retry(PendingContainer pending) {
  pending.retry_time = host_.get_time() + 250ms * (1 << std::min(pending.attempt_count++, 8));
  retries_.push_back(std::move(pending));
  retry_timer_->schedule(std::ranges::min(retries_, {}, &PendingContainer::retry_time).retry_time);
}

void ContainerWatcher::retry_due_containers() {
  Time next_time = Time::max();
  for (PendingContainer& pending : std::exchange(retries_, {})) {
    if (pending.retry_time <= host_.get_time()) {
      attribute_container(std::move(pending));
    } else {
      next_time = std::min(next_time, pending.retry_time);
      retries_.push_back(std::move(pending));
    }
  }
  retry_timer_->schedule(next_time);
}

}  // namespace memwarden
