// The keys of a rule's `match`: their syntax, and the job property that each one tests.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/text.hpp"
#include "memwarden/policy.hpp"
#include "policy/schema.hpp"

namespace memwarden::schema {

struct GlobKey {
  std::string_view name;
  GlobList Match::* globs;
  std::string JobIdentity::* value;
  std::string JobIdentity::* alternative_value = nullptr;  // also matched, unless it is empty
  bool ignores_case = false;
  text::ParseResult<void> (*validate)(std::string_view glob);
};

struct ComparisonKey {
  std::string_view name, example;
  ComparisonList Match::* comparisons;
  std::optional<std::int64_t> (*get_value)(const JobIdentity& job);  // nullopt if unknown
  std::int64_t min_value;
  text::ParseResult<std::int64_t> (*parse_operand)(std::string_view text);
  std::string (*format_operand)(std::int64_t operand);
};

inline constexpr std::string_view attributes_key_name = "attributes";

std::span<const GlobKey> get_glob_keys();
std::span<const ComparisonKey> get_comparison_keys();
NameList get_match_key_names();

// ">= 8", "8" or ">= 2 GiB && < 8 GiB".
text::ParseResult<ComparisonList> parse_comparisons(const ComparisonKey& key, std::string_view text);
std::string format_comparisons(const ComparisonKey& key, const ComparisonList& comparisons);

text::ParseResult<void> validate_attribute_name(std::string_view name);
text::ParseResult<void> validate_attribute_glob(std::string_view glob);

}  // namespace memwarden::schema
