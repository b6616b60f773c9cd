#include "base/units/quantity.hpp"

#include <algorithm>
#include <charconv>
#include <memory>
#include <system_error>

namespace memwarden::text {

ParseResult<Quantity> parse_quantity_prefix(std::string_view text, std::string_view examples) {
  constexpr std::string_view numeric_characters = "0123456789.";
  text = trim(text);
  if (text.starts_with('-') || text.starts_with("\u2212")) return make_error("is negative; the minimum is 0");
  if (text.contains(','))
    return make_error("has a comma; write decimals with a point, as in 1.5, and thousands as 1500");

  const std::string_view digits = text.substr(0, text.find_first_not_of(numeric_characters));
  const char* const end = std::to_address(digits.end());
  Quantity quantity;
  const auto result = std::from_chars(std::to_address(digits.begin()), end, quantity.number, std::chars_format::fixed);
  if (result.ec == std::errc::result_out_of_range) return make_error("has too many digits");
  if (result.ec != std::errc{} || result.ptr != end)
    return make_error("is not a number with a unit, such as {}", examples);

  const std::size_t point = digits.find('.');
  quantity.has_ambiguous_point = quantity.number >= 1 && point <= 3 && digits.size() == point + 4;
  text.remove_prefix(digits.size());
  const std::size_t unit_length = std::min(text.find_first_of(numeric_characters), text.size());
  quantity.unit = to_lowercase(trim(text.substr(0, unit_length)));
  quantity.remainder = text.substr(unit_length);
  return quantity;
}

}  // namespace memwarden::text
