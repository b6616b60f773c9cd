#include "record/writer.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <bit>

#include "record/columns.hpp"
#include "record/retention.hpp"
#include "record/schema.hpp"

namespace memwarden::record {
namespace {

// Percentages of max_size. The write-ahead log grows only while a reader blocks checkpoints.
constexpr std::int64_t max_file_percent = 85;
constexpr std::int64_t max_wal_percent = 10;

constexpr std::size_t merged_chunk_size = 32'768;

Database open_for_writing(const std::filesystem::path& path) {
  std::error_code error;
  create_directories(absolute(path).parent_path(), error);
  if (error) throw DatabaseError(std::format("cannot create its directory ({})", error.message()));
  // Validate read-only first: even opening for writing may modify a file that is not a record.
  const std::int64_t version = exists(path, error) ? read_format_version(Database::open_read_only(path)) : 0;
  Database database = Database::open_read_write(path);
  if (version == 0) database.execute("PRAGMA auto_vacuum = INCREMENTAL");
  database.execute(R"(PRAGMA journal_mode = WAL;
                      PRAGMA synchronous = NORMAL;
                      PRAGMA foreign_keys = ON;
                      PRAGMA secure_delete = OFF;
                      PRAGMA temp_store = MEMORY;
                      PRAGMA cache_size = -192)");
  if (version < format_version) migrate_schema(database);
  return database;
}

// The statement's parameters are `key_column`, if given, and then the columns of Row.
template <typename Row>
std::string make_insert_sql(std::string_view target, std::string_view key_column = {}) {
  const bool has_key = !key_column.empty();
  return std::format("INSERT {} ({}{}{}) VALUES ({}{})", target, key_column, has_key ? ", " : "",
                     format_column_list<Row>(), has_key ? "?, " : "", format_column_list<Row>("?"));
}

template <typename Row>
std::string make_update_sql() {
  return std::format("UPDATE runs SET session = ?, {} WHERE id = ?", format_column_list<Row>("{0} = ?"));
}

void execute_with_row(Statement& statement, const auto& row, const auto&... trailing_parameters) {
  bind_columns(statement, row);
  (statement.bind(trailing_parameters), ...);
  statement.execute();
}

// A restarted daemon may have less history than the record.
RunProgress merge_progress(const RunProgress& stored, RunProgress latest, Metric metric) {
  if (stored.peak.usage.get_usage(metric) > latest.peak.usage.get_usage(metric)) {
    latest.peak.usage = stored.peak.usage;
    latest.peak.possible = std::max(latest.peak.possible, stored.peak.possible);
  }
  latest.last_sample_time = std::max(latest.last_sample_time, stored.last_sample_time);
  latest.stall_time = std::max(latest.stall_time, stored.stall_time);
  latest.samples_lost = latest.samples_lost || stored.samples_lost;
  return latest;
}

}  // namespace

Writer::Writer(RecordSettings settings, Session session)
    : settings_(std::move(settings)),
      session_(std::move(session)),
      database_(open_for_writing(settings_.path)),
      select_run_(database_.prepare(
          std::format("SELECT id, overcommitted, {} FROM runs WHERE key = ?", format_column_list<RunProgress>()))),
      insert_run_(database_.prepare(make_insert_sql<RunDescription>("INTO runs", "key"))),
      update_description_(database_.prepare(make_update_sql<RunDescription>())),
      update_progress_(database_.prepare(make_update_sql<RunProgress>())),
      insert_violation_(database_.prepare(make_insert_sql<ViolationRecord>("OR REPLACE INTO verdicts", "run"))),
      insert_chunk_(database_.prepare("INSERT INTO loose_chunks (run, samples) VALUES (?, ?)")),
      insert_node_row_(database_.prepare(make_insert_sql<NodeRow>("OR REPLACE INTO node"))),
      delete_attributes_(database_.prepare("DELETE FROM attributes WHERE run = ?")),
      insert_attribute_(database_.prepare("INSERT INTO attributes (run, name, value) VALUES (?, ?, ?)")) {
  database_.checkpoint();
  fingerprint_ = read_fingerprint();
}

void Writer::write_batch(const Batch& batch) {
  if (is_wal_too_large()) database_.checkpoint();
  if (is_wal_too_large())
    throw DatabaseError(std::format(
        "another process has kept it locked, and its write-ahead log exceeds {}% of max_size", max_wal_percent));

  database_.execute("BEGIN IMMEDIATE");
  database_
      .prepare(R"(INSERT INTO sessions (key, node, watched_until) VALUES (?1, ?2, ?3)
                  ON CONFLICT (key) DO UPDATE SET watched_until = ?3)")
      .reset_and_bind(session_.key, session_.node, batch.last_sample_time.time_since_epoch().count())
      .execute();
  if (session_id_ == 0)
    session_id_ =
        database_.prepare("SELECT id FROM sessions WHERE key = ?").reset_and_bind(session_.key).query_integer();
  for (const auto& [key, update] : batch.runs) write_run(key, update);
  for (const NodeRow& row : batch.node_rows) execute_with_row(insert_node_row_.reset_and_bind(), row);
  database_.execute("COMMIT");
}

void Writer::write_run(RunKey key, const RunUpdate& update) {
  const RunDescription& description = *update.description;
  const auto stored_key = std::bit_cast<std::int64_t>(key);
  RunProgress progress = update.progress;
  std::int64_t run_id = 0;
  if (select_run_.reset_and_bind(stored_key).step()) {
    run_id = select_run_.get_integer(0);
    const bool was_overcommitted = select_run_.get_integer(1) != 0;
    RunProgress stored;
    read_columns(select_run_, 2, stored);
    select_run_.reset();
    progress = merge_progress(stored, progress, description.job_policy.metric);
    if (update.has_new_description) {
      RunDescription merged = description;
      merged.is_overcommitted = merged.is_overcommitted || was_overcommitted;
      execute_with_row(update_description_.reset_and_bind(session_id_), merged, run_id);
      delete_attributes_.reset_and_bind(run_id).execute();
      write_attributes(run_id, description.job);
    }
  } else {
    execute_with_row(insert_run_.reset_and_bind(stored_key), description);
    run_id = database_.get_last_row_id();
    write_attributes(run_id, description.job);
    progress.samples_lost = progress.samples_lost || update.is_continuation;
  }
  execute_with_row(update_progress_.reset_and_bind(session_id_), progress, run_id);
  if (update.violation_record) execute_with_row(insert_violation_.reset_and_bind(run_id), *update.violation_record);
  if (const std::string& bytes = update.samples.get_bytes(); !bytes.empty())
    insert_chunk_.reset_and_bind(run_id, Blob{bytes}).execute();
  if (!update.events.empty()) write_events(run_id, update.events);
  if (progress.exit_cause) merge_chunks(run_id);
}

void Writer::write_attributes(std::int64_t run_id, const JobIdentity& job) {
  for (const auto& [name, value] : job.attributes) insert_attribute_.reset_and_bind(run_id, name, value).execute();
}

void Writer::write_events(std::int64_t run_id, const std::vector<RunEvent>& events) {
  Statement insert = database_.prepare(make_insert_sql<RunEvent>("INTO events", "run"));
  for (const RunEvent& event : events) execute_with_row(insert.reset_and_bind(run_id), event);
  database_
      .prepare(
          "DELETE FROM events WHERE id IN (SELECT id FROM events WHERE run = ? ORDER BY id DESC LIMIT -1 OFFSET ?)")
      .reset_and_bind(run_id, std::int64_t{max_events_per_run})
      .execute();
}

// A running job gets one row in loose_chunks for each batch, which is cheap to write. When it finishes, they are merged
// into `chunks`, which is append-only and therefore has no half-empty pages.
void Writer::merge_chunks(std::int64_t run_id) {
  Statement insert = database_.prepare("INSERT INTO chunks (run, samples) VALUES (?, ?)");
  ChunkEncoder merged;
  const auto flush_merged = [&] {
    if (!merged.get_bytes().empty()) insert.reset_and_bind(run_id, Blob{merged.get_bytes()}).execute();
    merged = {};
  };
  Statement loose_chunks = database_.prepare("SELECT samples FROM loose_chunks WHERE run = ? ORDER BY id");
  std::vector<RecordedSample> samples;
  for (loose_chunks.reset_and_bind(run_id); loose_chunks.step(); samples.clear()) {
    if (!decode_chunk(loose_chunks.get_blob(0), samples)) {
      flush_merged();
      // Copied unchanged, so that readers report the lost samples.
      insert.reset_and_bind(run_id, Blob{loose_chunks.get_blob(0)}).execute();
      continue;
    }
    for (const RecordedSample& sample : samples) merged.append(sample);
    if (merged.get_bytes().size() >= merged_chunk_size) flush_merged();
  }
  flush_merged();
  database_.prepare("DELETE FROM loose_chunks WHERE run = ?").reset_and_bind(run_id).execute();
}

void Writer::apply_retention(WallTime now) {
  if (std::chrono::abs(now - last_expiry_time_) >=
      std::min<Duration>(settings_.retention / 16, std::chrono::hours{1})) {
    delete_older_than(database_, now - settings_.retention, session_id_);
    last_expiry_time_ = now;
  }
  shrink_to_size(database_, settings_.max_size.scale_percent(max_file_percent), session_id_);
  database_.checkpoint();
  fingerprint_ = read_fingerprint();
}

Writer::Fingerprint Writer::read_fingerprint() const {
  struct stat status{};
  if (stat(settings_.path.c_str(), &status) != 0) return {};
  return {static_cast<std::int64_t>(status.st_ino), status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

bool Writer::is_wal_too_large() const {
  std::error_code error;
  const auto size = std::filesystem::file_size(canonical(settings_.path, error).native() + "-wal", error);
  return !error && std::cmp_greater(size, settings_.max_size.scale_percent(max_wal_percent).count);
}

}  // namespace memwarden::record
