#include "policy/rule_analysis.hpp"

#include <strings.h>

#include <algorithm>
#include <format>
#include <optional>
#include <span>

#include "base/text.hpp"
#include "policy/match_schema.hpp"
#include "policy/rule_matching.hpp"

namespace memwarden {
namespace {

bool contains_any_of(std::string_view text, std::string_view characters) {
  return text.find_first_of(characters) != std::string_view::npos;
}

// In the subsumes_ functions, true means that `outer` matches everything that `inner` matches.
bool subsumes_glob(const std::string& outer, const std::string& inner, bool ignores_case) {
  if (outer == inner || outer == "*") return true;
  // Treating `inner` as a value is sound if it is a literal, or if only a * of `outer` can consume its wildcards.
  return matches_glob(outer, inner, ignores_case) && !contains_any_of(inner, "[\\") &&
         (!contains_any_of(inner, "*?") || !contains_any_of(outer, "?[\\"));
}

bool subsumes_globs(const GlobList& outer, const GlobList& inner, bool ignores_case) {
  if (outer.empty()) return true;
  if (inner.empty()) return std::ranges::contains(outer, "*");
  return std::ranges::all_of(inner, [&](const std::string& inner_glob) {
    return std::ranges::any_of(outer,
                               [&](const std::string& glob) { return subsumes_glob(glob, inner_glob, ignores_case); });
  });
}

bool subsumes_comparisons(const ComparisonList& outer, const ComparisonList& inner, std::int64_t min_value) {
  // Without comparisons, `inner` also matches jobs whose value is unknown.
  if (outer.empty() || inner.empty()) return outer.empty();
  const ValueInterval outer_interval = compute_matching_interval(outer, min_value);
  const ValueInterval inner_interval = compute_matching_interval(inner, min_value);
  return outer_interval.min <= inner_interval.min && inner_interval.max <= outer_interval.max;
}

bool subsumes_attribute(const AttributeMatch& outer, const std::vector<AttributeMatch>& inner) {
  return std::ranges::any_of(inner, [&](const AttributeMatch& attribute) {
    return strcasecmp(attribute.name.c_str(), outer.name.c_str()) == 0 &&
           subsumes_globs(outer.globs, attribute.globs, /*ignores_case=*/true);
  });
}

bool subsumes_match(const Match& outer, const Match& inner) {
  using std::ranges::all_of;
  return all_of(
             schema::get_glob_keys(),
             [&](const auto& key) { return subsumes_globs(outer.*key.globs, inner.*key.globs, key.ignores_case); }) &&
         all_of(schema::get_comparison_keys(),
                [&](const auto& key) {
                  return subsumes_comparisons(outer.*key.comparisons, inner.*key.comparisons, key.min_value);
                }) &&
         all_of(outer.attributes,
                [&](const auto& attribute) { return subsumes_attribute(attribute, inner.attributes); });
}

// A plain cgroup has only an id and a request.
bool can_match_plain_cgroup(Match match) {
  match.id.clear();
  match.request.clear();
  return matches_job(match, JobIdentity{});
}

std::optional<std::string> find_unreachable_reason(const Match& match, std::span<const Rule> earlier_rules,
                                                   Source source) {
  for (const auto& key : schema::get_comparison_keys())
    if (const auto [min, max] = compute_matching_interval(match.*key.comparisons, key.min_value); min > max)
      return std::format("no job has {} {}", key.name, schema::format_comparisons(key, match.*key.comparisons));
  if (source == Source::cgroups && !can_match_plain_cgroup(match))
    return R"(with source = "cgroups", a job has only an id and a request)";
  for (const Rule& rule : earlier_rules)
    if (subsumes_match(rule.match, match))
      return std::format("the earlier rule {} matches all of its jobs", text::quote_for_error(rule.name));
  return std::nullopt;
}

}  // namespace

std::vector<UnreachableRule> find_unreachable_rules(const Policy& policy) {
  std::vector<UnreachableRule> unreachable_rules;
  for (std::size_t index = 0; index < policy.rules.size(); ++index)
    if (auto reason = find_unreachable_reason(policy.rules[index].match, std::span{policy.rules}.first(index),
                                              policy.jobs.source))
      unreachable_rules.push_back({.rule_index = index, .reason = std::move(*reason)});
  return unreachable_rules;
}

}  // namespace memwarden
