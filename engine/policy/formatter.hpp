// Formats a Policy as TOML.
#pragma once

#include <string>

#include "memwarden/policy.hpp"
#include "policy/source.hpp"

namespace memwarden {

// format_policy, with a comment after each value that gives its file and line, or "built-in".
std::string format_annotated_policy(const Policy& policy, const SourceMap& locations);

}  // namespace memwarden
