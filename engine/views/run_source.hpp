// The input of explain, replay and report.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "record/run.hpp"

namespace memwarden::views {

struct NodeHistory {
  std::string name;
  record::TimeSpan time_span;
  std::vector<record::NodeRow> rows;  // in time order
};

// Errors are std::runtime_error, with a message for the user.
class RunSource {
 public:
  using RunVisitor = std::function<void(const record::Run&)>;
  using NodeVisitor = std::function<void(const NodeHistory&)>;

  RunSource() = default;
  RunSource(const RunSource&) = delete;
  RunSource& operator=(const RunSource&) = delete;
  virtual ~RunSource() = default;

  // Calls `visit` on the caller's thread. A source may load more samples than `selection` requires.
  virtual void for_each_run(record::SampleSelection selection, const RunVisitor& visit) const = 0;
  // Like for_each_run with all samples, but may call `map` concurrently. Continuations run in order on this thread.
  virtual void map_runs(const record::RunMapper& map) const {
    for_each_run(record::SampleSelection::all_runs, [&](const record::Run& run) { map(run)(); });
  }
  // The runs whose id or short id is `job_id`, with samples and events.
  [[nodiscard]] virtual std::vector<record::Run> find_runs(const std::string& job_id) const = 0;
  // Completes the error `no job "1.0" in ...`.
  [[nodiscard]] virtual std::string describe_coverage() const = 0;

  // No value if the count is unknown before for_each_run.
  [[nodiscard]] virtual std::optional<std::int64_t> count_runs() const { return std::nullopt; }
  [[nodiscard]] virtual std::optional<std::int64_t> count_violations() const { return std::nullopt; }
  // Visits nothing if the source has no node totals.
  virtual void for_each_node(const NodeVisitor& /*visit*/) const {}
  // True if the source reads the file at `path`, which output must then not overwrite.
  [[nodiscard]] virtual bool reads_file(const std::filesystem::path& /*path*/) const { return false; }
};

}  // namespace memwarden::views
