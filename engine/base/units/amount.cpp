// Parses, resolves and formats sizes and percentages.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <format>
#include <limits>

#include "base/text.hpp"
#include "base/units/quantity.hpp"
#include "memwarden/units.hpp"

namespace memwarden {
namespace {

using text::make_error;
using text::ParseResult;
using text::quote_for_error;

constexpr Bytes pebibyte = 1024_GiB * 1024;
constexpr Percent max_percent{100'000};

struct SizeUnit {
  std::string_view name;
  Bytes size;
  std::array<std::string_view, 4> spellings;
};

constexpr std::array size_units{
    SizeUnit{.name = "PiB", .size = pebibyte, .spellings = {"p", "pb", "pi", "pib"}},
    SizeUnit{.name = "TiB", .size = 1024_GiB, .spellings = {"t", "tb", "ti", "tib"}},
    SizeUnit{.name = "GiB", .size = 1_GiB, .spellings = {"g", "gb", "gi", "gib"}},
    SizeUnit{.name = "MiB", .size = 1_MiB, .spellings = {"m", "mb", "mi", "mib"}},
    SizeUnit{.name = "KiB", .size = 1_KiB, .spellings = {"k", "kb", "ki", "kib"}},
    SizeUnit{.name = "B", .size = Bytes{1}, .spellings = {"b", "byte", "bytes"}},
};

ParseResult<Amount> convert_to_amount(const text::Quantity& quantity, std::string_view examples) {
  if (!quantity.remainder.empty()) return make_error("is not one number and one unit, such as {}", examples);
  if (quantity.unit.empty()) {
    if (quantity.number == 0) return Bytes{};
    return make_error("has no unit; write one, as in {}", examples);
  }
  if (quantity.unit == "%") {
    if (quantity.number > max_percent.value)
      return make_error("is too large: the maximum is {}", format_exact(max_percent));
    return Percent{quantity.number};
  }
  for (const SizeUnit& unit : size_units) {
    if (!std::ranges::contains(unit.spellings, quantity.unit)) continue;
    // 1.500 GiB is not plausibly 1500 GiB, but 1.500 MB parsed as 1.5 MiB would hold every job.
    if (quantity.has_ambiguous_point && unit.size < 1_GiB)
      return make_error("may mean {} or {:.0f}; write one of those", quantity.number, quantity.number * 1000);
    const double count = std::round(quantity.number * static_cast<double>(unit.size.count));
    if (count >= static_cast<double>(pebibyte.count)) return make_error("is too large: a size must be under 1 PiB");
    return Bytes{static_cast<std::int64_t>(count)};
  }
  return make_error("has the unknown unit {}; sizes are in B, KiB, MiB, GiB or TiB", quote_for_error(quantity.unit));
}

ParseResult<Amount> parse_term(std::string_view text, std::string_view examples) {
  return text::parse_quantity_prefix(text, examples)
      .and_then([&](const text::Quantity& quantity) { return convert_to_amount(quantity, examples); })
      .transform_error(
          [&](const std::string& message) { return std::format("{} {}", quote_for_error(text), message); });
}

std::string format_percent(Percent percent) {
  // std::format's shortest form may have an exponent, which the parser rejects.
  using Limits = std::numeric_limits<double>;
  std::array<char, Limits::max_exponent10 + 2 * Limits::max_digits10> digits{};
  const auto result = std::to_chars(digits.begin(), digits.end(), percent.value, std::chars_format::fixed);
  return std::string{digits.begin(), result.ptr} + '%';
}

std::string format_size(Bytes size) {
  if (size == Bytes{}) return "0";
  if (!size.is_limited()) return "none";
  const auto is_divisor = [&](const SizeUnit& unit) { return size.count % unit.size.count == 0; };
  const SizeUnit& unit = *std::ranges::find_if(size_units, is_divisor);
  return std::format("{} {}", size.count / unit.size.count, unit.name);
}

// Each value has one representation, so that equivalent amounts compare equal.
Amount make_canonical_amount(Percent percent, Bytes margin) {
  if (margin == Bytes{}) return percent;
  if (percent == Percent{}) return margin;
  return PercentWithMargin{.percent = percent, .margin = margin};
}

ParseResult<Amount> parse_sum(std::string_view text, std::size_t plus_index) {
  constexpr std::string_view example = R"("100% + 512 MiB")";
  std::string_view percent_text = text::trim(text.substr(0, plus_index));
  std::string_view margin_text = text::trim(text.substr(plus_index + 1));
  if (margin_text.ends_with('%')) std::swap(percent_text, margin_text);
  if (!percent_text.ends_with('%') || margin_text.empty() || text.rfind('+') != plus_index || margin_text.contains('%'))
    return make_error("{} is not one percentage plus one size, such as {}", quote_for_error(text), example);
  const auto percent = parse_term(percent_text, example);
  if (!percent) return percent;
  return parse_size(margin_text).transform([&](Bytes margin) {
    return make_canonical_amount(split_amount(*percent).percent, margin);
  });
}

}  // namespace

PercentWithMargin split_amount(const Amount& amount) {
  if (const auto* size = std::get_if<Bytes>(&amount)) return {.margin = *size};
  if (const auto* percent = std::get_if<Percent>(&amount)) return {.percent = *percent};
  return std::get<PercentWithMargin>(amount);
}

Bytes resolve_amount(const Amount& amount, Bytes base) {
  const auto [percent, margin] = split_amount(amount);
  if (percent == Percent{}) return margin;
  if (!base.is_limited()) return Bytes::unlimited();
  const double count = std::round(static_cast<double>(base.count) * (percent.value / 100));
  const Bytes size =
      Bytes{static_cast<std::int64_t>(std::min(count, static_cast<double>(Bytes::unlimited().count)))} + margin;
  return size.is_limited() ? size : Bytes::unlimited();
}

ParseResult<Bytes> parse_size(std::string_view text) {
  constexpr std::string_view examples = R"("512 MiB" or "4 GiB")";
  return parse_term(text, examples).and_then([&](const Amount& amount) -> ParseResult<Bytes> {
    if (const auto* size = std::get_if<Bytes>(&amount)) return *size;
    return make_error("{} is a percentage; write a size, such as {}", quote_for_error(text), examples);
  });
}

ParseResult<Amount> parse_amount(std::string_view text) {
  if (const std::size_t plus_index = text.find('+'); plus_index != std::string_view::npos)
    return parse_sum(text, plus_index);
  if (const std::size_t index = text.find('%'); index != std::string_view::npos && text.substr(index).contains('-'))
    return make_error(R"({} has a negative margin; a margin is added, as in "90% + 512 MiB")", quote_for_error(text));
  return parse_term(text, R"("4 GiB" or "110%")");
}

std::string format_mib(Bytes size) { return size.is_limited() ? std::format("{} MiB", size.to_mib()) : "unlimited"; }

std::string format_exact(const Amount& amount) {
  if (const auto* size = std::get_if<Bytes>(&amount)) return format_size(*size);
  const auto [percent, margin] = split_amount(amount);
  return format_percent(percent) + (margin == Bytes{} ? "" : " + " + format_size(margin));
}

}  // namespace memwarden
