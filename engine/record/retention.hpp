// Enforces the record's age and size limits. The unfinished runs of `session_id` are the running jobs.
#pragma once

#include "memwarden/units.hpp"
#include "record/sqlite.hpp"

namespace memwarden::record {

void delete_older_than(const Database& database, WallTime cutoff, std::int64_t session_id);
// Deletes the oldest runs first, and running jobs only when no other run remains.
void shrink_to_size(const Database& database, Bytes size, std::int64_t session_id);

}  // namespace memwarden::record
