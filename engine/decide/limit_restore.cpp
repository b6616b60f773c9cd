#include "decide/limit_restore.hpp"

#include <algorithm>

namespace memwarden {
namespace {

Bytes get_needed_usage(const RestoreCandidate& candidate) { return candidate.usage.get_usage(Metric::unreclaimable); }

// The margin covers the job's code in the page cache, and growth during the write.
Bytes get_min_memory_max(const RestoreCandidate& candidate) {
  const Bytes usage = get_needed_usage(candidate);
  return usage > candidate.original.max ? (usage.scale_percent(102) + 8_MiB).round_up(1_MiB) : candidate.original.max;
}

Bytes get_requested_room(const RestoreCandidate& candidate) {
  const Bytes usage = get_needed_usage(candidate);
  if (!candidate.may_burst && usage <= candidate.original.max) return {};
  const Bytes ceiling = std::max(candidate.fallback_memory_max, usage.scale_percent(120).round_up(1_MiB));
  return get_excess(ceiling, get_min_memory_max(candidate));
}

bool is_over_original_limit(const RestoreCandidate& candidate) {
  return get_needed_usage(candidate) > candidate.original.max;
}

}  // namespace

std::vector<Limits> compute_restored_limits(std::span<const RestoreCandidate> candidates, Bytes available) {
  std::vector<Limits> restored;
  for (const RestoreCandidate& candidate : candidates) {
    Limits& limits = restored.emplace_back(candidate.original);
    limits.max = get_min_memory_max(candidate);
    if (get_needed_usage(candidate) > limits.high) limits.high = Bytes::unlimited();
    const Bytes claim = limits.max.is_limited() ? limits.max : candidate.request;
    if (claim.is_limited()) available = get_excess(available, get_excess(claim, get_needed_usage(candidate)));
  }
  // The cgroups that are already over their original limit come first, and each group shares in proportion.
  for (const bool is_over : {true, false}) {
    Bytes total_room;
    for (const RestoreCandidate& candidate : candidates) {
      if (is_over_original_limit(candidate) == is_over) total_room += get_requested_room(candidate);
    }
    const std::int64_t percent = total_room > available ? available.count * 100 / total_room.count : 100;
    for (std::size_t index = 0; index < candidates.size(); ++index) {
      if (is_over_original_limit(candidates[index]) != is_over) continue;
      const Bytes room = get_requested_room(candidates[index]).scale_percent(percent);
      restored[index].max += percent == 100 ? room : 1_MiB * (room.count / (1_MiB).count);
    }
    available = get_excess(available, total_room);
  }
  return restored;
}

bool is_suspended_after_restart(const JobState& saved, bool was_suspended, bool is_frozen) {
  return is_frozen && (was_suspended || !saved.enforcement.is_frozen);
}

JobState mark_frozen(JobState saved, bool is_frozen) {
  saved.enforcement.is_frozen = is_frozen;
  return saved;
}

}  // namespace memwarden
