#include "policy/formatter.hpp"

#include <cstdint>
#include <format>
#include <iomanip>
#include <sstream>
#include <vector>

#include "policy/match_schema.hpp"
#include "policy/schema.hpp"

namespace memwarden {
namespace {

// The parser rejects control characters, so only quotes and backslashes need escapes.
std::string format_toml_string(std::string_view text) { return (std::ostringstream{} << std::quoted(text)).str(); }

std::string join_with_commas(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) text += (text.empty() ? "" : ", ") + item;
  return text;
}

std::string format_glob_condition(std::string_view name, GlobList globs) {
  for (std::string& glob : globs) glob = format_toml_string(glob);
  return globs.size() == 1 ? std::format("{} = {}", name, globs.front())
                           : std::format("{} = [{}]", name, join_with_commas(globs));
}

std::string format_match(const Match& match) {
  std::vector<std::string> conditions;
  for (const auto& key : schema::get_glob_keys())
    if (const GlobList& globs = match.*key.globs; !globs.empty())
      conditions.push_back(format_glob_condition(key.name, globs));
  for (const auto& key : schema::get_comparison_keys())
    if (const ComparisonList& comparisons = match.*key.comparisons; !comparisons.empty())
      conditions.push_back(std::format("{} = \"{}\"", key.name, schema::format_comparisons(key, comparisons)));
  std::vector<std::string> attributes;
  attributes.reserve(match.attributes.size());
  for (const auto& [name, globs] : match.attributes) attributes.push_back(format_glob_condition(name, globs));
  if (!attributes.empty())
    conditions.push_back(std::format("{} = {{ {} }}", schema::attributes_key_name, join_with_commas(attributes)));
  return std::format("match = {{ {} }}\n", join_with_commas(conditions));
}

// Returns "" if the key is unset. A null `locations` omits the comment.
template <typename Settings>
std::string format_assignment(std::string_view table_path, const schema::Key<Settings>& key, const Settings& settings,
                              const SourceMap* locations) {
  const auto value = key.format(settings);
  if (!value) return "";
  const std::string assignment =
      std::format("{} = {}", key.name, key.type == schema::ValueType::boolean ? *value : format_toml_string(*value));
  if (locations == nullptr) return assignment + '\n';
  const auto location = locations->find(make_key_path(table_path, key.name));
  return std::format("{:<28}  # {}\n", assignment,
                     location == locations->end() ? "built-in" : format_file_and_line(location->second));
}

template <typename Settings>
std::string format_toml_table(std::string_view name, schema::KeyList<Settings> keys, const Settings& settings,
                              const SourceMap* locations) {
  std::string toml = std::format("[{}]\n", name);
  for (const auto& key : keys) toml += format_assignment(name, key, settings, locations);
  return toml;
}

std::string format_rule(const Policy& policy, std::size_t rule_index, const SourceMap* locations) {
  const Rule& rule = policy.rules[rule_index];
  const std::string rule_path = make_rule_path(rule_index);
  std::string toml = "[[rule]]\n" + format_assignment(rule_path, schema::get_rule_name_key(), rule, locations) +
                     format_match(rule.match);
  for (const auto& key : schema::get_rule_keys())
    if (key.format(rule) != key.format(policy.defaults)) toml += format_assignment(rule_path, key, rule, locations);
  return toml;
}

std::string format_document(const Policy& policy, const SourceMap* locations) {
  std::string toml = format_toml_table("default", schema::get_rule_keys(), policy.defaults, locations);
  if (!policy.rules.empty()) toml += "\n# The first match wins. A rule lists only what differs from [default].";
  for (std::size_t index = 0; index < policy.rules.size(); ++index)
    toml += '\n' + format_rule(policy, index, locations);
  for (const auto& [name, keys] : schema::get_settings_tables())
    toml += '\n' + format_toml_table(name, keys, policy, locations);
  return toml;
}

}  // namespace

std::string format_policy(const Policy& policy) { return format_document(policy, nullptr); }

std::string format_annotated_policy(const Policy& policy, const SourceMap& locations) {
  return format_document(policy, &locations);
}

std::string compute_policy_hash(const Policy& policy) {
  // FNV-1a, folded to 48 bits. std::hash may differ between builds.
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const char byte : format_policy(policy)) hash = (hash ^ static_cast<std::uint8_t>(byte)) * 0x100000001b3U;
  return std::format("{:012x}", (hash ^ (hash >> 48U)) & 0xffff'ffff'ffffU);
}

}  // namespace memwarden
