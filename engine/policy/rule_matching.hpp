// Evaluates the conditions of a rule. resolve_job_policy is declared in memwarden/policy.hpp.
#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "memwarden/policy.hpp"

namespace memwarden {

bool matches_glob(const std::string& glob, const std::string& value, bool ignores_case);
bool matches_job(const Match& match, const JobIdentity& job);

inline bool has_memory_request(const JobIdentity& job) { return job.request > Bytes{} && job.request.is_limited(); }

// Both bounds are inclusive. The interval is empty if min > max.
struct ValueInterval {
  std::int64_t min = 0, max = std::numeric_limits<std::int64_t>::max();
};

// The values from `min_value` up that satisfy all `comparisons`.
ValueInterval compute_matching_interval(const ComparisonList& comparisons, std::int64_t min_value);

}  // namespace memwarden
