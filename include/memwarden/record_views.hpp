// The commands that read recorded runs. Each prints to stdout, and throws std::runtime_error with a message for the
// user.
#pragma once

#include <filesystem>
#include <string>

#include "memwarden/policy.hpp"

namespace memwarden {
namespace views {
class RunSource;
}

void explain_job(const views::RunSource& source, const std::string& job_id);
void replay_jobs(const views::RunSource& source, const Policy& policy, bool as_json);
// An empty `output_path` means stdout. With `as_json`, writes only the summary.
void write_report(const views::RunSource& source, const std::filesystem::path& output_path, bool as_json = false);

}  // namespace memwarden
