// The subcommands for an execute node.
#pragma once

#include <CLI/CLI.hpp>

namespace memwarden {

inline constexpr int exit_failure = 1;

// A command that runs sets `exit_status`, which must outlive `app`.
void add_node_commands(CLI::App& app, int& exit_status);

}  // namespace memwarden
