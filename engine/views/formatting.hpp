// Formatting and output that the views share.
#pragma once

#include <cstdio>
#include <string>

#include "record/run.hpp"

namespace memwarden::views {

// "2027-01-05 17:57:18 UTC"
std::string format_time(WallTime time);
// "1 job", "2 jobs"
std::string format_count(std::int64_t count, std::string_view noun);
// The short id, or the id if there is none; escaped.
std::string format_job_id(const JobIdentity& job);
// The rule's name, escaped, or "[default]".
std::string format_rule_name(const JobPolicy& job_policy);
// "304 MiB" or "at least 304 MiB"
std::string format_peak(const record::Run& run);

// These throw std::system_error if the write fails.
void write_output(std::string_view text, std::FILE* stream = stdout);
void flush_output(std::FILE* stream = stdout);

}  // namespace memwarden::views
