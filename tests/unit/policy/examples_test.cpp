// The example policies in policies/ resolve to the limits that their comments describe.
#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>
#include <tuple>

#include "policy/rule_analysis.hpp"
#include "unit/policy/support.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;
using std::tuple;

Policy load_example(const std::string& name) {
  return get_value(load_policy(std::filesystem::path{MEMWARDEN_SOURCE_DIR} / "policies" / name));
}

// Every sample job requests 1000 MiB.
JobPolicy resolve_for_job(const Policy& policy, JobIdentity job) {
  job.request = 1000_MiB;
  return resolve_job_policy(policy, job);
}

auto get_limits(const JobPolicy& job_policy) { return tuple{job_policy.soft, job_policy.grace, job_policy.hard}; }

TEST(Example, DefaultIsTheBuiltInPolicy) {
  const Policy policy = load_example("default.toml");
  EXPECT_EQ(policy, Policy{});
  EXPECT_EQ(get_limits(resolve_for_job(policy, {})), tuple(1000_MiB, 2min, 1500_MiB));
}

TEST(Example, ObserveEnforcesOnlyOnTrialJobs) {
  const Policy policy = load_example("observe.toml");
  EXPECT_EQ(resolve_for_job(policy, {.group = "physics"}).enforce, Enforce::never);
  const JobPolicy trial = resolve_for_job(policy, {.group = "memwarden_test"});
  EXPECT_EQ(trial.enforce, Enforce::always);
  EXPECT_EQ(get_limits(trial), tuple(1000_MiB, 10s, 1500_MiB));
}

TEST(Example, WlcgSetsPilotLimitsByGroup) {
  const Policy policy = load_example("wlcg.toml");
  EXPECT_EQ(get_limits(resolve_for_job(policy, {.group = "group_CMS.prod"})), tuple(1100_MiB, 15min, 2000_MiB));
  EXPECT_EQ(get_limits(resolve_for_job(policy, {.group = "atlas"})), tuple(2000_MiB, 10min, 2500_MiB));
  EXPECT_EQ(get_limits(resolve_for_job(policy, {.group = "group_lhcb"})), tuple(1100_MiB, 5min, 1500_MiB));
  EXPECT_EQ(resolve_for_job(policy, {.group = "group_alice"}).swap, 500_MiB);
  for (const char* group : {"group_cms", "atlas", "group_lhcb"})
    EXPECT_EQ(resolve_for_job(policy, {.group = group}).victim, Victim::payload) << group;
  EXPECT_EQ(resolve_for_job(policy, {.group = "group_cms.dataops"}).rule, "cms");
}

TEST(Example, CampusThrottlesLeaksAndShortensGraceForCourses) {
  const Policy policy = load_example("campus.toml");
  const JobPolicy default_job = resolve_for_job(policy, {.universe = "vanilla"});
  EXPECT_EQ(get_limits(default_job), tuple(1100_MiB, 5min, 2000_MiB));
  EXPECT_EQ(default_job.during_grace, DuringGrace::throttle);
  EXPECT_EQ(default_job.warn_signal, std::nullopt);
  EXPECT_EQ(get_limits(resolve_for_job(policy, {.group = "course_101", .universe = "docker"})),
            tuple(1000_MiB, 30s, 1500_MiB));
  EXPECT_EQ(resolve_for_job(policy, {.universe = "docker"}).soft, 1250_MiB);
  EXPECT_EQ(resolve_for_job(policy, {.group = "genomics"}).warn_signal, SIGUSR1);
}

TEST(Example, BurstingLimitsOnlyGuests) {
  const Policy policy = load_example("bursting.toml");
  const JobPolicy local = resolve_for_job(policy, {.owner = "alice"});
  EXPECT_EQ(local.enforce, Enforce::when_node_short);
  EXPECT_EQ(local.hard, Bytes::unlimited());
  const JobPolicy guest = resolve_for_job(policy, {.owner = "osg01"});
  EXPECT_EQ(guest.enforce, Enforce::always);
  EXPECT_EQ(get_limits(guest), tuple(1000_MiB, 2min, 1500_MiB));
}

TEST(Example, MpiHasTightLimitsExceptForParallelJobs) {
  const Policy policy = load_example("mpi.toml");
  EXPECT_EQ(get_limits(resolve_for_job(policy, {.universe = "vanilla"})), tuple(1000_MiB, 30s, 1100_MiB));
  const JobPolicy rank = resolve_for_job(policy, {.universe = "parallel"});
  EXPECT_EQ(get_limits(rank), tuple(1000_MiB, 3min, 1250_MiB));
  EXPECT_EQ(rank.swap, Bytes{});
  EXPECT_EQ(rank.pressure_for, 10s);
  EXPECT_EQ(policy.node.last_resort, LastResort::evict);
}

TEST(Example, WlcgRaisesTheLimitsOfProbesAboveTheRequest) {
  const JobPolicy probe = resolve_for_job(load_example("wlcg.toml"), {.group = "group_ops"});
  EXPECT_EQ(probe.enforce, Enforce::always);
  EXPECT_EQ(get_limits(probe), tuple(1000_MiB + 2_GiB, 30min, 1000_MiB + 4_GiB));
  EXPECT_TRUE(probe.guaranteed);
}

TEST(Example, OvercommitGuaranteesGpuJobsAndPilots) {
  const Policy policy = load_example("overcommit.toml");
  EXPECT_TRUE(resolve_for_job(policy, {.gpus = 1}).guaranteed);
  EXPECT_TRUE(resolve_for_job(policy, {.group = "group_atlas"}).guaranteed);
  EXPECT_FALSE(resolve_for_job(policy, {.group = "physics"}).guaranteed);
}

TEST(Example, NoRuleIsUnreachable) {
  for (const auto& entry : std::filesystem::directory_iterator{MEMWARDEN_SOURCE_DIR "/policies"})
    EXPECT_TRUE(find_unreachable_rules(get_value(load_policy(entry.path()))).empty()) << entry.path();
}

}  // namespace
}  // namespace memwarden
