#include "base/text.hpp"

#include <array>
#include <cstddef>

#include "memwarden/units.hpp"

namespace memwarden {

std::string escape_text(std::string_view text) {
  const std::string literal = std::format("{:?}", text);
  std::string escaped;
  // Drop the enclosing quotes and undo \" and \\, so that printable text is unchanged.
  for (std::size_t index = 1; index + 1 < literal.size(); ++index) {
    if (literal[index] == '\\' && (literal[index + 1] == '"' || literal[index + 1] == '\\')) ++index;
    escaped += literal[index];
  }
  return escaped;
}

namespace text {

std::string_view trim(std::string_view text) {
  constexpr std::array<std::string_view, 4> spaces{" ", "\t", "\u00a0", "\u202f"};
  for (std::size_t previous_size = 0; std::exchange(previous_size, text.size()) != text.size();) {
    for (const auto space : spaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string to_lowercase(std::string_view text) {
  std::string lowercase{text};
  for (char& character : lowercase)
    if (character >= 'A' && character <= 'Z') character = static_cast<char>(character - 'A' + 'a');
  return lowercase;
}

bool is_keyword(std::string_view text, std::string_view keyword) { return to_lowercase(trim(text)) == keyword; }

std::string quote_for_error(std::string_view text) {
  constexpr std::size_t max_length = 60;
  return std::format("\"{}{}\"", escape_text(text.substr(0, max_length)), text.size() > max_length ? "..." : "");
}

}  // namespace text
}  // namespace memwarden
