#include "cli/pool_commands.hpp"

#include "pool/advise.hpp"
#include "pool/pool_source.hpp"
#include "pool/pool_status.hpp"
#include "views/formatting.hpp"

namespace memwarden {
namespace {

struct AdviseOptions {
  pool::JobSelector selector;
  PoolOptions filters;
  bool as_json = false;
};

std::array<CLI::Option*, 2> add_filter_options(CLI::App& command, PoolOptions& options) {
  return {command.add_option("--since", options.since, "Only jobs since then: a duration such as 7d, or a UTC date")
              ->type_name("WHEN"),
          command.add_option("--constraint", options.constraint, "Only jobs for which this ClassAd expression is true")
              ->type_name("EXPR")};
}

pool::JobQuery make_job_query(const PoolOptions& options) {
  pool::JobQuery query;
  if (options.since) query.since = pool::parse_since(*options.since, pool::get_current_wall_time());
  if (options.constraint) query.constraints.push_back(*options.constraint);
  return query;
}

}  // namespace

CLI::Option* add_pool_flag(CLI::App& command, PoolOptions& options) {
  return command.add_flag("--pool", options.uses_pool, "Read this access point's queue and history, not a record")
      ->excludes("--record");
}

void add_pool_options(CLI::App& command, PoolOptions& options) {
  CLI::Option* const pool_flag = add_pool_flag(command, options);
  for (CLI::Option* const filter : add_filter_options(command, options)) filter->needs(pool_flag);
}

std::unique_ptr<views::RunSource> open_pool_source(const PoolOptions& options, const Policy* replay_policy) {
  pool::JobQuery query = make_job_query(options);
  if (replay_policy != nullptr) query.matched_attribute_names = get_matched_attribute_names(*replay_policy);
  return std::make_unique<pool::PoolSource>(std::move(query), replay_policy != nullptr);
}

void add_advise_command(CLI::App& app) {
  const auto options = std::make_shared<AdviseOptions>();
  pool::JobSelector& selector = options->selector;
  CLI::App& advise = *app.add_subcommand("advise", "Suggest one request_memory for a set of jobs, on an access point");
  advise.add_option("CLUSTER", selector.cluster_or_name, "A cluster id, a batch name or an owner");
  advise.add_option("--batch-name", selector.batch_name, "Only jobs with this batch name")->type_name("NAME");
  advise.add_option("--owner", selector.owner, "Only this user's jobs")->type_name("NAME");
  add_filter_options(advise, options->filters);
  advise.add_flag("--json", options->as_json, "As JSON");
  advise.callback([options] {
    const auto& [cluster_or_name, batch_name, owner] = options->selector;
    if (!cluster_or_name && !batch_name && !owner && !options->filters.constraint)
      throw CLI::RequiredError{"CLUSTER, --batch-name, --owner or --constraint"};
    pool::print_advice(options->selector, make_job_query(options->filters), options->as_json);
  });
}

void print_pool_status(bool as_json) {
  const std::vector<pool::NodeStatus> nodes = pool::read_pool_status();
  views::write_output(as_json ? pool::format_pool_status_json(nodes) : pool::format_pool_status_text(nodes));
  views::flush_output();
}

}  // namespace memwarden
