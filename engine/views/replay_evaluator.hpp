// Evaluates a recorded run under another policy, with the daemon's decision code.
#pragma once

#include <optional>
#include <string_view>

#include "record/run.hpp"

namespace memwarden::views {

enum class ReplayOutcome : std::uint8_t { hold, pass, unknown };

// "hold", "pass" or "unknown"
std::string_view get_name(ReplayOutcome outcome);

struct ReplayResult {
  ReplayOutcome outcome = ReplayOutcome::pass;
  std::optional<Violation> violation;
  Bytes peak;                      // under the new metric
  std::string_view unknown_cause;  // static text; empty unless the outcome is unknown
};

// The daemon's decision. Any violation is a hold, also in a dry run. A run that the kernel killed first is unknown.
ReplayOutcome get_live_outcome(const record::Run& run);
ReplayResult replay_run(const record::Run& run, const JobPolicy& job_policy);

}  // namespace memwarden::views
