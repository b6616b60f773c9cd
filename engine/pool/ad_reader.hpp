// Reads ClassAd attributes from condor_q, condor_history and condor_status.
//
// The format is -af:tV: evaluated values, tab-separated, one ad on each line, with strings quoted. -json would leave
// expressions such as RequestMemory unevaluated.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace memwarden::pool {

// A value as HTCondor prints it. Each parser returns std::nullopt for a value of another type, or for undefined.
class AdValue {
 public:
  AdValue() = default;
  explicit AdValue(std::string_view text) : text_(text) {}

  [[nodiscard]] std::optional<std::string> parse_string() const;
  // An integer, or a real without its fraction. Also std::nullopt if it is negative or above `maximum`.
  [[nodiscard]] std::optional<std::int64_t> parse_number(std::int64_t maximum = default_maximum) const;
  [[nodiscard]] std::optional<bool> parse_bool() const;
  // A string without its quotes, or any other defined value as printed.
  [[nodiscard]] std::optional<std::string> to_text() const;

 private:
  // As seconds since 1970, the year 2242.
  static constexpr std::int64_t default_maximum = std::int64_t{1} << 33;

  std::string_view text_;
};

// One value for each attribute, in the order requested. Valid only during the visit.
using AdRow = std::span<const AdValue>;

// Replaces the contents of `values` with the tab-separated values of `line`.
void split_ad_row(std::string_view line, std::vector<AdValue>& values);

// Runs `command` with a projection of `attribute_names`. `visit_row` returns false for an invalid row. Such rows, and
// those with the wrong number of values, are counted in one warning on stderr.
void read_ads(std::vector<std::string> command, std::span<const std::string> attribute_names,
              const std::function<bool(AdRow)>& visit_row);

// `text` as a ClassAd string literal. Throws std::runtime_error if it has a character that the tools' parser cannot
// take unambiguously; `description` names the value in that error.
std::string quote_ad_string(std::string_view text, std::string_view description);

}  // namespace memwarden::pool
