#include "policy/rule_matching.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "policy/match_schema.hpp"

namespace memwarden {
namespace {

bool matches_any_glob(const GlobList& globs, const std::string& value, bool ignores_case) {
  return std::ranges::any_of(globs, [&](const std::string& glob) { return matches_glob(glob, value, ignores_case); });
}

bool satisfies_globs(const JobIdentity& job, const Match& match, const schema::GlobKey& key) {
  const GlobList& globs = match.*key.globs;
  if (globs.empty() || matches_any_glob(globs, job.*key.value, key.ignores_case)) return true;
  return key.alternative_value != nullptr && !(job.*key.alternative_value).empty() &&
         matches_any_glob(globs, job.*key.alternative_value, key.ignores_case);
}

bool satisfies_comparisons(const JobIdentity& job, const Match& match, const schema::ComparisonKey& key) {
  const ComparisonList& comparisons = match.*key.comparisons;
  if (comparisons.empty()) return true;
  const auto value = key.get_value(job);
  const ValueInterval interval = compute_matching_interval(comparisons, key.min_value);
  return value && interval.min <= *value && *value <= interval.max;
}

// Ignores case, as the ClassAd == operator does.
bool satisfies_attribute(const JobIdentity& job, const AttributeMatch& attribute) {
  const auto entry = job.attributes.find(text::to_lowercase(attribute.name));
  return entry != job.attributes.end() && matches_any_glob(attribute.globs, entry->second, /*ignores_case=*/true);
}

const Rule& select_rule(const Policy& policy, const JobIdentity& job) {
  const auto rule =
      std::ranges::find_if(policy.rules, [&](const Match& match) { return matches_job(match, job); }, &Rule::match);
  return rule == policy.rules.end() ? policy.defaults : *rule;
}

}  // namespace

bool matches_glob(const std::string& glob, const std::string& value, bool ignores_case) {
  return fnmatch(glob.c_str(), value.c_str(), ignores_case ? FNM_CASEFOLD : 0) == 0;
}

bool matches_job(const Match& match, const JobIdentity& job) {
  using std::ranges::all_of;
  return all_of(schema::get_glob_keys(), [&](const auto& key) { return satisfies_globs(job, match, key); }) &&
         all_of(schema::get_comparison_keys(),
                [&](const auto& key) { return satisfies_comparisons(job, match, key); }) &&
         all_of(match.attributes, [&](const auto& attribute) { return satisfies_attribute(job, attribute); });
}

ValueInterval compute_matching_interval(const ComparisonList& comparisons, std::int64_t min_value) {
  using enum ComparisonOperator;
  ValueInterval interval{.min = min_value};
  for (const auto& [comparison_operator, operand] : comparisons) {
    if (comparison_operator != less && comparison_operator != less_equal)
      interval.min = std::max(interval.min, comparison_operator == greater ? operand + 1 : operand);
    if (comparison_operator != greater && comparison_operator != greater_equal)
      interval.max = std::min(interval.max, comparison_operator == less ? operand - 1 : operand);
  }
  return interval;
}

JobPolicy resolve_job_policy(const Policy& policy, const JobIdentity& job, const PolicyOverride& policy_override) {
  const Rule& rule = select_rule(policy, job);
  const Amount soft_amount = policy_override.soft.value_or(rule.soft);
  const Amount hard_amount = policy_override.hard.value_or(rule.hard);
  const bool has_request = has_memory_request(job);
  const Bytes soft = resolve_amount(soft_amount, has_request ? job.request : Bytes::unlimited());
  const Bytes request = has_request ? job.request : soft;
  const Bytes hard = resolve_amount(hard_amount, request);
  const bool lowers_soft = hard < soft && request.is_limited() && policy_override.hard && !policy_override.soft;
  return {
      .rule = rule.name,
      .metric = rule.metric,
      .request = request,
      .soft = lowers_soft ? hard : soft,
      .hard = lowers_soft ? hard : std::max(soft, hard),
      .swap = resolve_amount(rule.swap, request.is_limited() ? request : Bytes{}),
      .grace = policy_override.grace.value_or(rule.grace),
      .enforce = request.is_limited() ? rule.enforce : Enforce::never,
      .during_grace = rule.during_grace,
      .warn_signal = job.warn_signal ? job.warn_signal : rule.warn_signal,
      .pressure = policy.node.pressure,
      .pressure_for = policy.node.pressure_for,
      .soft_is_fixed = std::holds_alternative<Bytes>(lowers_soft ? hard_amount : soft_amount),
      .hard_is_fixed = std::holds_alternative<Bytes>(hard_amount),
      .victim = rule.victim,
      .guaranteed = rule.guaranteed || job.wants_guaranteed || text::is_keyword(job.universe, "parallel"),
  };
}

std::vector<std::string> get_matched_attribute_names(const Policy& policy) {
  std::vector<std::string> names;
  std::set<std::string> lowercase_names;
  for (const Rule& rule : policy.rules)
    for (const AttributeMatch& attribute : rule.match.attributes)
      if (lowercase_names.insert(text::to_lowercase(attribute.name)).second) names.push_back(attribute.name);
  return names;
}

}  // namespace memwarden
