// The tables and keys of the policy file, shared by the parser and the formatter. match_schema.hpp has those of
// `match`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "memwarden/policy.hpp"

namespace memwarden::schema {

// Every type accepts a TOML string.
enum class ValueType : std::uint8_t {
  string,
  quantity,   // also a number, as in swap = 0
  boolean,    // also true or false
  attribute,  // also an integer, true or false
};

template <typename Settings>
struct Key {
  std::string_view name;
  ValueType type;
  text::ParseResult<void> (*parse)(std::string_view text, Settings& settings);
  std::optional<std::string> (*format)(const Settings& settings);  // nullopt if the key is unset
};

template <typename Settings>
using KeyList = std::span<const Key<Settings>>;

struct Table {
  std::string_view name;
  KeyList<Policy> keys;
};

// The keys of [default], which every [[rule]] also accepts.
KeyList<Rule> get_rule_keys();
const Key<Rule>& get_rule_name_key();
// The tables other than [default] and [[rule]].
std::span<const Table> get_settings_tables();

// Describes the table in which `key_name` is valid, for an error message.
std::optional<std::string> find_parent_table(std::string_view key_name);

template <typename Item>
const Item* find_by_name(std::span<const Item> items, std::string_view name) {
  const auto iterator = std::ranges::find(items, name, &Item::name);
  return iterator == items.end() ? nullptr : &*iterator;
}

using NameList = std::vector<std::string_view>;

template <typename Item>
NameList append_names(NameList names, std::span<const Item> items) {
  for (const Item& item : items) names.push_back(item.name);
  return names;
}

}  // namespace memwarden::schema
