#include "cli/node_commands.hpp"

#include <print>

#include "cli/options.hpp"
#include "cli/pool_commands.hpp"
#include "memwarden/commands.hpp"
#include "memwarden/snapshot.hpp"

namespace memwarden {
namespace {

// As with env and timeout, so that it differs from the command's own statuses.
constexpr int exit_exec_failure = 125;

struct NodeOptions {
  std::optional<std::string> policy_file, request, grace, soft, hard;
  std::string job;
  std::vector<std::string> command;
  bool is_dry_run = false, as_json = false, is_quiet = false, is_reload = false, uses_pool = false,
       clears_override = false;

  [[nodiscard]] Policy load() const { return get_or_throw(load_policy(policy_file)); }
};

auto parse_option(std::string_view name, const std::optional<std::string>& text, auto parse) {
  return text.transform([&](const std::string& value) {
    return get_or_throw(
        parse(value).transform_error([&](const std::string& error) { return std::format("{}: {}", name, error); }));
  });
}

void add_exec_command(CLI::App& app, const std::shared_ptr<NodeOptions>& options, int& exit_status) {
  CLI::App& exec = *app.add_subcommand("exec", "Run one command under a policy, and print its true peak");
  exec.add_option("--request", options->request, "Its request, such as 2GiB (default: only measure)")
      ->type_name("SIZE");
  add_policy_option(exec, options->policy_file);
  exec.add_option("COMMAND", options->command, "The command and its arguments, after --")->required();
  exec.positionals_at_end();
  exec.callback([options, &exit_status] {
    exit_status = exit_exec_failure;
    const Bytes request = parse_option("--request", options->request, parse_size).value_or(Bytes::unlimited());
    if (request < 1_MiB) throw std::runtime_error{"--request must be at least 1 MiB"};
    exit_status = exec_command(options->load(), request, options->command);
  });
}

void add_override_command(CLI::App& app, const std::shared_ptr<NodeOptions>& options) {
  CLI::App& command = *app.add_subcommand("override", "Change the limits of one running job (root only)");
  command.add_option("JOB", options->job, "cluster.proc, or the job's id")->required();
  CLI::Option* clear = command.add_flag("--clear", options->clears_override, "Return the job to its rule");
  command.add_option("--grace", options->grace, "Its grace, such as 2h")->type_name("DURATION")->excludes(clear);
  command.add_option("--soft", options->soft, "Its soft limit, such as 150% or 8GiB")
      ->type_name("LIMIT")
      ->excludes(clear);
  command.add_option("--hard", options->hard, "Its hard limit, or none")->type_name("LIMIT")->excludes(clear);
  command.callback([options] {
    const PolicyOverride changes{.grace = parse_option("--grace", options->grace, parse_duration),
                                 .soft = parse_option("--soft", options->soft, parse_limit_amount),
                                 .hard = parse_option("--hard", options->hard, parse_limit_amount)};
    if (changes == PolicyOverride{} && !options->clears_override)
      throw std::runtime_error{"give --grace, --soft, --hard or --clear"};
    std::println("{}", override_job(options->job, changes));
  });
}

}  // namespace

void add_node_commands(CLI::App& app, int& exit_status) {
  const auto options = std::make_shared<NodeOptions>();
  CLI::App& run = *app.add_subcommand("run", "Run the daemon");
  add_policy_option(run, options->policy_file);
  run.add_flag("--dry-run", options->is_dry_run, "Change nothing, and log what would be done");
  run.callback([options] { run_daemon(options->load(), options->policy_file, options->is_dry_run); });

  CLI::App& check = *app.add_subcommand("check", "Print a policy as it is understood, or say what is wrong with it");
  check.add_option("FILE", options->policy_file, std::format("The policy (default: {})", default_policy_path));
  check.add_flag("-q,--quiet", options->is_quiet, "Print only what is wrong");
  check.add_flag("--reload", options->is_reload, "Also reject an empty file, as a reload does");
  check.callback([options, &exit_status] {
    exit_status = run_check(options->policy_file, options->is_quiet, options->is_reload);
  });

  CLI::App& status = *app.add_subcommand("status", "Show the node and its running jobs");
  status.add_flag("--json", options->as_json, "As JSON");
  status.add_flag("--pool", options->uses_pool, "List every node of the pool, from the collector");
  status.callback([options] {
    if (options->uses_pool) {
      print_pool_status(options->as_json);
    } else {
      std::print("{}", options->as_json ? fetch_status() : format_status_table(fetch_status()));
    }
  });

  add_override_command(app, options);
  add_exec_command(app, options, exit_status);

  CLI::App& doctor =
      *app.add_subcommand("doctor", "Check this machine's configuration, and print the fix for each fault");
  add_policy_option(doctor, options->policy_file);
  doctor.callback([options, &exit_status] { exit_status = run_doctor(options->policy_file) ? 0 : exit_failure; });

  app.add_subcommand("release", "Restore the limits that a daemon left in place (the unit runs this)")
      ->callback(release_jobs);
  app.add_subcommand("publish", "Copy the daemon's attributes to the startd (the startd runs this)")
      ->callback(run_publisher);
}

}  // namespace memwarden
