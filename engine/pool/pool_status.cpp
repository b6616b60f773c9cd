#include "pool/pool_status.hpp"

#include <algorithm>
#include <format>
#include <map>
#include <ranges>

#include "pool/ad_reader.hpp"
#include "pool/json_output.hpp"
#include "views/formatting.hpp"
#include "views/table.hpp"

namespace memwarden::pool {
namespace {

// Three heartbeat periods. condor/memwarden-nodes.cpf has the same value.
constexpr std::int64_t heartbeat_timeout_seconds = 180;

constexpr std::array node_state_names{"enforcing", "observing", "stopped", "silent", "absent"};

struct SlotStatus {
  NodeStatus node;
  std::pair<std::int64_t, std::int64_t> update_order;  // the ad's time, then its heartbeat
};

enum SlotColumn : std::uint8_t {
  machine_column,
  current_time_column,
  last_heard_from_column,
  enforcing_column,
  running_column,
  heartbeat_column,
  version_column,
  policy_hash_column,
  used_column,
  lent_column,
};

std::vector<std::string> make_slot_projection() {
  return {"Machine",          "MyCurrentTime",      "LastHeardFrom",    "MemwardenEnforcing",
          "MemwardenRunning", "MemwardenHeartbeat", "MemwardenVersion", "MemwardenPolicyHash",
          "MemwardenUsedMB",  "MemwardenLentMB"};
}

NodeState get_node_state(AdRow row, const NodeStatus& node) {
  const auto is_defined = [](const AdValue& value) { return value.to_text().has_value(); };
  if (std::ranges::none_of(row.subspan(enforcing_column), is_defined)) return NodeState::absent;
  if (row[running_column].parse_bool() == false) return NodeState::stopped;
  if (!node.heartbeat_age_seconds || *node.heartbeat_age_seconds > heartbeat_timeout_seconds) return NodeState::silent;
  return row[enforcing_column].parse_bool() == true ? NodeState::enforcing : NodeState::observing;
}

// The collector's copy of an ad may be minutes old, so the heartbeat is compared with the time of the ad.
SlotStatus parse_slot_status(AdRow row) {
  const auto ad_time =
      row[current_time_column].parse_number().or_else([&] { return row[last_heard_from_column].parse_number(); });
  const auto heartbeat = row[heartbeat_column].parse_number();
  NodeStatus node{.name = row[machine_column].parse_string().value_or(""),
                  .version = row[version_column].parse_string(),
                  .policy_hash = row[policy_hash_column].parse_string(),
                  .used_mib = row[used_column].parse_number(),
                  .lent_mib = row[lent_column].parse_number()};
  if (ad_time && heartbeat) node.heartbeat_age_seconds = std::max<std::int64_t>(*ad_time - *heartbeat, 0);
  node.state = get_node_state(row, node);
  return {.node = std::move(node), .update_order = {ad_time.value_or(0), heartbeat.value_or(0)}};
}

void mark_other_policies(std::vector<NodeStatus>& nodes) {
  auto running_nodes =
      nodes | std::views::filter([](const NodeStatus& node) { return node.state <= NodeState::observing; });
  std::map<std::optional<std::string>, std::int64_t> node_counts;
  for (const NodeStatus& node : running_nodes) ++node_counts[node.policy_hash];
  for (NodeStatus& node : running_nodes) {
    const std::int64_t own_count = node_counts[node.policy_hash];
    node.has_other_policy = std::ranges::any_of(
        node_counts, [&](const auto& entry) { return entry.first != node.policy_hash && entry.second >= own_count; });
  }
}

std::vector<std::string> get_flags(const NodeStatus& node) {
  std::vector<std::string> flags;
  if (node.state != NodeState::enforcing) flags.emplace_back(node_state_names.at(std::to_underlying(node.state)));
  if (node.has_other_policy) flags.emplace_back("other-policy");
  return flags;
}

}  // namespace

std::vector<NodeStatus> read_pool_status() {
  std::map<std::string, SlotStatus> latest_slots;
  read_ads({"condor_status"}, make_slot_projection(), [&](AdRow row) {
    const SlotStatus slot = parse_slot_status(row);
    if (slot.node.name.empty()) return false;
    SlotStatus& latest = latest_slots[slot.node.name];
    if (slot.update_order >= latest.update_order) latest = slot;
    return true;
  });
  std::vector<NodeStatus> nodes;
  nodes.reserve(latest_slots.size());
  for (auto& [name, slot] : latest_slots) nodes.push_back(std::move(slot.node));
  mark_other_policies(nodes);
  return nodes;
}

std::string format_pool_status_text(std::span<const NodeStatus> nodes) {
  const auto format_size = [](std::optional<std::int64_t> mib) { return mib ? format_mib(1_MiB * *mib) : "-"; };
  views::Table table{{"NODE", "ENFORCING", "VERSION", "POLICY", "USED", "LENT", "FLAGS"}};
  std::map<std::string, std::int64_t> flag_counts;
  for (const NodeStatus& node : nodes) {
    std::string flag_list;
    for (const std::string& flag : get_flags(node)) {
      flag_list += (flag_list.empty() ? "" : ", ") + flag;
      ++flag_counts[flag];
    }
    table.push_back({escape_text(node.name), node.state == NodeState::enforcing ? "yes" : "no",
                     escape_text(node.version.value_or("-")), escape_text(node.policy_hash.value_or("-")),
                     format_size(node.used_mib), format_size(node.lent_mib), flag_list});
  }
  std::string summary = std::format("{}: {} enforcing", views::format_count(std::ssize(nodes), "node"),
                                    std::ranges::count(nodes, NodeState::enforcing, &NodeStatus::state));
  for (const auto& [flag, count] : flag_counts) summary += std::format(", {} {}", count, flag);
  return (nodes.empty() ? "" : views::format_table(table, "<<<<>><") + '\n') + summary + '\n';
}

std::string format_pool_status_json(std::span<const NodeStatus> nodes) {
  const auto to_nullable = [](const auto& value) { return value ? Json(*value) : Json(); };
  Json elements = Json::array();
  for (const NodeStatus& node : nodes) {
    elements.push_back({{"name", node.name},
                        {"enforcing", node.state == NodeState::enforcing},
                        {"version", to_nullable(node.version)},
                        {"policy_hash", to_nullable(node.policy_hash)},
                        {"heartbeat_age_seconds", to_nullable(node.heartbeat_age_seconds)},
                        {"used_mb", to_nullable(node.used_mib)},
                        {"lent_mb", to_nullable(node.lent_mib)},
                        {"flags", get_flags(node)}});
  }
  return format_json({{"nodes", elements}});
}

}  // namespace memwarden::pool
