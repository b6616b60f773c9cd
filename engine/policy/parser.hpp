// Converts the TOML of a policy file and its drop-ins to a Policy.
#pragma once

#include <span>

#include "base/text.hpp"
#include "memwarden/policy.hpp"
#include "policy/source.hpp"

namespace memwarden {

struct ParsedPolicy {
  Policy policy;
  SourceMap locations;
};

// A key in a later file replaces the earlier value, and rules are appended. The error is a formatted diagnostic.
text::ParseResult<ParsedPolicy> parse_policy_files(std::span<const SourceFile> files);

}  // namespace memwarden
