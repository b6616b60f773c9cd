// What /proc reports of one process.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace memwarden {

// A pid is reused, but not with the same start time.
struct ProcessId {
  pid_t pid = 0;
  std::uint64_t start_ticks = 0;
  friend constexpr bool operator==(const ProcessId&, const ProcessId&) = default;
};

struct ProcessStatus {
  ProcessId id;
  pid_t parent = 0;
  uid_t real_uid = 0;
  std::string name;
  std::uint64_t caught_signals = 0, blocked_signals = 0, pending_signals = 0;
};

constexpr bool contains_signal(std::uint64_t mask, int signal) { return ((mask >> (signal - 1U)) & 1U) != 0; }

}  // namespace memwarden
