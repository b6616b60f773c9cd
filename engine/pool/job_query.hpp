// Selects and reads jobs from the local schedd's queue and history.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "pool/job_ad.hpp"

namespace memwarden::pool {

struct JobQuery {
  std::string job_or_cluster_id;         // satisfies is_job_or_cluster_id, or is empty
  std::vector<std::string> constraints;  // ClassAd expressions, all of which must be true
  std::optional<WallTime> since;         // only jobs that are running, or whose status changed at or after this time
  std::vector<std::string> matched_attribute_names;  // read into JobIdentity::attributes
  bool stops_at_first_match = false;
};

// True for "12" and "12.0".
bool is_job_or_cluster_id(std::string_view text);
// A duration before `now`, or a UTC date with an optional time. Throws std::runtime_error.
WallTime parse_since(const std::string& text, WallTime now);
WallTime get_current_wall_time();

// Visits the queue and then the history, and each job once.
void for_each_job_ad(const JobQuery& query, const std::function<void(const JobAd&)>& visit);

}  // namespace memwarden::pool
