#include "record/run_loader.hpp"

#include <array>

#include "record/columns.hpp"
#include "record/sample_codec.hpp"

namespace memwarden::record {
namespace {

std::string make_runs_query(std::int64_t version) {
  return std::format(
      R"(SELECT id, {}, {}, iif(ending IS NULL, (SELECT watched_until FROM sessions WHERE id = session), 0),
                session = (SELECT max(id) FROM sessions)
         FROM runs WHERE id BETWEEN ?1 AND ?2 ORDER BY id)",
      format_column_list<RunDescription>("{0}", version), format_column_list<RunProgress>("{0}", version));
}

std::string make_child_query(std::string_view table, std::string_view columns, std::string_view order = "run, id") {
  return std::format("SELECT run, {} FROM {} WHERE run BETWEEN ?1 AND ?2 ORDER BY {}", columns, table, order);
}

std::string make_chunks_query(std::string_view table, SampleSelection selection) {
  if (selection == SampleSelection::all_runs) return make_child_query(table, "samples");
  return std::format(
      "SELECT run, samples FROM {} WHERE run IN (SELECT run FROM verdicts WHERE run BETWEEN ?1 AND ?2) ORDER BY run, "
      "id",
      table);
}

// Stands in for a table that the record's format version lacks.
constexpr const char* empty_query = "SELECT ?1, ?2 WHERE 0";

}  // namespace

void RunLoader::ChildCursor::open(RowRange range) {
  statement_.reset_and_bind(range.first_id, range.last_id);
  advance();
}

void RunLoader::ChildCursor::advance() {
  run_id_ = statement_.step() ? std::optional{statement_.get_integer(0)} : std::nullopt;
}

void RunLoader::ChildCursor::for_each_row(std::int64_t run_id, const auto& visit) {
  for (; run_id_ && *run_id_ <= run_id; advance())
    if (*run_id_ == run_id) visit(statement_);
}

RunLoader::RunLoader(const Database& database, std::int64_t version, const std::string& node_name,
                     SampleSelection selection)
    : version_(version),
      runs_(database.prepare(make_runs_query(version))),
      violations_(
          database.prepare(make_child_query("verdicts", format_column_list<ViolationRecord>("{0}", version), "run"))),
      chunks_(database.prepare(make_chunks_query("chunks", selection))),
      loose_chunks_(database.prepare(make_chunks_query("loose_chunks", selection))),
      attributes_(database.prepare(version < 2 ? empty_query : make_child_query("attributes", "name, value", "run"))),
      events_(database.prepare(version < 2 ? empty_query : make_child_query("events", format_column_list<RunEvent>()))),
      run_{.node_name = node_name} {}

// While `runs_` is active, the connection's other statements read the same snapshot.
void RunLoader::load_runs(RowRange range, const std::function<void(const Run&)>& visit) {
  if (!runs_.reset_and_bind(range.first_id, range.last_id).step()) return;
  const std::array cursors{&violations_, &chunks_, &loose_chunks_, &attributes_, &events_};
  for (ChildCursor* cursor : cursors) cursor->open(range);
  do {
    read_run_row();
    read_child_rows();
    visit(run_);
  } while (runs_.step());
  for (ChildCursor* cursor : cursors) cursor->close();
}

void RunLoader::read_run_row() {
  run_.row_id = runs_.get_integer(0);
  int index = read_columns(runs_, 1, run_.description, version_);
  index = read_columns(runs_, index, run_.progress, version_);
  const std::string_view short_id = run_.description.job.short_id;
  run_.cluster_label = short_id.substr(0, short_id.find('.'));
  run_.status = RunStatus::finished;
  if (run_.progress.exit_cause) return;

  const auto session_end = decode_integer<Time>(runs_.get_integer(index));
  const bool is_latest_session = runs_.get_integer(index + 1) != 0;
  run_.status = is_latest_session ? RunStatus::running : RunStatus::end_unobserved;
  run_.progress.last_sample_time = std::max(run_.progress.last_sample_time, session_end);
}

void RunLoader::read_child_rows() {
  const std::int64_t id = run_.row_id;
  run_.violation_record.reset();
  violations_.for_each_row(
      id, [&](const Statement& row) { read_columns(row, 1, run_.violation_record.emplace(), version_); });

  run_.samples.clear();
  for (ChildCursor* chunks : {&chunks_, &loose_chunks_})
    chunks->for_each_row(id, [&](const Statement& row) {
      if (!decode_chunk(row.get_blob(1), run_.samples)) run_.progress.samples_lost = true;
    });

  auto& attributes = run_.description.job.attributes;
  attributes.clear();
  attributes_.for_each_row(id, [&](const Statement& row) { attributes.emplace(row.get_blob(1), row.get_blob(2)); });

  run_.events.clear();
  events_.for_each_row(id, [&](const Statement& row) { read_columns(row, 1, run_.events.emplace_back()); });
}

}  // namespace memwarden::record
