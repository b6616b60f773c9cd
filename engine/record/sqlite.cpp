#include "record/sqlite.hpp"

#include <sqlite3.h>

#include <format>
#include <system_error>

namespace memwarden::record {
namespace {

constexpr int reader_busy_timeout_ms = 5000;
constexpr int writer_busy_timeout_ms = 100;

[[noreturn]] void throw_last_error(sqlite3* database) {
  const std::string_view message = sqlite3_errmsg(database);
  switch (sqlite3_errcode(database)) {
    case SQLITE_NOTADB:
      throw DatabaseError("it is damaged, or not a memwarden record");
    case SQLITE_CORRUPT:
      throw make_corruption_error(message);
    case SQLITE_BUSY:
    case SQLITE_PROTOCOL:
      throw DatabaseError("another process has it locked");
    case SQLITE_FULL:
      throw DatabaseError("the disk is full");
    case SQLITE_CANTOPEN:
    case SQLITE_IOERR:
      if (const int cause = sqlite3_system_errno(database); cause != 0)
        throw DatabaseError(std::format("{} ({})", message, std::generic_category().message(cause)));
      [[fallthrough]];
    default:
      throw DatabaseError(std::string(message));
  }
}

std::string make_file_uri(const std::filesystem::path& path) {
  std::string uri = "file://";
  for (const char byte : path.native()) uri += std::format("%{:02x}", static_cast<unsigned char>(byte));
  return uri.replace(uri.find('%'), 3, "/");
}

}  // namespace

DatabaseError make_corruption_error(std::string_view detail) {
  return DatabaseError{std::format("it is damaged ({})", detail)};
}

Statement::Statement(sqlite3_stmt* handle) : handle_(handle, sqlite3_finalize) {}

void Statement::check_status(int status) const {
  if (status != SQLITE_OK) throw_last_error(sqlite3_db_handle(handle_.get()));
}

void Statement::bind(std::int64_t value) { check_status(sqlite3_bind_int64(handle_.get(), ++bound_count_, value)); }

void Statement::bind(std::string_view text) {
  const char* start = text.empty() ? "" : text.data();  // a null pointer would bind NULL
  check_status(sqlite3_bind_text64(handle_.get(), ++bound_count_, start, text.size(), SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Statement::bind(Blob blob) {
  check_status(
      sqlite3_bind_blob64(handle_.get(), ++bound_count_, blob.bytes.data(), blob.bytes.size(), SQLITE_TRANSIENT));
}

void Statement::bind(std::nullptr_t) { check_status(sqlite3_bind_null(handle_.get(), ++bound_count_)); }

bool Statement::step() {
  const int status = sqlite3_step(handle_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) check_status(status);
  return status == SQLITE_ROW;
}

void Statement::execute() {
  while (step()) {
  }
}

bool Statement::execute_write() {
  execute();
  return sqlite3_changes(sqlite3_db_handle(handle_.get())) > 0;
}

std::int64_t Statement::query_integer() {
  const std::int64_t value = step() ? get_integer(0) : 0;
  reset();
  return value;
}

void Statement::reset() {
  sqlite3_reset(handle_.get());
  bound_count_ = 0;
}

bool Statement::is_null(int column) const { return sqlite3_column_type(handle_.get(), column) == SQLITE_NULL; }

std::int64_t Statement::get_integer(int column) const { return sqlite3_column_int64(handle_.get(), column); }

std::string_view Statement::get_blob(int column) const {
  const auto* start = static_cast<const char*>(sqlite3_column_blob(handle_.get(), column));
  return {start, static_cast<std::size_t>(sqlite3_column_bytes(handle_.get(), column))};
}

Database::Database(const std::string& name, int flags) : handle_(nullptr, sqlite3_close_v2) {
  const int status = sqlite3_open_v2(name.c_str(), std::out_ptr(handle_), flags | SQLITE_OPEN_NOMUTEX, nullptr);
  if (status != SQLITE_OK) throw_last_error(handle_.get());
  // Only checkpoint() writes to the database file: closing must not write to a file that was replaced or corrupted.
  // This also preserves the -wal and -shm files, which a reader needs and may lack permission to create.
  sqlite3_db_config(handle_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  sqlite3_db_config(handle_.get(), SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
}

Database Database::open_read_only(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::path file = std::filesystem::canonical(path, error);
  if (error) throw DatabaseError(error.message());
  if (!is_regular_file(file, error)) throw DatabaseError("it is not a file");

  // A copy without its -wal or -shm file has no writer, so it needs neither locks nor a shared WAL index.
  const bool has_wal = std::filesystem::exists(file.native() + "-wal", error);
  const bool has_shm = std::filesystem::exists(file.native() + "-shm", error);
  std::string uri = make_file_uri(file);
  if (!has_wal) uri += "?immutable=1";
  if (has_wal && !has_shm) uri += "?vfs=unix-none";
  Database database(uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
  sqlite3_busy_timeout(database.handle_.get(), reader_busy_timeout_ms);
  if (has_wal && !has_shm) database.execute("PRAGMA locking_mode = EXCLUSIVE");
  // Scans read each page once, and are faster with a page cache that fits in the CPU's cache.
  database.execute("PRAGMA cache_size = -256");
  return database;
}

Database Database::open_read_write(const std::filesystem::path& path) {
  Database database(absolute(path), SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
  sqlite3_busy_timeout(database.handle_.get(), writer_busy_timeout_ms);
  return database;
}

Statement Database::prepare(const std::string& sql) const {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK)
    throw_last_error(handle_.get());
  return Statement(statement);
}

void Database::execute(const std::string& sql) const {
  if (sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) throw_last_error(handle_.get());
}

std::int64_t Database::get_last_row_id() const { return sqlite3_last_insert_rowid(handle_.get()); }

void Database::checkpoint() const {
  const int status = sqlite3_wal_checkpoint_v2(handle_.get(), nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr);
  if (status != SQLITE_OK && status != SQLITE_BUSY) throw_last_error(handle_.get());
}

}  // namespace memwarden::record
