// Valid policies.
#include <gtest/gtest.h>

#include <csignal>
#include <format>

#include "unit/policy/support.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

TEST(Parse, NoKeysGiveTheDefaults) {
  EXPECT_EQ(parse_valid_policy(""), Policy{});
  EXPECT_EQ(parse_valid_policy("# nothing\n[default]\n[node]"), Policy{});
}

TEST(Parse, ReadsEveryKey) {
  const Policy expected{
      .defaults = {.metric = Metric::working_set,
                   .soft = 4_GiB,
                   .grace = 90s,
                   .hard = Bytes::unlimited(),
                   .swap = Percent{50},
                   .enforce = Enforce::when_node_short,
                   .during_grace = DuringGrace::throttle,
                   .warn_signal = SIGUSR1,
                   .victim = Victim::payload,
                   .guaranteed = true},
      .jobs = {.source = Source::cgroups, .root = "/sys/fs/cgroup/jobs"},
      .hold_by = HoldBy::schedd,
      .node = {.reserve = 2_GiB, .pressure = {40}, .pressure_for = 5s, .last_resort = LastResort::evict, .warmup = 7s},
      .record = {.path = "/srv/record.db", .retention = 48h, .max_size = 64_MiB, .metrics = ""},
  };
  EXPECT_EQ(parse_valid_policy(R"(
    [default]
    metric = "working-set"
    soft = "4 GB"
    grace = "1m30s"
    hard = "none"
    swap = "50%"
    enforce = "when-node-short"
    during_grace = "throttle"
    warn_signal = "SIGUSR1"
    victim = "payload"
    guaranteed = true
    [jobs]
    source = "cgroups"
    root = "/sys/fs/cgroup//jobs/"
    [htcondor]
    hold_by = "schedd"
    [node]
    reserve = "2g"
    pressure = "40%"
    pressure_for = "5s"
    last_resort = "evict"
    warmup = "7s"
    [record]
    path = "/srv/record.db"
    retention = "2 days"
    max_size = "64M"
    metrics = "none")"),
            expected);
}

TEST(Parse, RuleInheritsFromALaterDefaultTable) {
  const Policy policy = parse_valid_policy(R"(
    [[rule]]
    name = "a"
    match = { owner = "o", group = "g*", universe = "docker", id = "1.*" }
    warn_signal = "none"
    [default]
    grace = "7s"
    warn_signal = 10)");
  EXPECT_EQ(policy.defaults.warn_signal, SIGUSR1);
  const Rule expected{
      .name = "a", .match = {.owner = {"o"}, .group = {"g*"}, .universe = {"docker"}, .id = {"1.*"}}, .grace = 7s};
  EXPECT_EQ(policy.rules, std::vector{expected});
}

TEST(Parse, EquivalentSyntaxGivesTheSamePolicy) {
  const Policy expected = parse_valid_policy("[default]\nsoft = \"110%\"\ngrace = \"300s\"\nswap = \"0%\"\n");
  for (const auto* text : {
           "\ufeff[default]\nsoft = \"110%\"\ngrace = \"300s\"\n",
           "[default]\r\nsoft = \"110%\"\r\ngrace = \"300s\"\r\nswap = 0\r\n",
           "# Größe “in” 内存, it's [[[ fine\n[default]\nsoft = \"110 %\" # é\ngrace = \"5 min\"",
           "[ default ]\n\tsoft='110%'\n\t\"grace\"='''5m'''\nswap = 0 # none\nenforce = 'Always'",
           R"(default = { soft = "110%", swap = 0, grace = """5m""" })",
           R"(default.soft = "110\u0025"
              default.grace = "5m"
              default.swap = 0.0)",
       })
    EXPECT_EQ(parse_valid_policy(text), expected) << text;
}

TEST(Parse, DotsAndBracketsInStringsAndCommentsAreNotNesting) {
  const std::string punctuation = std::string(40, '.') + std::string(40, '[');
  const Policy policy =
      parse_valid_policy(std::format("# {0}\n[[rule]]\nname = \"\\\"{0}\"\n[rule.match]\nid = '{0}\\'", punctuation));
  EXPECT_EQ(policy.rules.at(0).name, '"' + punctuation);
  EXPECT_EQ(policy.rules.at(0).match.id, GlobList{punctuation + '\\'});
}

TEST(Parse, RuleNameMayContainNoBreakSpacesAndJoiners) {
  const std::string name = "é\u00a0b\u202fc\u200dd";
  EXPECT_EQ(parse_valid_policy(std::format("[[rule]]\nname = '{}'\nmatch.cpus = 1", name)).rules.at(0).name, name);
}

TEST(Parse, AcceptsThousandsOfRules) {
  std::string toml;
  for (int user = 0; user < 5000; ++user)
    toml += std::format("[[rule]]\nname = 'u{0}'\nmatch.owner = 'u{0}'\ngrace = '{0}s'\n", user);
  EXPECT_EQ(resolve_job_policy(parse_valid_policy(toml), {.owner = "u4999"}).grace, 4999s);
}

TEST(FormatPolicy, PrintsCanonicalValues) {
  const std::string toml =
      format_policy(parse_valid_policy("[[rule]]\nname='a'\nmatch.id='7.*'\nhard='1.5 gb'\ngrace='90 sec'"));
  EXPECT_TRUE(
      toml.contains("[[rule]]\nname = \"a\"\nmatch = { id = \"7.*\" }\ngrace = \"1m30s\"\nhard = \"1536 MiB\"\n\n"))
      << toml;
}

TEST(FormatPolicy, PrintsEveryKindOfCondition) {
  const std::string toml = format_policy(parse_valid_policy(R"(
    [[rule]]
    name = "a"
    soft = "512m+100%"
    guaranteed = true
    [rule.match]
    attributes = { VO = ["cms", 7], IsPilot = true }
    gpus = 0
    request = ">1g&&<=4096m"
    owner = ["a", "b*"])"));
  EXPECT_TRUE(toml.contains(R"(match = { owner = ["a", "b*"], request = "> 1 GiB && <= 4 GiB", gpus = "== 0", )"
                            R"(attributes = { VO = ["cms", "7"], IsPilot = "true" } })"
                            "\nsoft = \"100% + 512 MiB\"\nguaranteed = true\n"))
      << toml;
}

TEST(PolicyHash, DependsOnlyOnTheMeaning) {
  const std::string hash = compute_policy_hash(parse_valid_policy("default.grace = '90s'"));
  EXPECT_EQ(hash.size(), 12U);
  EXPECT_EQ(hash, compute_policy_hash(parse_valid_policy("# comment\n[default]\ngrace = '1.5 min'\nswap = 0")));
  EXPECT_NE(hash, compute_policy_hash(parse_valid_policy("default.grace = '91s'")));
}

TEST(MatchedAttributeNames, AreUniqueIgnoringCase) {
  const Policy policy = parse_valid_policy(R"(rule = [
    { name = "a", match.attributes = { VOName = "cms", Role = "pilot" } },
    { name = "b", match.attributes = { voname = "atlas", _Site2 = 1 } },
  ])");
  EXPECT_EQ(get_matched_attribute_names(policy), (std::vector<std::string>{"VOName", "Role", "_Site2"}));
}

}  // namespace
}  // namespace memwarden
