// Converts a rule's `match` table to a Match.
#pragma once

#include <string_view>

#include "memwarden/policy.hpp"
#include "policy/toml_reader.hpp"

namespace memwarden::toml_reader {

inline constexpr std::string_view match_example = R"(match = { group = "cms*" })";

// Throws PolicyError.
Match read_match(const toml::node& node);

}  // namespace memwarden::toml_reader
