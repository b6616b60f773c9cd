#include "cli/record_commands.hpp"

#include "cli/options.hpp"
#include "cli/pool_commands.hpp"
#include "memwarden/record_views.hpp"
#include "pool/pool_explain.hpp"
#include "views/overcommit_estimate.hpp"
#include "views/record_source.hpp"

namespace memwarden {
namespace {

struct RecordOptions {
  std::optional<std::string> policy_file, memory;
  std::vector<std::string> record_files;
  PoolOptions pool;
  std::string job_id, output_file;
  bool as_json = false;
};

// The installed policy locates the record, unless the one given with --policy sets another path.
views::RecordPaths get_record_paths(const RecordOptions& options) {
  if (!options.record_files.empty()) return {options.record_files.begin(), options.record_files.end()};
  const auto installed_path = load_policy(std::nullopt).value_or(Policy{}).record.path;
  const auto given_path =
      options.policy_file ? get_or_throw(load_policy(options.policy_file)).record.path : installed_path;
  return {given_path != RecordSettings{}.path ? given_path : installed_path};
}

std::unique_ptr<views::RunSource> open_run_source(const RecordOptions& options, const Policy* replay_policy = nullptr) {
  if (options.pool.uses_pool) return open_pool_source(options.pool, replay_policy);
  return std::make_unique<views::RecordSource>(get_record_paths(options));
}

void add_record_option(CLI::App& command, RecordOptions& options) {
  command.add_option("--record", options.record_files, "A node's record; repeat it for several (default: this node's)")
      ->type_name("FILE");
}

}  // namespace

void add_record_commands(CLI::App& app) {
  const auto options = std::make_shared<RecordOptions>();

  CLI::App& explain = *app.add_subcommand("explain", "Show one job's memory usage and outcome");
  explain.add_option("JOB", options->job_id, "cluster.proc, or the job's id")->required();
  add_record_option(explain, *options);
  add_policy_option(explain, options->policy_file);
  add_pool_flag(explain, options->pool);
  explain.callback([options] {
    if (options->pool.uses_pool) {
      pool::explain_pool_job(options->job_id);
    } else if (options->record_files.empty()) {
      pool::explain_with_pool_fallback([&] { return open_run_source(*options); }, options->job_id);
    } else {
      explain_job(*open_run_source(*options), options->job_id);
    }
  });

  CLI::App& replay = *app.add_subcommand("replay", "Evaluate the recorded jobs under another policy or MEMORY");
  add_policy_option(replay, options->policy_file)->description("The policy to evaluate; required without --memory");
  replay.add_flag("--json", options->as_json, "As JSON");
  add_record_option(replay, *options);
  add_pool_options(replay, options->pool);
  replay.add_option("--memory", options->memory, "Estimate the gain and cost of this MEMORY; a bare number is MiB")
      ->type_name("SIZE")
      ->excludes("--pool");
  replay.callback([options] {
    if (!options->policy_file && !options->memory) throw CLI::RequiredError("--policy or --memory");
    const Policy policy = get_or_throw(load_policy(options->policy_file));
    if (options->memory) {
      const Bytes memory = views::parse_memory_option(*options->memory);
      views::print_overcommit_estimates(get_record_paths(*options), policy, memory, options->as_json);
      return;
    }
    replay_jobs(*open_run_source(*options, &policy), policy, options->as_json);
  });

  CLI::App& report = *app.add_subcommand("report", "Write the record as one HTML page");
  report.add_option("-o,--output", options->output_file, "The output file (default: stdout)")->type_name("FILE");
  report.add_flag("--json", options->as_json, "Write the totals and rankings as JSON");
  add_record_option(report, *options);
  add_pool_options(report, options->pool);
  add_policy_option(report, options->policy_file);
  report.callback([options] { write_report(*open_run_source(*options), options->output_file, options->as_json); });
}

}  // namespace memwarden
