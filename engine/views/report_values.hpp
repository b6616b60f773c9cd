// What the parts of the report share: a run's outcome, and conversions to the units of the JSON.
#pragma once

#include <array>
#include <nlohmann/json.hpp>

#include "record/run.hpp"

namespace memwarden::views::report {

using Json = nlohmann::ordered_json;

enum class Outcome : std::uint8_t { held, evicted, dry_run_held, dry_run_evicted };
inline constexpr std::array outcome_names{"held", "evicted", "dry_run_held", "dry_run_evicted"};

// No value if the run has no violation, or exited by itself before the hold or eviction took effect.
inline std::optional<Outcome> get_outcome(const record::Run& run) {
  if (!run.violation_record || run.get_enforcement_result() == record::EnforcementResult::completed)
    return std::nullopt;
  const bool is_eviction = run.violation_record->violation.cause == ViolationType::evicted;
  if (run.violation_record->is_enforced) return is_eviction ? Outcome::evicted : Outcome::held;
  return is_eviction ? Outcome::dry_run_evicted : Outcome::dry_run_held;
}

// An ordered_json object deep-copies its members when it grows. Reserve it if they are large.
inline Json make_reserved_object(std::size_t member_count) {
  Json object = Json::object();
  object.get_ref<Json::object_t&>().reserve(member_count);
  return object;
}

inline double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }
inline double to_hours(Duration duration) { return to_seconds(duration) / 3600; }
inline double to_gib_hours(Bytes size, Duration duration) {
  return to_hours(duration) * static_cast<double>(size.count) / static_cast<double>((1_GiB).count);
}
inline std::int64_t to_unix_seconds(WallTime time) {
  return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
}
inline Json to_bytes_or_null(Bytes size) { return size.is_limited() ? Json(size.count) : Json(); }

}  // namespace memwarden::views::report
