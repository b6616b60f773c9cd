// `memwarden check`.
#include <cstdio>
#include <cstdlib>
#include <print>

#include "memwarden/policy.hpp"
#include "policy/formatter.hpp"
#include "policy/loader.hpp"
#include "policy/rule_analysis.hpp"

namespace memwarden {

// Diagnostics have no "memwarden:" prefix, so that an editor can jump to file:line:column.
int run_check(const std::optional<std::filesystem::path>& path, bool is_quiet, bool is_reload) {
  std::vector<std::string> warnings;
  const auto parsed =
      load_policy_files(path, is_reload ? EmptyFileHandling::reject : EmptyFileHandling::warn, warnings);
  if (!parsed) {
    std::println(stderr, "{}", parsed.error());
    return EXIT_FAILURE;
  }
  const auto& [policy, locations] = *parsed;
  for (const auto& [rule_index, reason] : find_unreachable_rules(policy)) {
    const std::string name = text::quote_for_error(policy.rules[rule_index].name);
    warnings.push_back(format_diagnostic(locations.at(make_rule_path(rule_index)),
                                         std::format("warning: rule {} can never match: {}", name, reason)));
  }
  if (!is_quiet) std::print("{}", format_annotated_policy(policy, locations));
  for (const std::string& warning : warnings) std::println(stderr, "{}", warning);
  return EXIT_SUCCESS;
}

}  // namespace memwarden
