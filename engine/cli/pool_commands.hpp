// The subcommands and options that read HTCondor's queue, history and collector.
#pragma once

#include <CLI/CLI.hpp>
#include <memory>
#include <optional>
#include <string>

#include "memwarden/policy.hpp"
#include "views/run_source.hpp"

namespace memwarden {

struct PoolOptions {
  bool uses_pool = false;
  std::optional<std::string> since, constraint;
};

// Adds --pool to a command that already has --record.
CLI::Option* add_pool_flag(CLI::App& command, PoolOptions& options);
// Also adds --since and --constraint.
void add_pool_options(CLI::App& command, PoolOptions& options);
// `replay_policy` is the policy that the runs will be replayed under, or null.
std::unique_ptr<views::RunSource> open_pool_source(const PoolOptions& options, const Policy* replay_policy);

void add_advise_command(CLI::App& app);
void print_pool_status(bool as_json);

}  // namespace memwarden
