// The files of a policy, and the locations of its values in them.
#pragma once

#include <cstddef>
#include <format>
#include <map>
#include <string>
#include <string_view>

#include "memwarden/units.hpp"

namespace memwarden {

// For the main file and its drop-ins together.
inline constexpr std::size_t max_policy_bytes = std::size_t{1} << 20U;

struct SourceFile {
  std::string name, content;
};

inline std::string_view remove_byte_order_mark(std::string_view content) {
  constexpr std::string_view byte_order_mark = "\ufeff";
  return content.substr(content.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

struct SourceLocation {
  std::string file_name;
  std::size_t line = 1, column = 1;
};

// The location of each value that a file sets, and of each rule.
using SourceMap = std::map<std::string, SourceLocation>;

// The key in a SourceMap: "node.reserve", or "rule.0.soft" if `table_path` is make_rule_path(0).
inline std::string make_key_path(std::string_view table_path, std::string_view key) {
  return std::format("{}.{}", table_path, key);
}
inline std::string make_rule_path(std::size_t rule_index) { return std::format("rule.{}", rule_index); }

// "file:line"
inline std::string format_file_and_line(const SourceLocation& location) {
  return std::format("{}:{}", escape_text(location.file_name), location.line);
}

// "file:line:column: message", on one line.
inline std::string format_diagnostic(const SourceLocation& location, std::string_view message) {
  return escape_text(std::format("{}:{}: {}", format_file_and_line(location), location.column, message));
}

}  // namespace memwarden
