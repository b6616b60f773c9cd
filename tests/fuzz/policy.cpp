// A policy either gives an error with a valid line, or round-trips through format_policy and has ordered limits.
#include "memwarden/policy.hpp"

#include <algorithm>

#include "fuzz.hpp"
#include "policy/rule_analysis.hpp"

namespace {

using namespace memwarden;

void check_error(const std::string& text, const std::string& error) {
  if (!error.starts_with("p:") || escape_text(error) != error)
    throw std::logic_error{"not one printable line: " + error};
  const long line = std::stol(error.substr(2));
  if (line < 1 || line > std::ranges::count(text, '\n') + 1) throw std::logic_error{"no such line: " + error};
}

void check_policy(const Policy& policy) {
  if (parse_policy(format_policy(policy), "p") != policy)
    throw std::logic_error{"no round trip: " + format_policy(policy)};
  for (const Bytes request : {200_MiB, Bytes::unlimited()}) {
    const JobPolicy job_policy = resolve_job_policy(policy, {.id = "ap#1.0#9",
                                                             .short_id = "1.0",
                                                             .owner = "alice",
                                                             .group = "cms",
                                                             .universe = "vm",
                                                             .request = request,
                                                             .cpus = 8,
                                                             .attributes = {{"vo", "cms"}}});
    for (const UnreachableRule& rule : find_unreachable_rules(policy))
      require(policy.jobs.source == Source::cgroups || policy.rules.at(rule.rule_index).name != job_policy.rule,
              "no job selects an unreachable rule");
    if (job_policy.soft < Bytes{} || job_policy.hard < job_policy.soft || job_policy.swap < Bytes{})
      throw std::logic_error{"limits out of order: " + format_policy(policy)};
  }
}

}  // namespace

void memwarden::fuzz(const std::string& text) {
  const auto policy = parse_policy(text, "p");
  policy ? check_policy(*policy) : check_error(text, policy.error());
}
