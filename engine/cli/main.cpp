// The command line: parsing, and the exit status.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <format>

#include "cli/node_commands.hpp"
#include "cli/pool_commands.hpp"
#include "cli/record_commands.hpp"

namespace memwarden {
namespace {

constexpr int exit_usage = 2;

int run_cli(int argc, char** argv, int& exit_status) {
  CLI::App app{"Memory enforcement for HTCondor execute nodes.", "memwarden"};
  app.set_version_flag("--version", "memwarden " MEMWARDEN_VERSION);
  app.require_subcommand(1);
  add_node_commands(app, exit_status);
  add_record_commands(app);
  add_advise_command(app);
  app.failure_message([](const CLI::App* failed, const CLI::Error& error) {
    return failed->get_subcommands().empty() ? failed->help()
                                             : std::format("memwarden: {}; see --help\n", error.what());
  });
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : exit_usage;
  }
  if (std::fflush(stdout) != 0) throw std::system_error{errno, std::generic_category(), "cannot write the output"};
  return exit_status;
}

}  // namespace
}  // namespace memwarden

int main(int argc, char** argv) {
  int exit_status = 0;
  try {
    return memwarden::run_cli(argc, argv, exit_status);
  } catch (const std::exception& error) {
    // NOLINTNEXTLINE(modernize-use-std-print,cert-err33-c): it must not throw
    std::fprintf(stderr, "memwarden: %s\n", error.what());
    return std::max(exit_status, memwarden::exit_failure);
  }
}
