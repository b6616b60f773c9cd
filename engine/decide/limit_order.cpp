#include "decide/limit_order.hpp"

#include <algorithm>

namespace memwarden {
namespace {

// A write cannot be interrupted while it reclaims, and two must never overlap. Short ones let a newer target take over.
constexpr Bytes max_reclaim_per_write = 32_MiB;

}  // namespace

std::optional<LimitWrite> get_next_write(const Limits& limits, const Limits& target, Bytes memory_current) {
  const auto make_write = [&](LimitFile file, bool may_block = false) {
    return LimitWrite{.file = file, .value = get_limit(target, file), .may_block = may_block};
  };
  if (target.frozen && !limits.frozen) return make_write(LimitFile::freeze);
  if (target.max > limits.max) return make_write(LimitFile::max);
  if (target.swap != limits.swap) return make_write(LimitFile::swap);
  if (target.high < limits.high) {
    const Bytes start = std::min(limits.high, memory_current).round_up(1_MiB);
    const Bytes value = std::max(target.high, get_excess(start, max_reclaim_per_write));
    return LimitWrite{.file = LimitFile::high, .value = value, .may_block = value < memory_current};
  }
  // Usage that reclaim at memory.high left above the target is a new burst, which this write would kill.
  const bool would_kill_burst = target.high < target.max && target.max < memory_current;
  // memory.high is raised only once memory.max is in place.
  if (target.max < limits.max && !would_kill_burst) return make_write(LimitFile::max, target.max < memory_current);
  if (target.high > limits.high) return make_write(LimitFile::high, target.high < memory_current);
  if (limits.frozen && !target.frozen) return make_write(LimitFile::freeze);
  return std::nullopt;
}

}  // namespace memwarden
