// `memwarden explain` on an access point.
#pragma once

#include <functional>
#include <memory>

#include "views/run_source.hpp"

namespace memwarden::pool {

// Reads the job's ad. Throws std::runtime_error if there is none, or if it has no measurements.
void explain_pool_job(const std::string& job_id);

// Uses the job's ad if `open_record` throws std::runtime_error or the record lacks the job.
void explain_with_pool_fallback(const std::function<std::unique_ptr<views::RunSource>()>& open_record,
                                const std::string& job_id);

}  // namespace memwarden::pool
