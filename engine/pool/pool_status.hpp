// The state of memwarden on each execute node, from the slot ads in the collector.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "memwarden/units.hpp"

namespace memwarden::pool {

enum class NodeState : std::uint8_t {
  enforcing,
  observing,
  stopped,  // the daemon stopped cleanly
  silent,   // its heartbeat has lapsed
  absent,   // the node publishes no memwarden attribute
};

struct NodeStatus {
  std::string name;
  NodeState state = NodeState::absent;
  std::optional<std::string> version, policy_hash;
  std::optional<std::int64_t> heartbeat_age_seconds, used_mib, lent_mib;
  bool has_other_policy = false;  // its daemon is running, and not with the single most common policy
};

// Runs condor_status. One element for each Machine, in order of name.
std::vector<NodeStatus> read_pool_status();
std::string format_pool_status_text(std::span<const NodeStatus> nodes);
std::string format_pool_status_json(std::span<const NodeStatus> nodes);

}  // namespace memwarden::pool
