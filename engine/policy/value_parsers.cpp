#include "policy/value_parsers.hpp"

#include <cstddef>

#include "memwarden/policy.hpp"

namespace memwarden {
namespace {

namespace fs = std::filesystem;
using text::is_keyword;
using text::make_error;
using text::ParseResult;
using text::quote_for_error;

// Hold reasons include the rule's name.
constexpr std::size_t max_rule_name_bytes = 100;

bool has_digit(std::string_view text) { return text.find_first_of("0123456789") != std::string_view::npos; }

bool is_zero(const Amount& amount) { return split_amount(amount) == PercentWithMargin{}; }

ParseResult<Amount> parse_nonzero_limit(std::string_view text) {
  auto amount = parse_amount(text);
  if (amount && is_zero(*amount))
    return make_error(R"(a limit of 0 would hold every job; for no limit, use hard = "none" or enforce = "never")");
  return amount;
}

ParseResult<fs::path> parse_absolute_path(std::string_view text) {
  if (!text.starts_with('/')) return make_error("{} is not an absolute path; begin it with /", quote_for_error(text));
  return fs::path{text}.lexically_normal();
}

}  // namespace

ParseResult<Amount> parse_soft_limit(std::string_view text) {
  if (is_keyword(text, "none"))
    return make_error(R"(the soft limit cannot be "none"; to only observe, use enforce = "never")");
  return parse_nonzero_limit(text);
}

ParseResult<Amount> parse_limit_amount(std::string_view text) {
  if (is_keyword(text, "none")) return Bytes::unlimited();
  if (!has_digit(text))
    return make_error(R"({} is not a limit; use "none", a size or a percentage)", quote_for_error(text));
  return parse_nonzero_limit(text);
}

ParseResult<Amount> parse_swap_allowance(std::string_view text) {
  if (!has_digit(text))
    return make_error("{} is not a swap limit; use a size, a percentage, or 0 for no swap", quote_for_error(text));
  // Zero has one representation, so that equivalent policies compare equal.
  return parse_amount(text).transform(
      [](const Amount& amount) { return is_zero(amount) ? Amount{Percent{}} : amount; });
}

ParseResult<std::optional<int>> parse_signal_or_none(std::string_view text) {
  if (is_keyword(text, "none")) return std::nullopt;
  return parse_signal(text);
}

ParseResult<std::string> parse_rule_name(std::string_view text) {
  if (text::trim(text).empty()) return make_error("the value is empty; hold reasons identify the rule by its name");
  if (text.size() > max_rule_name_bytes)
    return make_error("{} is longer than {} bytes", quote_for_error(text), max_rule_name_bytes);
  return std::string{text};
}

ParseResult<std::optional<Amount>> parse_reserve(std::string_view text) {
  if (is_keyword(text, "auto")) return std::nullopt;
  if (!has_digit(text))
    return make_error(R"({} is not a reserve; use "auto", a size or a percentage)", quote_for_error(text));
  const auto amount = parse_amount(text);
  if (amount && split_amount(*amount).percent >= Percent{100})
    return make_error("{} leaves no memory for jobs; the percentage must be under 100%", quote_for_error(text));
  return amount;
}

ParseResult<Percent> parse_pressure_threshold(std::string_view text) {
  const auto amount = parse_amount(text);
  if (!amount && text.contains('%')) return std::unexpected{amount.error()};
  const auto* percent = amount ? std::get_if<Percent>(&*amount) : nullptr;
  if (percent != nullptr && percent->value > 0 && percent->value <= 100) return *percent;
  return make_error(R"({} is not a percentage above 0 and up to 100, such as "25%")", quote_for_error(text));
}

ParseResult<Duration> parse_positive_duration(std::string_view text) {
  auto duration = parse_duration(text);
  if (duration == Duration{}) return make_error("{} is zero; the duration must be above 0", quote_for_error(text));
  return duration;
}

ParseResult<Bytes> parse_record_size(std::string_view text) {
  auto size = parse_size(text);
  if (size && *size < 1_MiB)
    return make_error("{} is too small for a record; the minimum is 1 MiB", quote_for_error(text));
  return size;
}

ParseResult<fs::path> parse_directory_path(std::string_view text) {
  return parse_absolute_path(text).transform(
      [](const fs::path& path) { return path.has_filename() ? path : path.parent_path(); });
}

ParseResult<fs::path> parse_file_path(std::string_view text) {
  auto path = parse_absolute_path(text);
  if (path && !path->has_filename()) return make_error("{} is a directory; add the file name", quote_for_error(text));
  return path;
}

ParseResult<fs::path> parse_file_path_or_none(std::string_view text) {
  if (is_keyword(text, "none")) return fs::path{};
  return parse_file_path(text).transform_error(
      [](const std::string& message) { return message + R"(, or use "none")"; });
}

}  // namespace memwarden
