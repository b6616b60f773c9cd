#include "policy/toml_reader.hpp"

#include <ranges>

#include "base/suggestion.hpp"
#include "policy/toml_guard.hpp"

namespace memwarden::toml_reader {
namespace {

constexpr std::size_t max_value_bytes = 1024;

// Includes the line separators and bidirectional controls. UTF-8 sorts in code point order.
bool has_control_character(std::string_view text) {
  for (; !text.empty(); text.remove_prefix(1))
    if (text < " " || text.starts_with('\x7f') || (text >= "\u0080" && text < "\u00a0") ||
        (text >= "\u2028" && text < "\u202f") || (text.substr(0, 3) > "\u2065" && text < "\u206a"))
      return true;
  return false;
}

// toml++ reports a string without quotes, the most frequent syntax error, as a malformed number, date or boolean.
std::string format_syntax_error(const toml::parse_error& error, std::string_view content) {
  SourceLocation location = get_location(error.source());
  auto lines = remove_byte_order_mark(content) | std::views::split('\n') | std::views::drop(location.line - 1);
  const std::string_view line = lines.empty() ? "" : std::string_view{lines.front()};
  const std::size_t equals_index = line.substr(0, location.column).rfind('=', line.find_first_of("#<>"));
  const std::string_view remainder = equals_index == std::string_view::npos ? "" : line.substr(equals_index + 1);
  const std::string_view value = text::trim(remainder.substr(0, remainder.find_first_of("#\r,}")));
  if (value.find_first_not_of("0123456789.") != std::string_view::npos && value != "true" && value != "false" &&
      value.find_first_of("\"'{[") == std::string_view::npos) {
    location.column = line.find(value, equals_index + 1) + 1;
    return format_diagnostic(location, "this value needs quotes: write " + text::quote_for_error(value));
  }
  const bool is_bare_word = error.description().ends_with("could not determine value type");
  return format_diagnostic(location,
                           std::format("{}{}", error.description(), is_bare_word ? "; a string needs quotes" : ""));
}

}  // namespace

SourceLocation get_location(const toml::source_region& region) {
  return {.file_name = region.path ? *region.path : "", .line = region.begin.line, .column = region.begin.column};
}

void throw_unknown_key(const toml::key& key, std::string_view table_name,
                       std::span<const std::string_view> valid_names) {
  const auto parent = schema::find_parent_table(key.str());
  throw_error(key, "unknown key {} in {}; {}{}", text::quote_for_error(key.str()), table_name,
              parent ? std::format("it belongs in {}; here, ", *parent) : "",
              text::format_suggestion(key.str(), valid_names));
}

toml::table parse_document(const SourceFile& file) {
  if (const auto result = check_toml_safety(file); !result) throw PolicyError{result.error()};
  try {
    return toml::parse(file.content, file.name);
  } catch (const toml::parse_error& error) {
    throw PolicyError{format_syntax_error(error, file.content)};
  }
}

std::vector<Entry> get_entries_in_file_order(const toml::table& table) {
  std::vector<Entry> entries;
  for (const auto& [key, value] : table) entries.push_back({.key = &key, .value = &value});
  std::ranges::sort(entries, [](Entry a, Entry b) { return a.key->source().begin < b.key->source().begin; });
  return entries;
}

std::string_view get_type_name(const toml::node& node) {
  if (node.is_string()) return "a string";
  if (node.is_number()) return "a number";
  if (node.is_boolean()) return "a boolean";
  if (node.is_array()) return "a list";
  return node.is_table() ? "a table" : "a date or time";
}

std::string read_scalar(const toml::node& node, std::string_view key_name, schema::ValueType type,
                        std::string_view example) {
  using enum schema::ValueType;
  if (node.is_integer() && (type == quantity || type == attribute)) return std::format("{}", node.as_integer()->get());
  if (node.is_floating_point() && type == quantity) return std::format("{}", node.as_floating_point()->get());
  if (node.is_boolean() && (type == boolean || type == attribute)) return std::format("{}", node.as_boolean()->get());
  if (!node.is_string()) {
    if (type == boolean)
      throw_error(node, "{}: wrong type: expected true or false, not {}", key_name, get_type_name(node));
    throw_error(node, "{}: wrong type: expected one string in quotes{}, not {}", key_name,
                example.empty() ? "" : ", such as " + text::quote_for_error(example), get_type_name(node));
  }
  const std::string& value = node.as_string()->get();
  if (value.size() > max_value_bytes)
    throw_error(node, "{}: the value is too long: the limit is {} bytes", key_name, max_value_bytes);
  if (type != quantity && has_control_character(value))
    throw_error(node, "{}: {} has a control character; remove it", key_name, text::quote_for_error(value));
  return value;
}

}  // namespace memwarden::toml_reader
