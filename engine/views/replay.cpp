// The `replay` command: every run's outcome under another policy, as text or JSON.
#include <algorithm>
#include <format>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "memwarden/record_views.hpp"
#include "views/formatting.hpp"
#include "views/json_text.hpp"
#include "views/progress_line.hpp"
#include "views/replay_evaluator.hpp"
#include "views/run_source.hpp"
#include "views/table.hpp"

namespace memwarden {
namespace {

using namespace views;
using nlohmann::ordered_json;
using record::Run;
using record::RunStatus;

struct ReplayedRun {
  const Run& run;
  const JobPolicy& job_policy;
  ReplayOutcome live_outcome;
  ReplayResult result;
};

struct OutcomeCounters {
  std::int64_t jobs = 0, held_live = 0, hold = 0, pass = 0, unknown = 0, changed = 0;

  void count_outcome(ReplayOutcome live_outcome, ReplayOutcome outcome) {
    ++jobs;
    held_live += live_outcome == ReplayOutcome::hold ? 1 : 0;
    hold += outcome == ReplayOutcome::hold ? 1 : 0;
    pass += outcome == ReplayOutcome::pass ? 1 : 0;
    unknown += outcome == ReplayOutcome::unknown ? 1 : 0;
    changed += outcome != live_outcome ? 1 : 0;
  }
};

using CountersByName = std::map<std::string, OutcomeCounters>;

struct ReplayTotals {
  OutcomeCounters all;
  CountersByName by_owner, by_rule;
  std::int64_t running_count = 0;
};

// Calls `format_run` concurrently, and `consume` with each of its results in the source's order.
ReplayTotals replay_source(const RunSource& source, const Policy& policy, const auto& format_run, const auto& consume) {
  ReplayTotals totals;
  ProgressLine progress(source.count_runs());
  std::vector<std::string> unseen_attributes = get_matched_attribute_names(policy);
  source.map_runs([&](const Run& run) -> record::Continuation {
    const JobIdentity& job = run.description.job;
    const JobPolicy job_policy = resolve_job_policy(policy, job);
    const ReplayedRun replayed{.run = run,
                               .job_policy = job_policy,
                               .live_outcome = get_live_outcome(run),
                               .result = replay_run(run, job_policy)};
    return [&, formatted = format_run(replayed), owner = job.owner, attributes = job.attributes, rule = job_policy.rule,
            live_outcome = replayed.live_outcome, outcome = replayed.result.outcome,
            is_running = run.status == RunStatus::running]() mutable {
      for (OutcomeCounters* counters : {&totals.all, &totals.by_owner[owner], &totals.by_rule[rule]})
        counters->count_outcome(live_outcome, outcome);
      totals.running_count += is_running ? 1 : 0;
      std::erase_if(unseen_attributes,
                    [&](const std::string& name) { return attributes.contains(text::to_lowercase(name)); });
      consume(std::move(formatted));
      progress.count_run();
    };
  });
  for (const std::string& name : unseen_attributes)
    std::cerr << std::format(
        "memwarden: warning: the policy matches on the attribute {}, which is recorded for no job\n", name);
  return totals;
}

ordered_json make_size_json(Bytes size) { return size.is_limited() ? ordered_json(size.count) : nullptr; }

std::string format_run_json(const ReplayedRun& replayed) {
  const JobIdentity& job = replayed.run.description.job;
  const std::optional<Violation>& violation = replayed.result.violation;
  ordered_json json;
  json["id"] = job.id;
  json["short_id"] = job.short_id;
  json["run"] = job.run;
  json["owner"] = job.owner;
  json["node"] = replayed.run.node_name;
  json["verdict"] = get_name(replayed.result.outcome);
  json["live_verdict"] = get_name(replayed.live_outcome);
  json["cause"] = violation ? ordered_json(get_name(violation->cause)) : nullptr;
  json["rule"] = replayed.job_policy.rule;
  json["running"] = replayed.run.status == RunStatus::running;
  json["request_bytes"] = make_size_json(replayed.job_policy.request);
  json["peak_bytes"] = make_size_json(replayed.result.peak);
  return format_json(json);
}

ordered_json make_counters_json(const OutcomeCounters& counters) {
  return {{"jobs", counters.jobs}, {"held_live", counters.held_live}, {"hold", counters.hold},
          {"pass", counters.pass}, {"unknown", counters.unknown},     {"changed", counters.changed}};
}

ordered_json make_counters_json(const CountersByName& counters_by_name) {
  ordered_json json = ordered_json::array();
  for (const auto& [name, counters] : counters_by_name) {
    json.push_back({{"name", name}});
    json.back().update(make_counters_json(counters));
  }
  return json;
}

// The jobs are streamed, one to a line, so that memory usage does not grow with their number.
void print_replay_json(const RunSource& source, const Policy& policy) {
  write_output(R"({"jobs":[)");
  std::string separator = "\n";
  const ReplayTotals totals = replay_source(source, policy, format_run_json, [&](const std::string& element) {
    write_output(std::exchange(separator, ",\n") + element);
  });
  write_output("\n]");
  for (const auto& [name, json] :
       {std::pair{"totals", make_counters_json(totals.all)}, std::pair{"by_owner", make_counters_json(totals.by_owner)},
        std::pair{"by_rule", make_counters_json(totals.by_rule)}})
    write_output(",\n" + format_json(name) + ':' + format_json(json));
  write_output("}\n");
}

std::string format_outcome_cause(const ReplayedRun& replayed) {
  if (const auto& violation = replayed.result.violation)
    return std::format("{} after {}", get_name(violation->cause),
                       format_duration(violation->time - replayed.run.description.start.monotonic));
  if (replayed.result.outcome == ReplayOutcome::unknown) return std::string(replayed.result.unknown_cause);
  return replayed.run.status == RunStatus::running ? "so far: still running" : "";
}

// Empty if the outcome is unchanged.
std::vector<std::string> make_change_row(const ReplayedRun& replayed) {
  if (replayed.result.outcome == replayed.live_outcome) return {};
  const JobIdentity& job = replayed.run.description.job;
  return {format_job_id(job),
          escape_text(job.owner),
          format_mib(replayed.job_policy.request),
          format_mib(replayed.result.peak),
          std::string(get_name(replayed.live_outcome)),
          std::string(get_name(replayed.result.outcome)),
          format_rule_name(replayed.job_policy),
          format_outcome_cause(replayed)};
}

std::string format_counters_table(std::string_view heading, const CountersByName& counters_by_name,
                                  std::string_view default_name) {
  std::vector<std::pair<std::string, OutcomeCounters>> sorted(counters_by_name.begin(), counters_by_name.end());
  std::ranges::stable_sort(sorted, std::greater{}, [](const auto& entry) { return entry.second.changed; });
  Table table{{std::string(heading), "JOBS", "HELD LIVE", "HOLD", "PASS", "UNKNOWN", "CHANGED"}};
  for (const auto& [name, counters] : sorted) {
    table.push_back({escape_text(name.empty() ? default_name : name)});
    for (const std::int64_t count :
         {counters.jobs, counters.held_live, counters.hold, counters.pass, counters.unknown, counters.changed})
      table.back().push_back(std::to_string(count));
  }
  return format_table(table, "<>>>>>>");
}

void print_replay_text(const RunSource& source, const Policy& policy) {
  Table changes{{"JOB", "OWNER", "REQUEST", "PEAK", "LIVE", "REPLAY", "RULE", "WHY"}};
  const ReplayTotals totals = replay_source(source, policy, make_change_row, [&](std::vector<std::string> row) {
    if (!row.empty()) changes.push_back(std::move(row));
  });
  const OutcomeCounters& all = totals.all;
  if (all.changed > 0) write_output("Jobs that change fate\n" + format_table(changes, "<<>><<<<") + '\n');
  if (all.jobs > 0)
    write_output(std::format("By owner\n{}\nBy rule\n{}\n", format_counters_table("OWNER", totals.by_owner, "(none)"),
                             format_counters_table("RULE", totals.by_rule, "[default]")));
  write_output(std::format("{}: {} hold, {} pass, {} unknown. Live, {} held. {} would change fate.\n",
                           format_count(all.jobs, "job"), all.hold, all.pass, all.unknown, all.held_live,
                           format_count(all.changed, "job")));
  if (totals.running_count > 0)
    write_output(std::format("Still running, and judged so far: {}.\n", format_count(totals.running_count, "job")));
}

}  // namespace

void replay_jobs(const RunSource& source, const Policy& policy, bool as_json) {
  as_json ? print_replay_json(source, policy) : print_replay_text(source, policy);
  flush_output();
}

}  // namespace memwarden
