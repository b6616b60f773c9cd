#include "record/reader.hpp"

#include <algorithm>
#include <deque>
#include <future>
#include <limits>

#include "record/columns.hpp"
#include "record/run_loader.hpp"

namespace memwarden::record {
namespace {

// Short read transactions let the daemon checkpoint its write-ahead log.
constexpr std::int64_t runs_per_transaction = 512;
constexpr std::size_t worker_count = 4;

auto translate_errors(const std::filesystem::path& path, const auto& operation) {
  try {
    return operation();
  } catch (const DatabaseError& error) {
    throw ReadError(escape_text(std::format("cannot read the record {}: {}", path.native(), error.what())));
  }
}

// Ranges of up to runs_per_transaction ids that cover every run, in ascending order.
std::vector<RowRange> partition_runs(const Database& database) {
  constexpr std::int64_t max_id = std::numeric_limits<std::int64_t>::max() - runs_per_transaction;
  Statement next_run = database.prepare("SELECT min(id) FROM runs WHERE id > ?");
  std::vector<RowRange> ranges;
  for (std::int64_t last_id = 0;;) {
    const std::int64_t first_id = next_run.reset_and_bind(last_id).query_integer();
    if (first_id == 0) return ranges;
    if (first_id <= last_id || first_id > max_id) throw_out_of_range("run id", first_id);
    last_id = first_id + runs_per_transaction - 1;
    ranges.push_back({.first_id = first_id, .last_id = last_id});
  }
}

// SQLite connections are not shared between threads.
class MapWorker {
 public:
  MapWorker(const std::filesystem::path& path, std::int64_t version, const std::string& node_name)
      : database_(Database::open_read_only(path)), loader_(database_, version, node_name, SampleSelection::all_runs) {}

  void start(RowRange range, const RunMapper& map) {
    result_ = std::async(std::launch::async, [this, range, &map] {
      std::vector<Continuation> continuations;
      loader_.load_runs(range, [&](const Run& run) { continuations.push_back(map(run)); });
      return continuations;
    });
  }

  std::vector<Continuation> wait_for_result() { return result_.get(); }

 private:
  Database database_;
  RunLoader loader_;
  std::future<std::vector<Continuation>> result_;  // last, because its destructor joins the thread
};

}  // namespace

Reader::Reader(std::filesystem::path path)
    : path_(std::move(path)), database_(translate_errors(path_, [&] { return Database::open_read_only(path_); })) {
  translate_errors(path_, [&] {
    version_ = read_format_version(database_);
    if (version_ == 0) throw DatabaseError("it is empty");
    Statement session = database_.prepare("SELECT node FROM sessions ORDER BY id DESC LIMIT 1");
    if (session.step()) node_name_ = session.get_blob(0);
  });
}

std::int64_t Reader::count_runs() const {
  return translate_errors(path_, [&] { return database_.query_integer("SELECT count(*) FROM runs"); });
}

std::int64_t Reader::count_violations() const {
  return translate_errors(path_, [&] { return database_.query_integer("SELECT count(*) FROM verdicts"); });
}

std::optional<TimeSpan> Reader::get_time_span() const {
  return translate_errors(path_, [&]() -> std::optional<TimeSpan> {
    Statement span = database_.prepare(R"(
        SELECT min(at), max(at) FROM (
          SELECT min(at) AS at FROM node UNION ALL SELECT max(at) FROM node UNION ALL SELECT min(started) FROM runs
          UNION ALL SELECT max(started + seen_at - started_at) FROM (SELECT * FROM runs ORDER BY started DESC LIMIT 1000)))");
    if (!span.step() || span.is_null(0)) return std::nullopt;
    return TimeSpan{.from = decode_integer<WallTime>(span.get_integer(0)),
                    .to = decode_integer<WallTime>(span.get_integer(1))};
  });
}

std::vector<Run> Reader::find_runs(std::string_view job_id) const {
  if (job_id.empty()) return {};  // outside HTCondor, every short id is empty
  return translate_errors(path_, [&] {
    std::vector<Run> runs;
    RunLoader loader(database_, version_, node_name_, SampleSelection::all_runs);
    Statement matches = database_.prepare("SELECT id FROM runs WHERE job_id = ?1 OR short_id = ?1");
    for (matches.reset_and_bind(job_id); matches.step();) {
      const std::int64_t id = matches.get_integer(0);
      loader.load_runs({.first_id = id, .last_id = id}, [&](const Run& run) { runs.push_back(run); });
    }
    return runs;
  });
}

void Reader::for_each_run(SampleSelection selection, const std::function<void(const Run&)>& visit) const {
  translate_errors(path_, [&] {
    RunLoader loader(database_, version_, node_name_, selection);
    std::vector<Run> runs;
    for (const RowRange range : partition_runs(database_)) {
      runs.clear();
      loader.load_runs(range, [&](const Run& run) { runs.push_back(run); });
      std::ranges::for_each(runs, std::cref(visit));
    }
  });
}

void Reader::map_runs(const RunMapper& map) const {
  translate_errors(path_, [&] {
    const std::vector<RowRange> ranges = partition_runs(database_);
    std::deque<MapWorker> workers;
    for (std::size_t index = 0; index < std::min(worker_count, ranges.size()); ++index)
      workers.emplace_back(path_, version_, node_name_).start(ranges[index], map);
    for (std::size_t index = 0; index < ranges.size(); ++index) {
      MapWorker& worker = workers[index % worker_count];
      std::vector<Continuation> continuations = worker.wait_for_result();
      if (index + worker_count < ranges.size()) worker.start(ranges[index + worker_count], map);
      for (Continuation& continuation : continuations) continuation();
    }
  });
}

std::vector<NodeRow> Reader::read_node_rows() const {
  return translate_errors(path_, [&] {
    std::vector<NodeRow> node_rows;
    Statement rows =
        database_.prepare(std::format("SELECT {} FROM node ORDER BY at", format_column_list<NodeRow>("{0}", version_)));
    while (rows.step()) read_columns(rows, 0, node_rows.emplace_back(), version_);
    return node_rows;
  });
}

}  // namespace memwarden::record
