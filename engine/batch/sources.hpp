#pragma once

#include "memwarden/job_source.hpp"

namespace memwarden {

// Each child of `root` is a job, and its name is its id.
std::unique_ptr<JobSource> make_cgroup_source(Host& host, const std::string& root, SourceEventSink sink);
std::unique_ptr<JobSource> make_htcondor_source(Host& host, const Policy& policy, bool is_dry_run,
                                                SourceEventSink sink);

}  // namespace memwarden
