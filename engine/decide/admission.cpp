// Overcommit: what each job is predicted to use, which jobs are guaranteed, and how much more the node can take.
#include <algorithm>
#include <tuple>

#include "memwarden/node_state.hpp"

namespace memwarden {
namespace {

constexpr std::int64_t peak_margin_percent = 103;

// A growing job is taken to go on growing for another warmup. A peak counts for less as it ages, since jobs do not
// return to their peaks together.
Bytes predict_usage(const NodeSettings& settings, const JobState& state, Bytes request, Time now) {
  const EnforcementState& enforcement = state.enforcement;
  const Bytes usage = enforcement.usage.get_unreclaimable();
  if (now - state.start.value_or(RunStart{}).monotonic < settings.warmup) return std::max(request, usage);
  const Bytes growth_per_second = get_growth_per_minute(state.job_policy, enforcement) / 60;
  const std::int64_t horizon = std::min<Duration>(settings.warmup, std::chrono::hours{1}) / std::chrono::seconds{1};
  const Duration peak_age = now - enforcement.last_peak_time;
  const std::int64_t peak_weight_percent = settings.warmup * 100 / std::max(settings.warmup + peak_age, Duration{1});
  const Bytes below_peak = get_excess(enforcement.unreclaimable_peak.get_unreclaimable(), usage);
  const Bytes predicted = (usage + below_peak.scale_percent(peak_weight_percent)).scale_percent(peak_margin_percent) +
                          growth_per_second * horizon;
  return std::max(std::min(predicted, request), usage);
}

}  // namespace

JobSummary summarize_job(const NodeSettings& settings, JobKey key, const JobState& state, const NodeSample& node) {
  const EnforcementState& enforcement = state.enforcement;
  const JobPolicy& job_policy = state.job_policy;
  const bool is_unkillable = enforcement.phase == Phase::unkillable;
  const bool is_killing_payload = state.payload_kill.is_pending || node.time < state.payload_kill.next_kill_time;
  const bool can_terminate = job_policy.enforce != Enforce::never && !is_unkillable;
  const Bytes request = job_policy.request.is_limited() ? job_policy.request : enforcement.usage.get_unreclaimable();
  return {.key = key,
          .unreclaimable_bytes = enforcement.usage.get_unreclaimable(),
          .usage_over_request = get_usage_over_request(job_policy, enforcement, node.has_free_swap()),
          .can_terminate = can_terminate,
          .is_identified = state.mode == EnforcementMode::enforced,
          .is_terminating = (is_terminating(enforcement.phase) && !is_unkillable) || is_killing_payload,
          .start_time = state.start.value_or(RunStart{}).monotonic,
          .cpus = std::max(state.identity.cpus, 1),
          .request = request,
          // A job that cannot be evicted may use its whole request at any time.
          .predicted_usage = can_terminate && !job_policy.guaranteed
                                 ? predict_usage(settings, state, request, node.time)
                                 : std::max(request, enforcement.usage.get_unreclaimable()),
          .needs_guarantee = state.identity.wants_guaranteed || state.identity.universe == "parallel" ||
                             (!can_terminate && state.mode != EnforcementMode::pending),
          .refuses_overcommit = job_policy.guaranteed,
          .is_overcommitted = state.is_overcommitted};
}

void assign_guarantees(std::span<JobSummary> jobs, Bytes ram) {
  // A new job is not yet marked as overcommitted, and is the youngest, so it cannot displace a guaranteed one.
  std::ranges::sort(jobs, {}, [](const JobSummary& job) {
    return std::tuple{!job.needs_guarantee, job.is_overcommitted, job.start_time, job.key};
  });
  Bytes guaranteed;
  for (JobSummary& job : jobs) {
    job.is_overcommitted = !job.needs_guarantee && guaranteed + job.request > ram;
    if (!job.is_overcommitted) guaranteed += job.request;
  }
}

Admission compute_admission(const NodeSettings& settings, const NodeSample& sample, Bytes ram,
                            std::span<const JobSummary> jobs) {
  Admission admission;
  Bytes requested;
  Bytes expected_growth;
  for (const JobSummary& job : jobs) {
    requested += job.request;
    expected_growth += get_excess(job.predicted_usage, job.unreclaimable_bytes);
    if (job.is_overcommitted) admission.lent += job.request;
  }
  const Bytes measured_room = get_excess(sample.available, get_reserve(settings, sample) + expected_growth);
  // What fits in RAM by requests would have been admitted without overcommit.
  admission.room = std::max(measured_room, get_excess(ram, requested));
  admission.capacity = requested + admission.room;
  return admission;
}

}  // namespace memwarden
