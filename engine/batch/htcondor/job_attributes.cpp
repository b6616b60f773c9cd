#include "batch/htcondor/job_attributes.hpp"

#include <algorithm>

#include "batch/htcondor/classad.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

// A job that exits before its starter has the true peak must not be left with an earlier, lower one.
constexpr Duration min_reported_age = 1s;
constexpr Duration min_usage_update_interval = 5s;
constexpr Duration min_history_update_interval = 2s;
constexpr int no_run = -1;

Time get_start_time(const JobState& state) { return state.start.value_or(RunStart{}).monotonic; }
std::string format_peak(const JobState& state) { return std::to_string(get_peak(state).to_mib()); }
std::string format_suggestion(const JobState& state) {
  return std::to_string(suggest_request(state.job_policy, state.enforcement).to_mib());
}

}  // namespace

JobAttributes::JobAttributes(Host& host, std::string_view saved_history)
    : client_(host), history_(UsageHistory::restore(saved_history).value_or(UsageHistory{})) {}

std::string JobAttributes::encode_history(const JobState& state) const {
  return history_.encode(state.job_policy, state.enforcement, state.job_policy.enforce != Enforce::never,
                         get_start_time(state));
}

void JobAttributes::publish_usage(const JobState& state, const JobSample& sample) {
  const Time now = sample.time;
  const Duration age = now - get_start_time(state);
  history_.add_sample(age, sample);
  if (age < min_reported_age) return;

  const Bytes usage = state.enforcement.usage.get_usage(state.job_policy.metric);
  const Bytes peak = get_peak(state);
  const UsageReport last = last_report_.value_or(UsageReport{});
  const bool has_new_peak = !last_report_ || peak > last.peak.scale_percent(101);
  const bool has_changed = get_distance(usage, last.usage) > std::max(usage / 20, 1_MiB) ||
                           state.enforcement.phase != last.phase || peak.to_mib() != last.peak.to_mib();
  if (has_new_peak || (has_changed && now - last.time >= min_usage_update_interval)) enqueue_usage(state, now);
  // A history whose peak is older than ChirpMemwardenPeakMB is refreshed at the highest rate.
  const bool is_outdated = last_report_ && last_report_->time > history_time_;
  if (now - history_time_ >= std::max(min_history_update_interval, is_outdated ? 0s : age / 4))
    enqueue_history(state, now);
  client_.flush();
}

void JobAttributes::enqueue_usage(const JobState& state, Time now) {
  const Bytes usage = state.enforcement.usage.get_usage(state.job_policy.metric);
  last_report_ = {.usage = usage, .peak = get_peak(state), .phase = state.enforcement.phase, .time = now};
  client_.enqueue({.name = "ChirpMemwardenPeakMB", .expression = format_peak(state)});
  client_.enqueue({.name = "ChirpMemwardenSuggestedMB", .expression = format_suggestion(state)});
  client_.enqueue({.name = "ChirpMemwardenUsageMB", .expression = std::to_string(usage.to_mib())});
  client_.enqueue({.name = "ChirpMemwardenState", .expression = quote(get_name(state.enforcement.phase))});
}

void JobAttributes::enqueue_history(const JobState& state, Time now) {
  history_time_ = now;
  client_.enqueue({.name = std::string{usage_history_attribute}, .expression = quote(encode_history(state))});
}

void JobAttributes::publish_violation(const JobState& state, bool is_immediate) {
  const Violation violation = state.enforcement.violation.value_or(Violation{});
  const std::string reason = quote(format_hold_reason(state.job_policy, violation));
  const std::string cause = quote(get_name(violation.cause));
  enqueue_usage(state, violation.time);
  enqueue_history(state, violation.time);
  client_.enqueue({.name = "ChirpMemwardenCause", .expression = cause});
  client_.enqueue({.name = "ChirpMemwardenHoldReason", .expression = reason});
  if (violation.cause == ViolationType::evicted) {
    // The cause keeps the next run off overcommitted memory, so it must not depend on the starter's last update.
    client_.enqueue({.name = "ChirpMemwardenCause", .expression = cause, .delivery = ChirpDelivery::optional});
    client_.enqueue(
        {.expression = "memwarden: " + reason.substr(1, reason.size() - 2), .delivery = ChirpDelivery::optional});
  } else if (is_immediate) {
    for (const auto& [name, expression] :
         {std::pair<std::string, std::string>{"ChirpMemwardenSuggestedMB", format_suggestion(state)},
          {"ChirpMemwardenPeakMB", format_peak(state)},
          {"ChirpMemwardenCause", cause},
          {std::string{usage_history_attribute}, quote(encode_history(state))}}) {
      client_.enqueue({.name = name, .expression = expression, .delivery = ChirpDelivery::optional});
    }
  }
  client_.flush();
}

void JobAttributes::publish_payload_kill(const std::string& description) {
  client_.enqueue({.name = "ChirpMemwardenKilledPayload", .expression = quote(description)});
  client_.flush();
}

void JobAttributes::request_schedd_hold(const std::string& reason, int run, bool is_parallel) {
  ChirpUpdate request{.name = "ChirpMemwardenHoldRun", .expression = std::to_string(run)};
  if (is_parallel) client_.enqueue(request);
  request.delivery = ChirpDelivery::immediate;
  client_.enqueue(
      {.name = "ChirpMemwardenHoldReason", .expression = quote(reason), .delivery = ChirpDelivery::immediate});
  client_.enqueue(request);
  client_.flush();
}

void JobAttributes::withdraw_schedd_hold() {
  client_.enqueue(
      {.name = "ChirpMemwardenHoldRun", .expression = std::to_string(no_run), .delivery = ChirpDelivery::immediate});
  client_.flush();
}

}  // namespace memwarden
