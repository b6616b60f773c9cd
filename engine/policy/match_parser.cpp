#include "policy/match_parser.hpp"

#include <set>

#include "policy/match_schema.hpp"

namespace memwarden::toml_reader {
namespace {

const toml::table& get_inline_table(const toml::node& node, std::string_view key_name, std::string_view example) {
  if (const auto* table = node.as_table()) return *table;
  throw_error(node, "{}: wrong type: expected a table, as in {}, not {}", key_name, example, get_type_name(node));
}

// Reads one glob or a list of globs.
GlobList read_globs(const toml::node& node, std::string_view key_name, schema::ValueType type,
                    text::ParseResult<void> (*validate)(std::string_view)) {
  const auto read_glob = [&](const toml::node& element) {
    std::string glob = read_scalar(element, key_name, type, "");
    if (escape_text(glob) != glob)
      throw_error(element, "{}: {} has an invisible character; remove it, or match it with *", key_name,
                  text::quote_for_error(glob));
    get_value_or_throw(validate(glob), element, key_name);
    return glob;
  };
  const auto* array = node.as_array();
  if (array == nullptr) return {read_glob(node)};
  if (array->empty()) throw_error(node, "{}: an empty list matches no job; add a value, or remove the rule", key_name);
  GlobList globs;
  for (const toml::node& element : *array) globs.push_back(read_glob(element));
  return globs;
}

ComparisonList read_comparisons(const toml::node& node, const schema::ComparisonKey& key) {
  if (node.is_array())
    throw_error(node, R"({}: expected one comparison, such as "{}", not a list; for a range, join two with &&)",
                key.name, key.example);
  const std::string text = read_scalar(node, key.name, schema::ValueType::quantity, key.example);
  return get_value_or_throw(schema::parse_comparisons(key, text), node, key.name);
}

std::vector<AttributeMatch> read_attributes(const toml::node& node) {
  const toml::table& table =
      get_inline_table(node, schema::attributes_key_name, R"(attributes = { ProjectName = "atlas" })");
  std::vector<AttributeMatch> attributes;
  std::set<std::string> lowercase_names;
  for (const auto& [key, value] : get_entries_in_file_order(table)) {
    const std::string name{key->str()};
    if (const auto result = schema::validate_attribute_name(name); !result)
      throw_error(*key, "attributes: {}", result.error());
    if (value->is_table())
      throw_error(*key, "attributes: {} is followed by a dot or a table; write a name without MY., and a glob",
                  text::quote_for_error(name));
    if (!lowercase_names.insert(text::to_lowercase(name)).second)
      throw_error(*key, "attributes: {} is a duplicate; attribute names ignore case", text::quote_for_error(name));
    attributes.push_back(
        {.name = name,
         .globs = read_globs(*value, name, schema::ValueType::attribute, schema::validate_attribute_glob)});
  }
  return attributes;
}

}  // namespace

Match read_match(const toml::node& node) {
  Match match;
  for (const auto& [key, value] : get_entries_in_file_order(get_inline_table(node, "match", match_example))) {
    const std::string_view name = key->str();
    if (const auto* glob_key = schema::find_by_name(schema::get_glob_keys(), name))
      match.*glob_key->globs = read_globs(*value, name, schema::ValueType::string, glob_key->validate);
    else if (const auto* comparison_key = schema::find_by_name(schema::get_comparison_keys(), name))
      match.*comparison_key->comparisons = read_comparisons(*value, *comparison_key);
    else if (name == schema::attributes_key_name)
      match.attributes = read_attributes(*value);
    else
      throw_unknown_key(*key, "match", schema::get_match_key_names());
  }
  return match;
}

}  // namespace memwarden::toml_reader
