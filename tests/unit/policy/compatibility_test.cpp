// The example policies of release 0.1.0 keep their meaning. Never edit the files in fixtures/0.1.0.
#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>

#include "unit/policy/support.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;

Policy load_released_policy(const std::string& name) {
  return get_value(
      load_policy(std::filesystem::path{MEMWARDEN_SOURCE_DIR} / "tests/unit/policy/fixtures/0.1.0" / name));
}

// Explicit values, so that a change of a built-in default fails these tests.
Policy make_released_defaults() {
  return {.defaults = {.metric = Metric::unreclaimable,
                       .soft = Percent{100},
                       .grace = 2min,
                       .hard = Percent{150},
                       .swap = Percent{0},
                       .enforce = Enforce::always,
                       .during_grace = DuringGrace::allow,
                       .warn_signal = std::nullopt,
                       .victim = Victim::job,
                       .guaranteed = false},
          .jobs = {.source = Source::htcondor},
          .hold_by = HoldBy::startd,
          .node = {.reserve = std::nullopt, .pressure = {25}, .pressure_for = 20s, .last_resort = LastResort::none},
          .record = {.path = "/var/lib/memwarden/record.db",
                     .retention = days{35},
                     .max_size = 1_GiB,
                     .metrics = "/var/lib/memwarden/memwarden.prom"}};
}

void set_limits(Rule& rule, double soft_percent, Duration grace, double hard_percent) {
  rule.soft = Percent{soft_percent};
  rule.grace = grace;
  rule.hard = Percent{hard_percent};
}

Rule& append_rule(Policy& policy, const std::string& name, const Match& match) {
  Rule& rule = policy.rules.emplace_back(policy.defaults);
  rule.name = name;
  rule.match = match;
  return rule;
}

TEST(ReleasedPolicy, Default) { EXPECT_EQ(load_released_policy("default.toml"), make_released_defaults()); }

TEST(ReleasedPolicy, Observe) {
  Policy expected = make_released_defaults();
  append_rule(expected, "trial", {.group = {"memwarden_test"}}).grace = 10s;
  expected.defaults.enforce = Enforce::never;
  expected.record.retention = days{90};
  EXPECT_EQ(load_released_policy("observe.toml"), expected);
}

TEST(ReleasedPolicy, Bursting) {
  Policy expected = make_released_defaults();
  append_rule(expected, "guests", {.owner = {"osg*"}});
  expected.defaults.enforce = Enforce::when_node_short;
  expected.defaults.grace = 30s;
  expected.defaults.hard = Bytes::unlimited();
  expected.node.reserve = Percent{10};
  EXPECT_EQ(load_released_policy("bursting.toml"), expected);
}

TEST(ReleasedPolicy, Campus) {
  Policy expected = make_released_defaults();
  set_limits(expected.defaults, 110, 5min, 200);
  set_limits(append_rule(expected, "teaching", {.group = {"course_*"}}), 100, 30s, 150);
  Rule& genomics = append_rule(expected, "genomics", {.group = {"genomics*"}});
  genomics.grace = 15min;
  genomics.warn_signal = SIGUSR1;
  expected.defaults.during_grace = DuringGrace::throttle;
  append_rule(expected, "docker", {.universe = {"docker"}}).soft = Percent{125};
  EXPECT_EQ(load_released_policy("campus.toml"), expected);
}

TEST(ReleasedPolicy, Mpi) {
  Policy expected = make_released_defaults();
  set_limits(expected.defaults, 100, 30s, 110);
  set_limits(append_rule(expected, "mpi", {.universe = {"parallel"}}), 100, 3min, 125);
  expected.node = {.reserve = Percent{8}, .pressure = {10}, .pressure_for = 10s, .last_resort = LastResort::evict};
  expected.record.retention = days{7};
  expected.record.max_size = 64_MiB;
  EXPECT_EQ(load_released_policy("mpi.toml"), expected);
}

TEST(ReleasedPolicy, Wlcg) {
  Policy expected = make_released_defaults();
  set_limits(expected.defaults, 110, 5min, 150);
  append_rule(expected, "probes", {.group = {"group_ops"}}).enforce = Enforce::never;
  set_limits(append_rule(expected, "cms", {.group = {"*cms*"}}), 110, 15min, 200);
  set_limits(append_rule(expected, "atlas", {.group = {"*atlas*"}}), 110, 10min, 200);
  append_rule(expected, "alice", {.group = {"*alice*"}}).swap = Percent{50};
  expected.node.reserve = 4_GiB;
  EXPECT_EQ(load_released_policy("wlcg.toml"), expected);
}

}  // namespace
}  // namespace memwarden
