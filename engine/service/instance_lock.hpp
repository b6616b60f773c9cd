// The locks in /run/memwarden, which allow one enforcing daemon and one dry run.
#pragma once

#include "base/file.hpp"

namespace memwarden {

inline constexpr std::string_view run_directory = "/run/memwarden";

enum class RunMode : std::uint8_t { enforcing, dry_run };

// Such as /run/memwarden/enforcing.lock.
std::string get_run_path(RunMode mode, std::string_view extension);
// Closed if another process has the lock.
Fd acquire_instance_lock(RunMode mode);
bool is_instance_running(RunMode mode);

}  // namespace memwarden
