// Access to toml++, with errors that carry a source location. Include toml++ only through this header.
#pragma once

// The limit on nested arrays and inline tables.
#define TOML_MAX_NESTED_VALUES 16
#include <toml++/impl/preprocessor.h>
// toml++ 3.3 asserts that table headers and values are well-formed just before it reports that they are not.
#undef TOML_ASSERT_ASSUME
#define TOML_ASSERT_ASSUME(condition) static_assert(true)
#include <toml++/toml.h>

#include <algorithm>
#include <format>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "policy/schema.hpp"
#include "policy/source.hpp"

namespace memwarden::toml_reader {

// what() is a formatted diagnostic.
class PolicyError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

SourceLocation get_location(const toml::source_region& region);

// `item` is a toml::key or a toml::node.
template <typename... Arguments>
[[noreturn]] void throw_error(const auto& item, std::format_string<Arguments...> message, Arguments&&... arguments) {
  throw PolicyError{
      format_diagnostic(get_location(item.source()), std::format(message, std::forward<Arguments>(arguments)...))};
}

template <typename Value>
Value get_value_or_throw(text::ParseResult<Value> result, const toml::node& node, std::string_view key_name) {
  if (!result) throw_error(node, "{}: {}", key_name, result.error());
  return std::move(result).value();
}

[[noreturn]] void throw_unknown_key(const toml::key& key, std::string_view table_name,
                                    std::span<const std::string_view> valid_names);

toml::table parse_document(const SourceFile& file);

struct Entry {
  const toml::key* key;
  const toml::node* value;
};

// toml++ sorts by name, but the first error in the file is the one to report.
std::vector<Entry> get_entries_in_file_order(const toml::table& table);

// "a string", "a list", and so on.
std::string_view get_type_name(const toml::node& node);

// Returns a scalar of `type` as text. `example` is a valid value for the error message, or empty.
std::string read_scalar(const toml::node& node, std::string_view key_name, schema::ValueType type,
                        std::string_view example);

}  // namespace memwarden::toml_reader
