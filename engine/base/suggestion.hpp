// Spelling suggestions for error messages.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace memwarden::text {

// Returns `did you mean "soft"?` if one of `choices` is similar to `input`, and otherwise `use "a", "b" or "c"`.
std::string format_suggestion(std::string_view input, std::span<const std::string_view> choices);

}  // namespace memwarden::text
