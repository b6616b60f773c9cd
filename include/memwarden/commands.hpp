// The commands for an execute node. Each throws std::runtime_error with a message for the user.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "memwarden/policy.hpp"

namespace memwarden {

using PolicyPath = std::optional<std::filesystem::path>;

// Until SIGTERM, which restores the jobs' limits, or SIGUSR2, which leaves them for the next daemon.
void run_daemon(Policy policy, const PolicyPath& policy_path, bool is_dry_run);
// The unit runs this after the daemon has exited, for any reason.
void release_jobs();
// The startd runs this. It copies each version of the machine ad to stdout, until stdout is closed.
void run_publisher();
// Returns the command's exit status.
int exec_command(Policy policy, Bytes request, std::vector<std::string> command);
// As JSON: the enforcing daemon's, or else a dry run's.
std::string fetch_status();
// Empty `changes` clear the override. Returns the daemon's confirmation.
std::string override_job(const std::string& job, const PolicyOverride& changes);
// Prints each check, with the fix for each fault. True if there is none.
bool run_doctor(const PolicyPath& policy_path);

}  // namespace memwarden
