#include <gtest/gtest.h>

#include <csignal>
#include <format>
#include <tuple>

#include "unit/policy/support.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

JobPolicy resolve_with_defaults(const std::string& defaults, const JobIdentity& job) {
  return resolve_job_policy(parse_valid_policy("[default]\n" + defaults), job);
}

TEST(JobPolicy, IncludesTheRuleAndThePressureSettings) {
  const JobPolicy expected{.metric = Metric::anon,
                           .request = 200_MiB,
                           .soft = 200_MiB,
                           .hard = 300_MiB,
                           .swap = 100_MiB,
                           .grace = 2min,
                           .enforce = Enforce::always,
                           .pressure = {40},
                           .pressure_for = 3s};
  EXPECT_EQ(resolve_with_defaults("metric='anon'\nswap='50%'\n[node]\npressure='40%'\npressure_for='3s'",
                                  {.request = 200_MiB}),
            expected);
}

TEST(JobPolicy, UsesTheFirstRuleWhoseGlobsAllMatch) {
  const Policy policy = parse_valid_policy(R"(rule = [
    { name = "both", match = { group = "cms*", universe = "docker" } },
    { name = "group", match = { group = "cms*" } },
    { name = "owner", match = { owner = "user[0-4]?" } },
    { name = "cluster", match = { id = "12.*" } },
    { name = "schedd", match = { id = "ap1#*" } },
    { name = "no id", match = { id = "" } },
  ])");
  const auto get_rule_name = [&](const JobIdentity& job) { return resolve_job_policy(policy, job).rule; };
  EXPECT_EQ(get_rule_name({.id = "j", .group = "cms.prod", .universe = "docker"}), "both");
  EXPECT_EQ(get_rule_name({.id = "j", .owner = "user01", .group = "CMS", .universe = "vanilla"}), "group");
  EXPECT_EQ(get_rule_name({.id = "j", .owner = "user01", .universe = "docker"}), "owner");
  EXPECT_EQ(get_rule_name({.id = "ap1#12.0#99", .short_id = "12.0"}), "cluster");
  EXPECT_EQ(get_rule_name({.id = "ap1#112.0#99", .short_id = "112.0"}), "schedd");
  EXPECT_EQ(get_rule_name({.id = "j", .owner = "User01", .group = "uscms"}), "");
}

TEST(JobPolicy, HardIsRaisedToSoftForASizeAndAPercentage) {
  EXPECT_EQ(resolve_with_defaults("soft = '4G'", {.request = 1_GiB}).hard, 4_GiB);
  EXPECT_EQ(resolve_with_defaults("soft = '4G'", {.request = 4_GiB}).hard, 6_GiB);
  EXPECT_EQ(resolve_with_defaults("hard = '4G'", {.request = 8_GiB}).hard, 8_GiB);
}

TEST(JobPolicy, SoftSizeReplacesAMissingRequest) {
  const JobPolicy job_policy = resolve_with_defaults("soft = '2G'\nswap = '50%'", {});
  EXPECT_EQ(job_policy.request, 2_GiB);
  EXPECT_EQ(job_policy.hard, 3_GiB);
  EXPECT_EQ(job_policy.swap, 1_GiB);
  EXPECT_EQ(job_policy.enforce, Enforce::always);
}

TEST(JobPolicy, WithNoRequestAndNoSizeAJobIsOnlyObserved) {
  for (const Bytes request : {Bytes::unlimited(), Bytes{}}) {
    const JobPolicy job_policy = resolve_with_defaults("hard = '2G'\nswap = '50%'", {.request = request});
    EXPECT_EQ(job_policy.enforce, Enforce::never);
    EXPECT_EQ(job_policy.soft, Bytes::unlimited());
    EXPECT_EQ(job_policy.hard, Bytes::unlimited());
    EXPECT_EQ(job_policy.swap, Bytes{});
  }
}

TEST(JobPolicy, JobWarnSignalOverridesTheRule) {
  EXPECT_EQ(resolve_with_defaults("warn_signal = 'USR1'", {}).warn_signal, SIGUSR1);
  EXPECT_EQ(resolve_with_defaults("warn_signal = 'USR1'", {.warn_signal = SIGUSR2}).warn_signal, SIGUSR2);
  EXPECT_EQ(resolve_with_defaults("", {.warn_signal = SIGUSR2}).warn_signal, SIGUSR2);
}

bool is_matched(std::string_view match, const JobIdentity& job) {
  return resolve_job_policy(parse_valid_policy(std::format("[[rule]]\nname = 'r'\nmatch = {{ {} }}", match)), job)
             .rule == "r";
}

TEST(RuleMatching, ListNeedsOneMatchingGlob) {
  EXPECT_TRUE(is_matched("owner = ['alice', 'osg*']", {.owner = "alice"}));
  EXPECT_TRUE(is_matched("owner = ['alice', 'osg*']", {.owner = "osg01"}));
  EXPECT_FALSE(is_matched("owner = ['alice', 'osg*']", {.owner = "bob"}));
  EXPECT_TRUE(is_matched("id = ['7.*', '8.*']", {.id = "ap#8.0#1", .short_id = "8.0"}));
}

