// RAII wrappers for SQLite that throw DatabaseError.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace memwarden::record {

// The message names the cause, but not the file.
class DatabaseError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

DatabaseError make_corruption_error(std::string_view detail);

struct Blob {
  std::string_view bytes;
};

class Statement {
 public:
  explicit Statement(sqlite3_stmt* handle);

  // Resets the statement, and binds `values` to its first parameters.
  template <typename... Values>
  Statement& reset_and_bind(const Values&... values) {
    reset();
    (bind(values), ...);
    return *this;
  }
  // Binds the next parameter.
  void bind(std::int64_t value);
  void bind(std::string_view text);
  void bind(Blob blob);
  void bind(std::nullptr_t);

  // Returns false after the last row.
  bool step();
  void execute();
  // Returns false if the statement changed no row.
  bool execute_write();
  // The first column of the first row, or 0.
  std::int64_t query_integer();
  void reset();

  [[nodiscard]] bool is_null(int column) const;
  [[nodiscard]] std::int64_t get_integer(int column) const;
  // Valid until the next step.
  [[nodiscard]] std::string_view get_blob(int column) const;

 private:
  void check_status(int status) const;

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
  int bound_count_ = 0;
};

class Database {
 public:
  // Needs no write permission, and creates no file.
  static Database open_read_only(const std::filesystem::path& path);
  static Database open_read_write(const std::filesystem::path& path);

  [[nodiscard]] Statement prepare(const std::string& sql) const;
  void execute(const std::string& sql) const;
  [[nodiscard]] std::int64_t query_integer(const std::string& sql) const { return prepare(sql).query_integer(); }
  [[nodiscard]] std::int64_t get_last_row_id() const;
  // Copies the write-ahead log into the database file, as far as open read transactions allow.
  void checkpoint() const;

 private:
  Database(const std::string& name, int flags);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace memwarden::record
