// A RunSource over record files, one for each node.
#pragma once

#include "record/reader.hpp"
#include "views/run_source.hpp"

namespace memwarden::views {

using RecordPaths = std::vector<std::filesystem::path>;

// A file that cannot be read is skipped from then on, with a warning on stderr. If no file remains, that is an error.
class RecordSource final : public RunSource {
 public:
  explicit RecordSource(RecordPaths paths);

  void for_each_run(record::SampleSelection selection, const RunVisitor& visit) const override;
  void map_runs(const record::RunMapper& map) const override;
  [[nodiscard]] std::vector<record::Run> find_runs(const std::string& job_id) const override;
  [[nodiscard]] std::string describe_coverage() const override;
  [[nodiscard]] std::optional<std::int64_t> count_runs() const override;
  [[nodiscard]] std::optional<std::int64_t> count_violations() const override;
  void for_each_node(const NodeVisitor& visit) const override;
  [[nodiscard]] bool reads_file(const std::filesystem::path& path) const override;

 private:
  void for_each_reader(const std::function<void(const record::Reader&)>& visit) const;

  RecordPaths paths_;
  mutable RecordPaths readable_paths_;
};

}  // namespace memwarden::views
