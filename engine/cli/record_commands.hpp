// The subcommands explain, replay and report.
#pragma once

#include <CLI/CLI.hpp>

namespace memwarden {

void add_record_commands(CLI::App& app);

}  // namespace memwarden
