#include "record/retention.hpp"

#include <algorithm>
#include <format>
#include <limits>

namespace memwarden::record {
namespace {

// Each step is a transaction. Small transactions bound the write-ahead log and memory usage.
constexpr std::int64_t max_rows_per_step = 256;

constexpr std::string_view oldest_finished_runs =
    "FROM runs WHERE (ending IS NOT NULL OR session != ?1) ORDER BY started LIMIT ?2";

}  // namespace

void delete_older_than(const Database& database, WallTime cutoff, std::int64_t session_id) {
  const std::int64_t cutoff_ms = cutoff.time_since_epoch().count();
  Statement delete_runs = database.prepare(R"(
      DELETE FROM runs WHERE id IN (
        SELECT id FROM runs WHERE started < ?1 AND started + seen_at - started_at < ?1
          AND (ending IS NOT NULL OR session != ?2) LIMIT ?3))");
  bool has_deleted = false;
  while (delete_runs.reset_and_bind(cutoff_ms, session_id, max_rows_per_step).execute_write()) has_deleted = true;
  database.prepare("DELETE FROM node WHERE at < ?").reset_and_bind(cutoff_ms).execute();
  // Only unfinished runs reference their session. The cheap condition comes first, and is usually false.
  if (has_deleted)
    database
        .prepare(R"(DELETE FROM sessions WHERE id < min(?, (SELECT session FROM runs ORDER BY id LIMIT 1))
                      AND id NOT IN (SELECT DISTINCT session FROM runs WHERE ending IS NULL))")
        .reset_and_bind(session_id)
        .execute();
}

void shrink_to_size(const Database& database, Bytes size, std::int64_t session_id) {
  const std::int64_t max_page_count = size.count / database.query_integer("PRAGMA page_size");
  const auto count_pages = [&] { return database.query_integer("PRAGMA page_count"); };
  if (count_pages() <= max_page_count) return;

  const std::int64_t step = std::clamp<std::int64_t>(max_page_count / 64, 1, max_rows_per_step);
  Statement next_cutoff =
      database.prepare(std::format("SELECT coalesce(max(started), ?3) FROM (SELECT started {})", oldest_finished_runs));
  Statement delete_node_rows =
      database.prepare("DELETE FROM node WHERE at IN (SELECT at FROM node WHERE at < ? LIMIT ?)");
  Statement delete_runs =
      database.prepare(std::format("DELETE FROM runs WHERE id IN (SELECT id {})", oldest_finished_runs));
  constexpr std::int64_t no_session = -1;
  while (count_pages() - database.query_integer("PRAGMA freelist_count") > max_page_count) {
    const std::int64_t cutoff =
        next_cutoff.reset_and_bind(session_id, step, std::numeric_limits<std::int64_t>::max()).query_integer();
    if (!delete_node_rows.reset_and_bind(cutoff, max_rows_per_step).execute_write() &&
        !delete_runs.reset_and_bind(session_id, step).execute_write() &&
        !delete_runs.reset_and_bind(no_session, step).execute_write())
      break;
  }
  for (std::int64_t excess = count_pages() - max_page_count; excess > 0; excess -= max_rows_per_step)
    database.execute(std::format("PRAGMA incremental_vacuum({})", std::min(excess, max_rows_per_step)));
}

}  // namespace memwarden::record