TEST(RuleMatching, ComparisonsAreExactAtTheBoundary) {
  // The results for 7, 8 and 9 CPUs.
  for (const auto& [condition, expected] : {std::pair{"'< 8'", "100"},
                                            {"'<= 8'", "110"},
                                            {"'== 8'", "010"},
                                            {"8", "010"},
                                            {"'>=8'", "011"},
                                            {"'> 8'", "001"},
                                            {"'> 7 && < 9'", "010"}}) {
    std::string actual;
    for (const int cpus : {7, 8, 9})
      actual += is_matched(std::format("cpus = {}", condition), {.cpus = cpus}) ? '1' : '0';
    EXPECT_EQ(actual, expected) << condition;
  }
  EXPECT_TRUE(is_matched("request = '< 4 GiB'", {.request = 4095_MiB}));
  EXPECT_FALSE(is_matched("request = '< 4 GiB'", {.request = 4096_MiB}));
  EXPECT_TRUE(is_matched("gpus = 0", {.cpus = 1}));
  EXPECT_FALSE(is_matched("gpus = '>= 1'", {.cpus = 1}));
}

TEST(RuleMatching, UnknownValueSatisfiesNoComparison) {
  EXPECT_FALSE(is_matched("request = '> 1G'", {.request = Bytes::unlimited()}));
  EXPECT_FALSE(is_matched("request = '< 1G'", {.request = Bytes{}}));
  EXPECT_FALSE(is_matched("cpus = '< 8'", {}));
}

TEST(RuleMatching, AttributesMustAllBePresentAndMatchIgnoringCase) {
  const JobIdentity job{.attributes = {{"voname", "ATLAS"}, {"ispilot", "true"}, {"tier", "2"}, {"dn", "/O=a/CN=b c"}}};
  EXPECT_TRUE(is_matched("attributes = { VOName = 'atlas', IsPilot = true, Tier = [1, 2], DN = '*CN=b c' }", job));
  EXPECT_FALSE(is_matched("attributes = { VOName = 'atlas', IsPilot = false }", job));
  EXPECT_FALSE(is_matched("attributes = { Tier = 20 }", job));
  EXPECT_FALSE(is_matched("attributes = { Missing = '*' }", job));
}

TEST(JobPolicy, MarginIsAddedToThePercentage) {
  const JobPolicy job_policy =
      resolve_with_defaults("soft = '100% + 512M'\nhard = '150% + 1G'\nswap = '10% + 1M'", {.request = 1000_MiB});
  EXPECT_EQ(std::tuple(job_policy.soft, job_policy.hard, job_policy.swap), std::tuple(1512_MiB, 2524_MiB, 101_MiB));
  EXPECT_FALSE(job_policy.soft_is_fixed || job_policy.hard_is_fixed);
  EXPECT_TRUE(resolve_with_defaults("soft = '0% + 1G'", {.request = 1_GiB}).soft_is_fixed);
  EXPECT_EQ(resolve_with_defaults("soft = '100% + 512M'", {.request = 100_MiB}).hard, 612_MiB);
  EXPECT_EQ(resolve_with_defaults("soft = '100% + 512M'", {}).enforce, Enforce::never);
}

TEST(JobPolicy, IsGuaranteedByTheRuleTheJobOrTheParallelUniverse) {
  EXPECT_FALSE(resolve_with_defaults("", {.universe = "vanilla"}).guaranteed);
  EXPECT_TRUE(resolve_with_defaults("guaranteed = true", {}).guaranteed);
  EXPECT_TRUE(resolve_with_defaults("guaranteed = false", {.wants_guaranteed = true}).guaranteed);
  EXPECT_TRUE(resolve_with_defaults("guaranteed = false", {.universe = "parallel"}).guaranteed);
}

TEST(PolicyOverride, ReplacesOnlyItsKeysAndKeepsTheLimitsOrdered) {
  const auto resolve_limits = [](const PolicyOverride& policy_override) {
    const JobPolicy job_policy = resolve_job_policy({}, {.request = 1000_MiB}, policy_override);
    return std::tuple{job_policy.soft, job_policy.grace, job_policy.hard};
  };
  EXPECT_EQ(resolve_limits({.grace = 1h}), std::tuple(1000_MiB, 1h, 1500_MiB));
  EXPECT_EQ(resolve_limits({.hard = Bytes::unlimited()}), std::tuple(1000_MiB, 2min, Bytes::unlimited()));
  EXPECT_EQ(resolve_limits({.soft = Percent{200}}), std::tuple(2000_MiB, 2min, 2000_MiB));
  EXPECT_EQ(resolve_limits({.hard = 600_MiB}), std::tuple(600_MiB, 2min, 600_MiB));
  EXPECT_EQ(resolve_limits({.soft = 700_MiB, .hard = 600_MiB}), std::tuple(700_MiB, 2min, 700_MiB));
}

}  // namespace
}  // namespace memwarden
