// Writes batches to the record file, and applies retention. Every call may block and may throw.
#pragma once

#include "record/sqlite.hpp"
#include "record/write_buffer.hpp"

namespace memwarden::record {

// One daemon process.
struct Session {
  std::int64_t key = 0;
  std::string node;
};

// Destroy the Writer after an exception, to roll back its open transaction.
class Writer {
 public:
  // Creates the record, or migrates it to the current format.
  Writer(RecordSettings settings, Session session);

  // Writes `batch` in one transaction.
  void write_batch(const Batch& batch);
  // Enforces `retention` and `max_size`, then checkpoints so that the file is complete without its write-ahead log.
  void apply_retention(WallTime now);
  // True if another process has moved, removed or written the file since the last checkpoint.
  [[nodiscard]] bool was_modified_externally() const { return read_fingerprint() != fingerprint_; }

 private:
  using Fingerprint = std::array<std::int64_t, 4>;
  [[nodiscard]] Fingerprint read_fingerprint() const;
  [[nodiscard]] bool is_wal_too_large() const;
  void write_run(RunKey key, const RunUpdate& update);
  void write_attributes(std::int64_t run_id, const JobIdentity& job);
  void write_events(std::int64_t run_id, const std::vector<RunEvent>& events);
  void merge_chunks(std::int64_t run_id);

  RecordSettings settings_;
  Session session_;
  Database database_;
  Statement select_run_, insert_run_, update_description_, update_progress_, insert_violation_, insert_chunk_,
      insert_node_row_, delete_attributes_, insert_attribute_;
  std::int64_t session_id_ = 0;
  WallTime last_expiry_time_;
  Fingerprint fingerprint_{};
};

}  // namespace memwarden::record
