#include "views/overcommit_estimate.hpp"

#include <algorithm>
#include <deque>
#include <format>
#include <nlohmann/json.hpp>
#include <ranges>

#include "record/reader.hpp"
#include "views/formatting.hpp"
#include "views/json_text.hpp"
#include "views/overcommit_simulation.hpp"
#include "views/progress_line.hpp"
#include "views/table.hpp"

namespace memwarden::views {
namespace {

constexpr std::size_t max_estimated_runs = 5000;

struct NodeEstimate {
  std::string name;
  std::optional<NodeSample> idle_sample;
  std::int64_t recorded_run_count = 0, used_run_count = 0;
  std::optional<OvercommitEstimate> estimate;
  std::string note;  // why there is no estimate
};

// The latest RAM size, less the median non-job usage at that size.
NodeSample make_idle_sample(std::span<const record::NodeRow> rows) {
  NodeSample sample = rows.back().totals.sample;
  std::vector<Bytes> available;
  for (const record::NodeRow& row : rows)
    if (row.totals.sample.total == sample.total) available.push_back(row.totals.sample.available + row.totals.usage);
  const auto median = available.begin() + (std::ssize(available) / 2);
  std::ranges::nth_element(available, median);
  sample.available = std::min(*median, sample.total);
  return sample;
}

std::vector<RunProfile> read_latest_profiles(const record::Reader& reader, const Policy& policy, Bytes ram) {
  std::deque<RunProfile> profiles;
  ProgressLine progress(reader.count_runs());
  reader.map_runs([&](const record::Run& run) -> record::Continuation {
    return [&, profile = make_run_profile(run, policy, ram)]() mutable {
      if (profile) profiles.push_back(std::move(*profile));
      if (profiles.size() > max_estimated_runs) profiles.pop_front();
      progress.count_run();
    };
  });
  return profiles | std::views::as_rvalue | std::ranges::to<std::vector>();
}

NodeEstimate estimate_node(const record::Reader& reader, const Policy& policy, Bytes memory) {
  NodeEstimate node{.name = reader.get_node_name(), .recorded_run_count = reader.count_runs()};
  const std::vector<record::NodeRow> rows = reader.read_node_rows();
  if (rows.empty()) {
    node.note = "no estimate: the record has no sample of the node's memory";
    return node;
  }
  const NodeSample idle_sample = node.idle_sample.emplace(make_idle_sample(rows));
  if (memory.to_mib() <= idle_sample.total.to_mib()) {
    node.note = "MEMORY is not above RAM, so nothing changes";
    return node;
  }
  const std::vector<RunProfile> runs = read_latest_profiles(reader, policy, idle_sample.total);
  node.used_run_count = std::ssize(runs);
  if (runs.empty()) {
    node.note = "no estimate: no run has samples and a request that fits in RAM";
  } else {
    node.estimate = estimate_overcommit({.settings = policy.node, .idle_sample = idle_sample}, runs, memory);
  }
  return node;
}

// No value if admission by requests loses all of its work.
std::optional<double> get_throughput_ratio(const OvercommitEstimate& estimate) {
  if (estimate.by_requests.throughput <= 0) return std::nullopt;
  return estimate.overcommitted.throughput / estimate.by_requests.throughput;
}

nlohmann::ordered_json make_simulation_json(const SimulationResult& result) {
  return {{"mean_jobs_running", result.mean_job_count},
          {"peak_lent_bytes", result.peak_lent.count},
          {"starts", result.started_count},
          {"evictions", result.eviction_count},
          {"holds", result.hold_count},
          {"work_lost_fraction", result.lost_work_fraction}};
}

nlohmann::ordered_json make_estimate_json(const NodeEstimate& node) {
  nlohmann::ordered_json json{{"node", node.name},
                              {"ram_bytes", nullptr},
                              {"non_job_bytes", nullptr},
                              {"runs_recorded", node.recorded_run_count},
                              {"runs_used", node.used_run_count},
                              {"note", node.note},
                              {"estimate", nullptr}};
  if (const auto& sample = node.idle_sample) {
    json["ram_bytes"] = sample->total.count;
    json["non_job_bytes"] = (sample->total - sample->available).count;
  }
  if (const auto& estimate = node.estimate) {
    const std::optional<double> ratio = get_throughput_ratio(*estimate);
    json["estimate"] = {{"step_seconds", estimate->step / std::chrono::seconds{1}},
                        {"throughput_ratio", ratio ? nlohmann::ordered_json(*ratio) : nullptr},
                        {"by_requests", make_simulation_json(estimate->by_requests)},
                        {"overcommitted", make_simulation_json(estimate->overcommitted)}};
  }
  return json;
}

std::vector<std::string> make_estimate_row(const NodeEstimate& node) {
  std::vector<std::string> row{escape_text(node.name), node.idle_sample ? format_mib(node.idle_sample->total) : "-"};
  if (!node.estimate) return row;
  const SimulationResult& result = node.estimate->overcommitted;
  const std::optional<double> ratio = get_throughput_ratio(*node.estimate);
  row.insert(row.end(),
             {ratio ? std::format("{:.2f}x", *ratio) : "-",
              std::format("{:.1f} -> {:.1f}", node.estimate->by_requests.mean_job_count, result.mean_job_count),
              format_mib(result.peak_lent), std::format("{} of {}", result.eviction_count, result.started_count),
              std::format("{:.2f}%", 100 * result.lost_work_fraction)});
  return row;
}

std::string format_estimate_basis(const NodeEstimate& node) {
  if (!node.estimate) return node.note;
  std::string text = std::format("repeats the latest {} of {}, in steps of {}", node.used_run_count,
                                 format_count(node.recorded_run_count, "run"), format_duration(node.estimate->step));
  if (const std::int64_t hold_count = node.estimate->overcommitted.hold_count; hold_count > 0)
    text += std::format("; the node guard holds {} over their request ({} by requests)",
                        format_count(hold_count, "job"), node.estimate->by_requests.hold_count);
  return text;
}

std::string format_estimates(std::span<const NodeEstimate> nodes, Bytes memory) {
  Table table{{"NODE", "RAM", "THROUGHPUT", "MEAN JOBS", "PEAK LENT", "EVICTIONS", "WORK LOST"}};
  std::string notes;
  for (const NodeEstimate& node : nodes) {
    table.push_back(make_estimate_row(node));
    table.back().resize(table.front().size(), "-");
    notes += std::format("{}: {}.\n", escape_text(node.name), format_estimate_basis(node));
  }
  return std::format(
      "MEMORY = {}, compared with admission by requests within RAM\n{}\n{}"
      "The estimate assumes free cores and waiting jobs: a node that lacks either gains nothing.\n",
      memory.to_mib(), format_table(table, "<>>>>>>"), notes);
}

}  // namespace

Bytes parse_memory_option(std::string_view text) {
  const bool is_bare_number = !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
  const auto size = parse_size(std::format("{}{}", text, is_bare_number ? " MiB" : ""));
  if (!size) throw std::runtime_error("--memory: " + size.error());
  return *size;
}

void print_overcommit_estimates(std::span<const std::filesystem::path> record_paths, const Policy& policy, Bytes memory,
                                bool as_json) {
  std::vector<NodeEstimate> nodes;
  for (const auto& path : record_paths) nodes.push_back(estimate_node(record::Reader(path), policy, memory));
  if (as_json) {
    nlohmann::ordered_json json{{"memory_bytes", memory.count}, {"nodes", nlohmann::ordered_json::array()}};
    for (const NodeEstimate& node : nodes) json["nodes"].push_back(make_estimate_json(node));
    write_output(format_json(json) + '\n');
  } else {
    write_output(format_estimates(nodes, memory));
  }
  flush_output();
}

}  // namespace memwarden::views
