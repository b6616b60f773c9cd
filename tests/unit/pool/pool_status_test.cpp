#include "pool/pool_status.hpp"

#include <nlohmann/json.hpp>

#include "unit/pool/mock_pool.hpp"

namespace memwarden::pool {
namespace {

using PoolStatusTest = MockPool;

// `overrides` replace the attributes of a node that enforces.
AdText make_slot_ad(const std::string& machine, AdText overrides = {}) {
  overrides.insert({{"Machine", add_quotes(machine)},
                    {"MyCurrentTime", "1000"},
                    {"LastHeardFrom", "5000"},
                    {"MemwardenEnforcing", "true"},
                    {"MemwardenRunning", "true"},
                    {"MemwardenHeartbeat", "820"},
                    {"MemwardenVersion", R"("0.2.0")"},
                    {"MemwardenPolicyHash", R"("aaaa")"},
                    {"MemwardenUsedMB", "300"},
                    {"MemwardenLentMB", "0"}});
  return overrides;
}

nlohmann::json read_nodes_json() {
  return nlohmann::json::parse(format_pool_status_json(read_pool_status())).at("nodes");
}

TEST_F(PoolStatusTest, FlagsEachKindOfNode) {
  set_ads("condor_status", {make_slot_ad("a"),
                            make_slot_ad("b", {{"MemwardenEnforcing", "false"}}),
                            make_slot_ad("c", {{"MemwardenHeartbeat", "819"}}),
                            make_slot_ad("d", {{"MemwardenRunning", "false"}, {"MemwardenHeartbeat", "1"}}),
                            make_slot_ad("e", {{"MemwardenPolicyHash", R"("bbbb")"}}),
                            {{"Machine", R"("f")"}, {"MyCurrentTime", "1000"}},
                            make_slot_ad("g", {{"MyCurrentTime", "undefined"}})});
  const auto nodes = read_nodes_json();
  EXPECT_EQ(nodes.at(0), R"({"name": "a", "enforcing": true, "version": "0.2.0", "policy_hash": "aaaa",
                             "heartbeat_age_seconds": 180, "used_mb": 300, "lent_mb": 0, "flags": []})"_json);
  auto states = nlohmann::json::array();
  for (const auto& node : nodes) states.push_back({node.at("enforcing"), node.at("flags")});
  EXPECT_EQ(states, R"([[true, []], [false, ["observing"]], [false, ["silent"]], [false, ["stopped"]],
                        [true, ["other-policy"]], [false, ["absent"]], [false, ["silent"]]])"_json);
  EXPECT_THAT(format_pool_status_text(read_pool_status()),
              testing::EndsWith("7 nodes: 2 enforcing, 1 absent, 1 observing, 1 other-policy, 2 silent, 1 stopped\n"));
}

TEST_F(PoolStatusTest, NodeTakesTheStateOfItsLatestSlotAd) {
  set_ads("condor_status",
          {make_slot_ad("a"), make_slot_ad("a", {{"MyCurrentTime", "1001"}, {"MemwardenRunning", "false"}}),
           make_slot_ad("a")});
  const auto nodes = read_pool_status();
  ASSERT_EQ(nodes.size(), 1U);
  EXPECT_EQ(nodes[0].state, NodeState::stopped);
}

TEST_F(PoolStatusTest, TiedPoliciesAreBothFlagged) {
  set_ads("condor_status", {make_slot_ad("a"), make_slot_ad("b", {{"MemwardenPolicyHash", R"("bbbb")"}})});
  EXPECT_EQ(std::ranges::count(read_pool_status(), true, &NodeStatus::has_other_policy), 2);
}

TEST_F(PoolStatusTest, NodeTextIsEscaped) {
  set_ads("condor_status", {make_slot_ad("a\033\xff")});
  EXPECT_EQ(read_nodes_json().at(0).at("name"), "a\033\uFFFD");
  EXPECT_FALSE(format_pool_status_text(read_pool_status()).contains('\033'));
}

}  // namespace
}  // namespace memwarden::pool
