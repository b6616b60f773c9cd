// `replay --memory`: what a MEMORY above RAM would gain and cost on each recorded node.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "memwarden/policy.hpp"

namespace memwarden::views {

// A number without a unit is MiB, as in HTCondor's MEMORY. Both functions throw std::runtime_error.
Bytes parse_memory_option(std::string_view text);
void print_overcommit_estimates(std::span<const std::filesystem::path> record_paths, const Policy& policy, Bytes memory,
                                bool as_json);

}  // namespace memwarden::views
