// Option handling that several commands share.
#pragma once

#include <CLI/CLI.hpp>
#include <format>

#include "memwarden/policy.hpp"

namespace memwarden {

template <typename Value>
Value get_or_throw(std::expected<Value, std::string> result) {
  if (!result) throw std::runtime_error{result.error()};
  return std::move(*result);
}

inline CLI::Option* add_policy_option(CLI::App& command, std::optional<std::string>& policy_file) {
  return command.add_option("--policy", policy_file, std::format("The policy (default: {})", default_policy_path))
      ->type_name("FILE");
}

}  // namespace memwarden
