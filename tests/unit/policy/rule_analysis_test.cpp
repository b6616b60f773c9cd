#include "policy/rule_analysis.hpp"

#include <format>

#include "unit/policy/support.hpp"
#include "unit/property.hpp"

namespace memwarden {
namespace {

bool is_shadowed(std::string_view first, std::string_view second) {
  const auto rules = find_unreachable_rules(parse_valid_policy(
      std::format("rule = [{{ name = 'a', match = {{ {} }} }}, {{ name = 'b', match = {{ {} }} }}]", first, second)));
  return rules.size() == 1 && rules.front().rule_index == 1;
}

std::string get_unreachable_reason(std::string_view match, std::string_view settings = "") {
  const auto rules = find_unreachable_rules(
      parse_valid_policy(std::format("{}\n[[rule]]\nname = 'a'\nmatch = {{ {} }}", settings, match)));
  return rules.empty() ? "" : rules.front().reason;
}

TEST(UnreachableRule, IsShadowedByABroaderEarlierRule) {
  EXPECT_TRUE(is_shadowed("group = '*cms*'", "group = 'group_CMS.*', cpus = 8"));
  EXPECT_TRUE(is_shadowed("owner = ['a?', 'b*']", "owner = ['a1', 'bob*']"));
  EXPECT_TRUE(is_shadowed("owner = '*'", "gpus = 1"));
  EXPECT_TRUE(is_shadowed("request = '< 8G'", "request = '> 1G && <= 4G'"));
  EXPECT_TRUE(is_shadowed("cpus = '> 7'", "cpus = '>= 8'"));
  EXPECT_TRUE(is_shadowed("attributes.VO = 'at*'", "attributes = { vo = 'ATLAS', Role = 'pilot' }"));
}

TEST(UnreachableRule, IsNotReportedIfSomeJobSelectsIt) {
  EXPECT_FALSE(is_shadowed("group = 'cms*', cpus = 8", "group = 'cms*'"));
  EXPECT_FALSE(is_shadowed("owner = 'a?'", "owner = 'a*'"));
  EXPECT_FALSE(is_shadowed("owner = 'alice'", "owner = 'Alice'"));
  EXPECT_FALSE(is_shadowed("owner = 'a*'", "owner = ['alice', 'bob']"));
  EXPECT_FALSE(is_shadowed("owner = '*-*'", "owner = '[a-z]'"));
  EXPECT_FALSE(is_shadowed("request = '< 4G'", "request = '<= 4G'"));
  EXPECT_FALSE(is_shadowed("attributes.VO = '*'", "owner = 'a'"));
}

TEST(UnreachableRule, HasAnEmptyInterval) {
  EXPECT_EQ(get_unreachable_reason("request = '> 8G && < 4G'"), "no job has request > 8 GiB && < 4 GiB");
  EXPECT_EQ(get_unreachable_reason("cpus = 0"), "no job has cpus == 0");
  EXPECT_EQ(get_unreachable_reason("gpus = 0"), "");
}

TEST(UnreachableRule, TestsAPropertyThatPlainCgroupsLack) {
  constexpr std::string_view settings = "jobs = { source = 'cgroups', root = '/jobs' }";
  EXPECT_TRUE(get_unreachable_reason("owner = 'alice'", settings).contains("only an id and a request"));
  EXPECT_EQ(get_unreachable_reason("id = 'job*', request = '< 1G'", settings), "");
}

std::string draw_glob() {
  std::string glob;
  for (auto remaining = draw_integer(1, 3); remaining > 0; --remaining)
    glob += draw_one_of({"a", "b", "*", "*", "?", "[ab]", "[!a]", "\\*"});
  return glob;
}

RC_GTEST_PROP(UnreachableRule, IsSelectedByNoJob, ()) {
  Policy policy;
  for (int index = 0; index < 8; ++index)
    policy.rules.push_back({.name = std::to_string(index), .match = {.owner = {draw_glob()}}});
  for (const UnreachableRule& rule : find_unreachable_rules(policy))
    for (const char* owner : {"", "a", "b", "*", "c", "aa", "ab", "ba", "bb", "a*", "aab", "aba", "bab", "abba"})
      RC_ASSERT(resolve_job_policy(policy, {.owner = owner}).rule != std::to_string(rule.rule_index));
}

}  // namespace
}  // namespace memwarden
