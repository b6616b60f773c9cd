// Reads one record file of any supported format version, without modifying it.
#pragma once

#include <functional>
#include <vector>

#include "record/run.hpp"
#include "record/sqlite.hpp"

namespace memwarden::record {

// Thrown by Reader. The message names the file and the cause.
class ReadError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Reader {
 public:
  explicit Reader(std::filesystem::path path);

  // The host that last wrote the file.
  [[nodiscard]] const std::string& get_node_name() const { return node_name_; }
  [[nodiscard]] std::int64_t count_runs() const;
  [[nodiscard]] std::int64_t count_violations() const;
  // No value if the record is empty.
  [[nodiscard]] std::optional<TimeSpan> get_time_span() const;
  // The runs whose id or short id is `job_id`, with samples and events.
  [[nodiscard]] std::vector<Run> find_runs(std::string_view job_id) const;
  // No lock is held during `visit`, so a slow visitor does not delay the daemon's writes.
  void for_each_run(SampleSelection selection, const std::function<void(const Run&)>& visit) const;
  // Calls `map` concurrently on worker threads, and its continuations on this thread in the order of for_each_run.
  void map_runs(const RunMapper& map) const;
  [[nodiscard]] std::vector<NodeRow> read_node_rows() const;

 private:
  std::filesystem::path path_;
  Database database_;
  std::int64_t version_ = 0;
  std::string node_name_;
};

}  // namespace memwarden::record
