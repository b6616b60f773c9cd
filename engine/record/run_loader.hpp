// Assembles Runs from the rows of the record's tables.
#pragma once

#include <functional>
#include <optional>

#include "record/run.hpp"
#include "record/sqlite.hpp"

namespace memwarden::record {

// Inclusive.
struct RowRange {
  std::int64_t first_id = 0, last_id = 0;
};

// Each table is queried once for a range of runs, and the results are merge-joined: a query for each run is much
// slower.
class RunLoader {
 public:
  RunLoader(const Database& database, std::int64_t version, const std::string& node_name, SampleSelection selection);

  // Calls `visit` inside one read transaction. Its argument is valid only during the call.
  void load_runs(RowRange range, const std::function<void(const Run&)>& visit);

 private:
  // The rows of a table that references runs, ordered by the run's id, which is the first column.
  class ChildCursor {
   public:
    explicit ChildCursor(Statement statement) : statement_(std::move(statement)) {}
    void open(RowRange range);
    void close() { statement_.reset(); }
    // Visits the rows of `run_id`, which must ascend from call to call.
    void for_each_row(std::int64_t run_id, const auto& visit);

   private:
    void advance();

    Statement statement_;
    std::optional<std::int64_t> run_id_;  // of the current row
  };

  void read_run_row();
  void read_child_rows();

  std::int64_t version_;
  Statement runs_;
  ChildCursor violations_, chunks_, loose_chunks_, attributes_, events_;
  Run run_;  // reused, to avoid allocating for each run
};

}  // namespace memwarden::record
