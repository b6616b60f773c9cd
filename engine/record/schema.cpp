#include "record/schema.hpp"

#include "record/columns.hpp"

namespace memwarden::record {
namespace {

template <typename Row>
std::string format_version_1_columns() {
  return format_column_list<Row>("{0} {1}", 1);
}

void create_version_1(const Database& database) {
  database.execute(std::format(
      R"(PRAGMA application_id = {};
         CREATE TABLE sessions (id INTEGER PRIMARY KEY, key INTEGER UNIQUE, node TEXT, watched_until INTEGER);
         CREATE TABLE runs (id INTEGER PRIMARY KEY, key INTEGER UNIQUE, session INTEGER, {}, {});
         CREATE INDEX runs_by_start ON runs (started);
         CREATE INDEX runs_by_job_id ON runs (job_id);
         CREATE INDEX runs_by_short_id ON runs (short_id);
         CREATE TABLE verdicts (run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE, {});
         CREATE TABLE chunks (id INTEGER PRIMARY KEY, run INTEGER REFERENCES runs ON DELETE CASCADE, samples BLOB);
         CREATE INDEX chunks_by_run ON chunks (run);
         CREATE TABLE loose_chunks (id INTEGER PRIMARY KEY, run INTEGER REFERENCES runs ON DELETE CASCADE, samples BLOB);
         CREATE INDEX loose_chunks_by_run ON loose_chunks (run);
         CREATE TABLE node ({}, PRIMARY KEY (at)))",
      application_id, format_version_1_columns<RunDescription>(), format_version_1_columns<RunProgress>(),
      format_version_1_columns<ViolationRecord>(), format_version_1_columns<NodeRow>()));
}

// ADD COLUMN rewrites no rows, so the time does not depend on the size of the record.
template <typename Row>
void add_columns(const Database& database, const std::string& table, std::int64_t version) {
  database.execute(
      format_column_list<Row>("ALTER TABLE " + table + " ADD COLUMN {0} {1} DEFAULT 0", version, version, ";"));
}

void migrate_to_version_2(const Database& database) {
  add_columns<RunDescription>(database, "runs", 2);
  add_columns<RunProgress>(database, "runs", 2);
  add_columns<ViolationRecord>(database, "verdicts", 2);
  add_columns<NodeRow>(database, "node", 2);
  database.execute(std::format(
      R"(CREATE TABLE attributes (run INTEGER REFERENCES runs ON DELETE CASCADE, name TEXT, value TEXT,
                                  PRIMARY KEY (run, name)) WITHOUT ROWID;
         CREATE TABLE events (id INTEGER PRIMARY KEY, run INTEGER REFERENCES runs ON DELETE CASCADE, {});
         CREATE INDEX events_by_run ON events (run);
         PRAGMA user_version = 2)",
      format_column_list<RunEvent>("{0} {1}", 2)));
}

}  // namespace

std::int64_t read_format_version(const Database& database) {
  // One statement, so that a concurrent migration cannot commit between the three reads.
  Statement header = database.prepare(R"(SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
                                         FROM pragma_application_id, pragma_user_version)");
  header.step();
  const std::int64_t application = header.get_integer(0);
  const std::int64_t version = header.get_integer(1);
  if (application == 0 && version == 0 && header.get_integer(2) == 0) return 0;
  if (application != application_id || version < 1) throw DatabaseError("it is a database, but not a memwarden record");
  if (version > format_version)
    throw DatabaseError(
        std::format("it has format version {}, from a newer memwarden; this one supports up to version {}", version,
                    format_version));
  return version;
}

void migrate_schema(const Database& database) {
  database.execute("BEGIN IMMEDIATE");
  const std::int64_t version = read_format_version(database);
  if (version < 1) create_version_1(database);
  if (version < 2) migrate_to_version_2(database);
  database.execute("COMMIT");
}

void throw_out_of_range(std::string_view type_name, std::int64_t value) {
  throw make_corruption_error(std::format("the {} {} is out of range", type_name, value));
}

}  // namespace memwarden::record
