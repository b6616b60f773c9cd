#include "batch/htcondor/job_identification.hpp"

#include <algorithm>

namespace memwarden {
namespace {

using namespace std::chrono_literals;

// Jobs often start in batches, and one query identifies them all.
constexpr Duration batching_delay = 200ms;
constexpr Duration slot_file_timeout = 1500ms;
constexpr Duration min_identification_retry = 2s;
constexpr Duration max_identification_retry = 30s;
// An unidentified job at its hard limit is frozen, so it cannot wait for ever.
constexpr Duration identification_timeout = 3min;

}  // namespace

const SlotAd* find_slot_ad(std::span<const SlotAd> slots, std::string_view cgroup_name,
                           const std::optional<DockerUniverseName>& container) {
  const auto found = std::ranges::find_if(slots, [&](const SlotAd& slot) {
    if (!container) return is_cgroup_of_slot(cgroup_name, slot.job.slot);
    return slot.job.slot.starts_with(container->slot + '@') &&
           (slot.job.id.empty() || slot.job.short_id == container->job_id);
  });
  return found == slots.end() ? nullptr : &*found;
}

IdentificationState begin_identification(Time now, bool may_have_slot_file) {
  return {.start_time = now,
          .timeout_origin = now,
          .next_query_time = now + (may_have_slot_file ? slot_file_timeout : batching_delay)};
}

IdentificationUpdate update_identification(IdentificationState state, Time now) {
  if (state.is_identified) return {.state = state};
  const Duration age = now - state.start_time;
  const bool needs_query = now >= state.next_query_time;
  if (needs_query)
    state.next_query_time = now + std::clamp(age / 4, min_identification_retry, max_identification_retry);
  const bool has_just_timed_out =
      now - state.timeout_origin >= identification_timeout && !std::exchange(state.has_timed_out, true);
  return {.state = state, .needs_query = needs_query, .has_just_timed_out = has_just_timed_out};
}

}  // namespace memwarden
