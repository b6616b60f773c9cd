// The mapping of fields to columns. The schema, its migration, the writes and the reads all derive from it.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <format>
#include <string>
#include <type_traits>

#include "record/run.hpp"
#include "record/schema.hpp"

namespace memwarden::record {

struct Column {
  std::string_view name;
  std::int64_t first_version = 1;  // in a record of an earlier format version, it reads as zero
};

template <typename Row, typename Unqualified>
concept MaybeConst = std::same_as<std::remove_const_t<Row>, Unqualified>;

void for_each_column(MaybeConst<MemoryUsage> auto& usage, auto&& visit) {
  visit({"heap"}, usage.anon);
  visit({"shared"}, usage.shmem);
  visit({"other"}, usage.other);
  visit({"warm_cache"}, usage.active_cache);
  visit({"cold_cache"}, usage.inactive_file);
  visit({"swap"}, usage.swap);
  visit({"swap_cached", 2}, usage.swap_cached);
}

void for_each_column(MaybeConst<JobPolicy> auto& job_policy, auto&& visit) {
  visit({"rule"}, job_policy.rule);
  visit({"metric"}, job_policy.metric);
  visit({"base"}, job_policy.request);
  visit({"soft"}, job_policy.soft);
  visit({"hard"}, job_policy.hard);
  visit({"swap_allowed"}, job_policy.swap);
  visit({"grace"}, job_policy.grace);
  visit({"enforce"}, job_policy.enforce);
  visit({"during_grace"}, job_policy.during_grace);
  visit({"warn_signal"}, job_policy.warn_signal);
  visit({"pressure"}, job_policy.pressure);
  visit({"pressure_for"}, job_policy.pressure_for);
  visit({"soft_is_fixed", 2}, job_policy.soft_is_fixed);
  visit({"hard_is_fixed", 2}, job_policy.hard_is_fixed);
  visit({"victim", 2}, job_policy.victim);
  visit({"guaranteed", 2}, job_policy.guaranteed);
}

// JobIdentity::attributes has its own table.
void for_each_column(MaybeConst<RunDescription> auto& description, auto&& visit) {
  visit({"started"}, description.start.wall);
  visit({"started_at"}, description.start.monotonic);
  visit({"job_id"}, description.job.id);
  visit({"short_id"}, description.job.short_id);
  visit({"attempt"}, description.job.run);
  visit({"owner"}, description.job.owner);
  visit({"job_group"}, description.job.group);
  visit({"universe"}, description.job.universe);
  visit({"slot"}, description.job.slot);
  visit({"request"}, description.job.request);
  visit({"own_signal"}, description.job.warn_signal);
  visit({"cpus", 2}, description.job.cpus);
  visit({"gpus", 2}, description.job.gpus);
  visit({"wants_guaranteed", 2}, description.job.wants_guaranteed);
  for_each_column(description.job_policy, visit);
  visit({"enforced"}, description.is_enforced);
  visit({"overcommitted", 2}, description.is_overcommitted);
}

void for_each_column(MaybeConst<RunProgress> auto& progress, auto&& visit) {
  visit({"seen_at"}, progress.last_sample_time);
  for_each_column(progress.peak.usage, visit);
  visit({"possible_peak"}, progress.peak.possible);
  visit({"ending"}, progress.exit_cause);
  visit({"samples_lost"}, progress.samples_lost);
  visit({"stall_time", 2}, progress.stall_time);
}

void for_each_column(MaybeConst<ViolationRecord> auto& record, auto&& visit) {
  visit({"cause"}, record.violation.cause);
  visit({"judged_at"}, record.violation.time);
  for_each_column(record.violation.usage, visit);
  visit({"at_least"}, record.violation.is_lower_bound);
  visit({"lasted"}, record.violation.duration);
  visit({"growth_per_minute", 2}, record.violation.growth_per_minute);
  for_each_column(record.job_policy, visit);
  visit({"enforced"}, record.is_enforced);
}

void for_each_column(MaybeConst<RunEvent> auto& event, auto&& visit) {
  visit({"at", 2}, event.time);
  visit({"text", 2}, event.text);
}

void for_each_column(MaybeConst<NodeRow> auto& row, auto&& visit) {
  visit({"at"}, row.time);
  visit({"total"}, row.totals.sample.total);
  visit({"available"}, row.totals.sample.available);
  visit({"unaccounted"}, row.totals.sample.unaccounted);
  visit({"swap_total"}, row.totals.sample.swap_total);
  visit({"swap_free"}, row.totals.sample.swap_free);
  visit({"level"}, row.totals.level);
  visit({"jobs"}, row.totals.job_count);
  visit({"requested"}, row.totals.requested);
  visit({"needed"}, row.totals.usage);
  visit({"lent", 2}, row.totals.lent);
  visit({"overcommitted_jobs", 2}, row.totals.overcommitted_job_count);
}

// Formats each column of Row with first_version in [min_version, max_version], and joins them with `separator`.
// In `pattern`, {0} is the column's name and {1} its type.
template <typename Row>
std::string format_column_list(std::string_view pattern = "{0}", std::int64_t max_version = format_version,
                               std::int64_t min_version = 1, std::string_view separator = ", ") {
  std::string list;
  const Row row{};
  for_each_column(row, [&]<typename Field>(Column column, const Field&) {
    if (column.first_version < min_version || column.first_version > max_version) return;
    const std::string_view type = std::same_as<Field, std::string> ? "TEXT" : "INTEGER";
    if (!list.empty()) list += separator;
    list += std::vformat(pattern, std::make_format_args(column.name, type));
  });
  return list;
}

inline constexpr double stored_units_per_percent = 10'000;

// A stored value beyond these is corrupt, and must not reach a switch or a sum.
constexpr Metric get_last_enumerator(Metric /*tag*/) { return Metric::total; }
constexpr Enforce get_last_enumerator(Enforce /*tag*/) { return Enforce::never; }
constexpr DuringGrace get_last_enumerator(DuringGrace /*tag*/) { return DuringGrace::throttle; }
constexpr Victim get_last_enumerator(Victim /*tag*/) { return Victim::payload; }
constexpr ViolationType get_last_enumerator(ViolationType /*tag*/) { return ViolationType::evicted; }
constexpr ExitCause get_last_enumerator(ExitCause /*tag*/) { return ExitCause::oom_killed; }
constexpr NodeMemoryLevel get_last_enumerator(NodeMemoryLevel /*tag*/) { return NodeMemoryLevel::critical; }
inline constexpr std::int64_t max_stored_integer = Bytes::unlimited().count * 2;

template <typename Field>
void bind_field(Statement& statement, const Field& field) {
  if constexpr (std::same_as<Field, std::string>)
    statement.bind(field);
  else if constexpr (requires { field.has_value(); })
    field ? bind_field(statement, *field) : statement.bind(nullptr);
  else if constexpr (std::same_as<Field, Bytes>)
    statement.bind(std::clamp(field.count, -max_stored_integer, max_stored_integer));
  else if constexpr (std::same_as<Field, Percent>)
    statement.bind(std::int64_t{std::llround(field.value * stored_units_per_percent)});
  else if constexpr (std::same_as<Field, Duration>)
    statement.bind(field.count());
  else if constexpr (requires { field.time_since_epoch(); })
    statement.bind(field.time_since_epoch().count());
  else
    statement.bind(static_cast<std::int64_t>(field));
}

template <typename Field>
Field decode_integer(std::int64_t value) {
  if (value < -max_stored_integer || value > max_stored_integer) throw_out_of_range("integer", value);
  if constexpr (std::is_enum_v<Field>)
    if (value < 0 || value > std::to_underlying(get_last_enumerator(Field{}))) throw_out_of_range("enum value", value);

  if constexpr (std::same_as<Field, Percent>)
    return {static_cast<double>(value) / stored_units_per_percent};
  else if constexpr (std::same_as<Field, Time> || std::same_as<Field, WallTime>)
    return Field{Duration{value}};
  else
    return static_cast<Field>(value);
}

template <typename Field>
void read_field(const Statement& statement, int index, Field& field) {
  if constexpr (std::same_as<Field, std::string>)
    field = statement.get_blob(index);
  else if constexpr (requires { field.has_value(); })
    field =
        statement.is_null(index) ? Field{} : decode_integer<typename Field::value_type>(statement.get_integer(index));
  else
    field = decode_integer<Field>(statement.get_integer(index));
}

// Binds the fields of `row` to the next parameters of `statement`.
void bind_columns(Statement& statement, const auto& row) {
  for_each_column(row, [&](Column, const auto& field) { bind_field(statement, field); });
}

// Reads the columns that format `version` has into `row`, starting at `index`. Returns the index after the last.
int read_columns(const Statement& statement, int index, auto& row, std::int64_t version = format_version) {
  for_each_column(row, [&](Column column, auto& field) {
    if (column.first_version <= version) read_field(statement, index++, field);
  });
  return index;
}

}  // namespace memwarden::record
