// The `advise` command.
#pragma once

#include "pool/job_query.hpp"

namespace memwarden::pool {

struct JobSelector {
  std::optional<std::string> cluster_or_name;  // a cluster id, a job id, or else a batch name or an owner
  std::optional<std::string> batch_name, owner;
};

// Prints one request for the jobs that match both `selector` and `query`. Throws std::runtime_error if none of them has
// measurements.
void print_advice(const JobSelector& selector, JobQuery query, bool as_json);

}  // namespace memwarden::pool
