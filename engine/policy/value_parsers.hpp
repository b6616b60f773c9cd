// The valid values of each policy key, beyond the syntax of its unit. parse_limit_amount is in memwarden/policy.hpp.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"
#include "memwarden/units.hpp"

namespace memwarden {

text::ParseResult<Amount> parse_soft_limit(std::string_view text);
text::ParseResult<Amount> parse_swap_allowance(std::string_view text);
text::ParseResult<std::optional<int>> parse_signal_or_none(std::string_view text);
text::ParseResult<std::string> parse_rule_name(std::string_view text);

text::ParseResult<std::optional<Amount>> parse_reserve(std::string_view text);
text::ParseResult<Percent> parse_pressure_threshold(std::string_view text);
text::ParseResult<Duration> parse_positive_duration(std::string_view text);
text::ParseResult<Bytes> parse_record_size(std::string_view text);

text::ParseResult<std::filesystem::path> parse_directory_path(std::string_view text);
text::ParseResult<std::filesystem::path> parse_file_path(std::string_view text);
text::ParseResult<std::filesystem::path> parse_file_path_or_none(std::string_view text);

}  // namespace memwarden
