// Job ads of simulated jobs, for tests and benchmarks.
#pragma once

#include <format>
#include <functional>
#include <map>

#include "memwarden/usage_history.hpp"

namespace memwarden::pool {

// Attribute names, and their values in ClassAd syntax.
using AdText = std::map<std::string, std::string>;
using UsageFunction = std::function<Bytes(Duration since_start)>;

inline constexpr std::int64_t simulated_start_date = 1'790'000'000;

inline std::string add_quotes(std::string_view text) { return std::format(R"("{}")", text); }

inline void set_job_id(AdText& ad, std::int64_t cluster_id, std::int64_t proc_id) {
  ad["ClusterId"] = std::to_string(cluster_id);
  ad["ProcId"] = std::to_string(proc_id);
  ad["GlobalJobId"] = std::format(R"("ap.example#{}.{}#{}")", cluster_id, proc_id, simulated_start_date);
}

// The ad of job 1.0 after the real enforcement code has run it under the default policy: completed, or held.
inline AdText simulate_job_ad(Bytes request, Duration duration, const UsageFunction& get_usage,
                              Duration sample_interval = std::chrono::seconds{1}) {
  const JobPolicy job_policy = resolve_job_policy({}, {.request = request});
  UsageHistory history;
  EnforcementState state;
  for (Duration elapsed{}; elapsed <= duration && !state.violation; elapsed += sample_interval) {
    const JobSample sample{.time = Time{elapsed}, .usage = {.anon = get_usage(elapsed), .inactive_file = 20_MiB}};
    state = evaluate_sample(job_policy, state, sample, {}).state;
    history.add_sample(elapsed, sample);
  }
  const Bytes peak = state.peak.usage.get_usage(job_policy.metric);
  const std::int64_t run_seconds = history.get_duration() / std::chrono::seconds{1};
  AdText ad{{"Owner", R"("alice")"},
            {"JobUniverse", "5"},
            {"JobStatus", state.violation ? "5" : "4"},
            {"LastJobStatus", "2"},
            {"NumShadowStarts", "1"},
            {"LastRemoteHost", R"("slot1_1@node1")"},
            {"RequestCpus", "1"},
            {"RequestMemory", std::to_string(request.to_mib())},
            {"MemoryProvisioned", std::to_string(request.to_mib())},
            {"JobCurrentStartDate", std::to_string(simulated_start_date)},
            {"EnteredCurrentStatus", std::to_string(simulated_start_date + run_seconds)},
            {"LastRemoteWallClockTime", std::format("{}.0", run_seconds)},
            {"ChirpMemwardenPeakMB", std::to_string(peak.to_mib())},
            {"ChirpMemwardenSuggestedMB", std::to_string(suggest_request(job_policy, peak).to_mib())},
            {"ChirpMemwardenState", add_quotes(get_name(state.phase))},
            {"ChirpMemwardenHistory", add_quotes(history.encode(job_policy, state, true, {}))}};
  set_job_id(ad, 1, 0);
  if (state.violation) {
    ad["HoldReasonCode"] = "21";
    ad["HoldReasonSubCode"] = "102";
    ad["HoldReason"] = ad["ChirpMemwardenHoldReason"] = add_quotes(format_hold_reason(job_policy, *state.violation));
  }
  return ad;
}

// As in a history file, without the banner line.
inline std::string format_long_ad(const AdText& ad) {
  std::string text;
  for (const auto& [name, value] : ad) text.append(name).append(" = ").append(value).push_back('\n');
  return text;
}

}  // namespace memwarden::pool
