// The number and unit at the start of a size, percentage or duration.
#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"

namespace memwarden::text {

struct Quantity {
  double number = 0;                 // never negative
  bool has_ambiguous_point = false;  // 1.500 is 1500 in many locales
  std::string unit;                  // in lower case; may be empty
  std::string_view remainder;        // starts at the next digit
};

// The error message has no subject ("has too many digits"); the caller prepends the quoted input.
ParseResult<Quantity> parse_quantity_prefix(std::string_view text, std::string_view examples);

}  // namespace memwarden::text
