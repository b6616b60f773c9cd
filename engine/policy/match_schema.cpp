#include "policy/match_schema.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>
#include <ranges>
#include <utility>

#include "base/suggestion.hpp"
#include "policy/rule_matching.hpp"

namespace memwarden::schema {
namespace {

using text::make_error;
using text::ParseResult;
using text::quote_for_error;
using OptionalValue = std::optional<std::int64_t>;

// Indexed by ComparisonOperator. Two-character operators come first, so that the first prefix is the longest.
constexpr std::array<std::string_view, 5> operator_symbols{"<=", ">=", "==", "<", ">"};
constexpr std::size_t max_attribute_name_bytes = 100;

ParseResult<void> validate_id_glob(std::string_view /*glob*/) { return {}; }

// No user, group or universe name has these characters; they indicate a list or a regular expression.
ParseResult<void> validate_name_glob(std::string_view glob) {
  if (glob.find_first_of(",|{( ") == std::string_view::npos && !glob.starts_with('^')) return {};
  return make_error(R"({} can never match: a string is one glob, with *, ? and [a-z]; for several, write ["a", "b"])",
                    quote_for_error(glob));
}

ParseResult<void> validate_owner_glob(std::string_view glob) {
  if (glob.contains('@'))
    return make_error("{} can never match: give the user name without @domain", quote_for_error(glob));
  return validate_name_glob(glob);
}

ParseResult<void> validate_universe_glob(std::string_view glob) {
  static constexpr std::array<std::string_view, 6> universes{"vanilla",  "docker", "container",
                                                             "parallel", "java",   "vm"};
  const auto is_matched = [&](std::string_view universe) {
    return matches_glob(std::string{glob}, std::string{universe}, /*ignores_case=*/true);
  };
  if (auto result = validate_name_glob(glob); !result || std::ranges::any_of(universes, is_matched)) return result;
  return make_error("{} matches no universe; {}", quote_for_error(glob), text::format_suggestion(glob, universes));
}

// HTCondor ignores the case of groups and universes, so a change of case must not bypass a rule.
constexpr std::array glob_keys{
    GlobKey{.name = "owner", .globs = &Match::owner, .value = &JobIdentity::owner, .validate = validate_owner_glob},
    GlobKey{.name = "group",
            .globs = &Match::group,
            .value = &JobIdentity::group,
            .ignores_case = true,
            .validate = validate_name_glob},
    GlobKey{.name = "universe",
            .globs = &Match::universe,
            .value = &JobIdentity::universe,
            .ignores_case = true,
            .validate = validate_universe_glob},
    GlobKey{.name = "id",
            .globs = &Match::id,
            .value = &JobIdentity::id,
            .alternative_value = &JobIdentity::short_id,
            .validate = validate_id_glob},
};

ParseResult<std::int64_t> parse_size_operand(std::string_view text) {
  return parse_size(text).transform([](Bytes size) { return size.count; });
}

ParseResult<std::int64_t> parse_count_operand(std::string_view text) {
  std::uint32_t count = 0;
  const char* const end = std::to_address(text.end());
  const auto result = std::from_chars(std::to_address(text.begin()), end, count);
  if (result.ec == std::errc::result_out_of_range) return make_error("{} is too large", quote_for_error(text));
  if (result.ec != std::errc{} || result.ptr != end)
    return make_error("{} is not a non-negative integer", quote_for_error(text));
  return count;
}

std::string format_size_operand(std::int64_t operand) { return format_exact(Bytes{operand}); }
std::string format_count_operand(std::int64_t operand) { return std::to_string(operand); }

constexpr std::array comparison_keys{
    ComparisonKey{
        .name = "request",
        .example = "< 4 GiB",
        .comparisons = &Match::request,
        .get_value =
            [](const JobIdentity& job) { return has_memory_request(job) ? job.request.count : OptionalValue{}; },
        .min_value = 1,
        .parse_operand = parse_size_operand,
        .format_operand = format_size_operand},
    ComparisonKey{.name = "cpus",
                  .example = ">= 8",
                  .comparisons = &Match::cpus,
                  .get_value = [](const JobIdentity& job) { return job.cpus > 0 ? job.cpus : OptionalValue{}; },
                  .min_value = 1,
                  .parse_operand = parse_count_operand,
                  .format_operand = format_count_operand},
    ComparisonKey{.name = "gpus",
                  .example = ">= 1",
                  .comparisons = &Match::gpus,
                  .get_value = [](const JobIdentity& job) { return OptionalValue{job.gpus}; },
                  .min_value = 0,
                  .parse_operand = parse_count_operand,
                  .format_operand = format_count_operand},
};

ParseResult<Comparison> parse_comparison(const ComparisonKey& key, std::string_view text) {
  text = text::trim(text);
  const auto* symbol =
      std::ranges::find_if(operator_symbols, [&](std::string_view prefix) { return text.starts_with(prefix); });
  const bool has_operator = symbol != operator_symbols.end();
  const std::string_view operand_text = text::trim(text.substr(has_operator ? symbol->size() : 0));
  if (operand_text.find_first_of("0123456789.-") != 0 || operand_text.find_first_of("<>=") != std::string_view::npos)
    return make_error(R"({} is not a comparison such as "{}"; the operators are <, <=, ==, >= and >, and && joins two)",
                      quote_for_error(text), key.example);
  return key.parse_operand(operand_text).transform([&](std::int64_t operand) {
    return Comparison{.comparison_operator = has_operator
                                                 ? static_cast<ComparisonOperator>(symbol - operator_symbols.begin())
                                                 : ComparisonOperator::equal,
                      .operand = operand};
  });
}

}  // namespace

std::span<const GlobKey> get_glob_keys() { return glob_keys; }
std::span<const ComparisonKey> get_comparison_keys() { return comparison_keys; }

NameList get_match_key_names() {
  NameList names = append_names(append_names({}, get_glob_keys()), get_comparison_keys());
  names.push_back(attributes_key_name);
  return names;
}

ParseResult<ComparisonList> parse_comparisons(const ComparisonKey& key, std::string_view text) {
  constexpr std::string_view conjunction = "&&";
  const std::size_t index = text.find(conjunction);
  const auto first = parse_comparison(key, text.substr(0, index));
  if (!first) return std::unexpected{first.error()};
  if (index == std::string_view::npos) return ComparisonList{*first};
  return parse_comparison(key, text.substr(index + conjunction.size())).transform([&](const Comparison& second) {
    return ComparisonList{*first, second};
  });
}

std::string format_comparisons(const ComparisonKey& key, const ComparisonList& comparisons) {
  std::string text;
  for (const auto& [comparison_operator, operand] : comparisons)
    text += std::format("{}{} {}", text.empty() ? "" : " && ",
                        operator_symbols.at(std::to_underlying(comparison_operator)), key.format_operand(operand));
  return text;
}

// The name becomes part of a query to the startd, so it must be a plain identifier.
ParseResult<void> validate_attribute_name(std::string_view name) {
  constexpr std::array<std::string_view, 7> reserved_words{"error",  "false", "is",       "isnt",
                                                           "parent", "true",  "undefined"};
  const std::string lowercase_name = text::to_lowercase(name);
  if (name.size() > max_attribute_name_bytes)
    return make_error("{} is longer than {} bytes", quote_for_error(name), max_attribute_name_bytes);
  if (name.empty() || name.find_first_of("0123456789") == 0 ||
      lowercase_name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos)
    return make_error("{} is not a ClassAd attribute name: use letters, digits and _, with no leading digit, + or MY.",
                      quote_for_error(name));
  if (std::ranges::contains(reserved_words, lowercase_name))
    return make_error("{} is a reserved word of the ClassAd language", quote_for_error(name));
  return {};
}

// Any text is a valid glob, so this rejects only what was evidently meant as something else.
ParseResult<void> validate_attribute_glob(std::string_view glob) {
  const auto make_glob_error = [&](std::string_view advice) {
    return make_error("{} {}", quote_for_error(glob), advice);
  };
  if (text::trim(glob) != glob) return make_glob_error("starts or ends with a space; remove it, or match it with ?");
  if (glob.starts_with('"') && glob.ends_with('"'))
    return make_glob_error("has quotes inside the string; values are matched without their quotes");
  // A network address such as <192.0.2.1:9618> is a legitimate value.
  if (glob.find_first_of("<>=") == 0 ? !glob.ends_with('>') && !glob.ends_with('*') : glob.starts_with("!="))
    return make_glob_error("is a comparison, but attributes take globs; only request, cpus and gpus take comparisons");
  if (glob.starts_with('^') || (glob.contains('|') && !glob.contains("[|]")))
    return make_glob_error(R"(is not a glob; for several values write ["a", "b"], and for a literal | write [|])");
  return {};
}

}  // namespace memwarden::schema
