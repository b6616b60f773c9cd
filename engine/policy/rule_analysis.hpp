// Finds rules that no job can select.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "memwarden/policy.hpp"

namespace memwarden {

struct UnreachableRule {
  std::size_t rule_index = 0;
  std::string reason;
};

// Reports no reachable rule. It misses some unreachable ones, such as a rule that two earlier rules shadow together.
std::vector<UnreachableRule> find_unreachable_rules(const Policy& policy);

}  // namespace memwarden
