#include "decide/limit_order.hpp"

#include "unit/property.hpp"

namespace memwarden {
namespace {

Limits draw_limits() {
  const auto draw_size = [] { return draw_one_of({Bytes{}, 100_MiB, 200_MiB, 240_MiB, 4_GiB, Bytes::unlimited()}); };
  return {.high = draw_size(), .max = draw_size(), .swap = draw_size(), .frozen = draw_bool()};
}

RC_GTEST_PROP(LimitOrder, ReachesTargetWithoutGoingBelowInitialOrTargetLimits, ()) {
  const Limits initial = draw_limits();
  const Limits target = draw_limits();
  const Bytes current = 1_MiB * draw_one_of({0, 150, 1000});
  // memory.max is not lowered onto usage that reclaim at memory.high has left above it.
  Limits expected = target;
  if (target.high < target.max && target.max < current) expected.max = std::max(initial.max, target.max);
  Limits limits = initial;
  for (int write_count = 0; const auto write = get_next_write(limits, target, current); ++write_count) {
    RC_ASSERT(write_count < 64);
    Limits next = limits;
    set_limit(next, write->file, write->value);
    RC_ASSERT(next.max >= std::min(initial.max, target.max) && next.high >= std::min(initial.high, target.high));
    const bool reclaims = (next.high != limits.high && next.high < current) || next.max < std::min(limits.max, current);
    RC_ASSERT(write->may_block == reclaims);
    // A job is thawed last, and memory.high is raised only when memory.max is in place.
    if (limits.frozen && !next.frozen) RC_ASSERT(next == expected);
    if (next.high > limits.high) RC_ASSERT(next.max == expected.max);
    limits = next;
  }
  RC_ASSERT(limits == expected);
}

}  // namespace
}  // namespace memwarden
