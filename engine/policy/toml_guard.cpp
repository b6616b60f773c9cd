#include "policy/toml_guard.hpp"

#include <algorithm>
#include <cstdint>

namespace memwarden {
namespace {

constexpr std::size_t max_key_parts = 16;

struct GuardError {
  std::size_t offset;
  std::string message;
};

// Returns the offset after the string that starts at `start`.
std::expected<std::size_t, GuardError> skip_toml_string(std::string_view text, std::size_t start) {
  const char quote = text[start];
  const bool is_multiline = text.substr(start).starts_with(std::string(3, quote));
  const std::string delimiter(is_multiline ? 3 : 1, quote);
  for (std::size_t offset = start + delimiter.size(); offset < text.size(); ++offset) {
    if (text[offset] == '\n' && !is_multiline) break;
    // Quotes directly before a closing triple quote are part of the string.
    if (text.substr(offset).starts_with(delimiter))
      return is_multiline ? std::min(text.find_first_not_of(quote, offset), text.size()) : offset + 1;
    if (quote != '"' || text[offset] != '\\') continue;
    ++offset;
    // Also rejects a line continuation: a value is one line.
    if (offset < text.size() && !std::string_view{R"("\btnfruU)"}.contains(text[offset]))
      return std::unexpected{
          GuardError{.offset = offset - 1,
                     .message = R"(invalid escape sequence; write the value on one line, and a backslash as \\)"}};
  }
  return std::unexpected{GuardError{
      .offset = start, .message = "the opening or closing quote of this string is missing; curly quotes are not TOML"}};
}

bool is_ascii_text_byte(char byte) { return byte != '\0' && static_cast<std::uint8_t>(byte) < 0x80; }

std::expected<void, GuardError> scan_toml(std::string_view text) {
  std::size_t key_part_count = 1;
  for (std::size_t offset = 0; offset < text.size();) {
    const char byte = text[offset];
    // The message of toml++ for these characters does not name the usual causes.
    if (!is_ascii_text_byte(byte)) {
      const std::string_view bytes{text.begin() + offset,
                                   std::ranges::find_if(text.substr(offset), is_ascii_text_byte)};
      return std::unexpected{GuardError{
          .offset = offset,
          .message = std::format("{} is not allowed outside a string or comment; retype curly quotes and no-break "
                                 "spaces, and if the file is UTF-16, save it as UTF-8",
                                 text::quote_for_error(bytes))}};
    }
    // toml++ recurses once for each part of a dotted key, without a limit.
    if (byte == '.' && ++key_part_count > max_key_parts)
      return std::unexpected{GuardError{
          .offset = offset, .message = std::format("a dotted key is too deep: the limit is {} parts", max_key_parts)}};
    if (byte == '=' || byte == ',' || byte == '\n') key_part_count = 1;

    if (byte == '"' || byte == '\'') {
      const auto end = skip_toml_string(text, offset);
      if (!end) return std::unexpected{end.error()};
      offset = *end;
    } else {
      offset = byte == '#' ? text.find('\n', offset) : offset + 1;
    }
  }
  return {};
}

}  // namespace

text::ParseResult<void> check_toml_safety(const SourceFile& file) {
  const std::string_view content = remove_byte_order_mark(file.content);
  return scan_toml(content).transform_error([&](const GuardError& error) {
    const std::string_view prefix = content.substr(0, error.offset);
    const std::string_view line_prefix = prefix.substr(prefix.rfind('\n') + 1);
    const auto is_lead_byte = [](char byte) { return (static_cast<std::uint8_t>(byte) & 0xc0U) != 0x80U; };
    return format_diagnostic({.file_name = file.name,
                              .line = static_cast<std::size_t>(std::ranges::count(prefix, '\n')) + 1,
                              .column = static_cast<std::size_t>(std::ranges::count_if(line_prefix, is_lead_byte)) + 1},
                             error.message);
  });
}

}  // namespace memwarden
