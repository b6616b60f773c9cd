// String utilities for parsers and their error messages.
#pragma once

#include <expected>
#include <format>
#include <string>
#include <string_view>
#include <utility>

namespace memwarden::text {

// A value or an error message.
template <typename Value>
using ParseResult = std::expected<Value, std::string>;

template <typename... Arguments>
std::unexpected<std::string> make_error(std::format_string<Arguments...> message, Arguments&&... arguments) {
  return std::unexpected{std::format(message, std::forward<Arguments>(arguments)...)};
}

// Removes leading and trailing spaces, tabs and no-break spaces.
std::string_view trim(std::string_view text);
// Converts ASCII letters only.
std::string to_lowercase(std::string_view text);
// True if `text` is the lower-case `keyword`, ignoring case and surrounding spaces.
bool is_keyword(std::string_view text, std::string_view keyword);

// Quotes, escapes and truncates user input for an error message.
std::string quote_for_error(std::string_view text);

}  // namespace memwarden::text
