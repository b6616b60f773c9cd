// The record's tables and format version.
#pragma once

#include "record/sqlite.hpp"

namespace memwarden::record {

inline constexpr std::int64_t application_id = 0x4d656d57;  // "MemW"
inline constexpr std::int64_t format_version = 2;

// Returns 0 for an empty database. Throws if `database` is not a record, or if its format is newer than ours.
[[nodiscard]] std::int64_t read_format_version(const Database& database);
// Creates or migrates the tables in one transaction, which is left open if this throws.
void migrate_schema(const Database& database);

[[noreturn]] void throw_out_of_range(std::string_view type_name, std::int64_t value);

}  // namespace memwarden::record
