#include <gmock/gmock.h>

#include "decide/limit_restore.hpp"

namespace memwarden {
namespace {

constexpr Limits original_limits{.high = 150_MiB, .max = 200_MiB};

RestoreCandidate make_candidate(const MemoryUsage& usage, bool may_burst = false) {
  return {.original = original_limits,
          .usage = usage,
          .request = 200_MiB,
          .fallback_memory_max = 360_MiB,
          .may_burst = may_burst};
}

TEST(LimitRestore, NeverSetsALimitBelowUsage) {
  const auto restore = [](const RestoreCandidate& candidate) {
    return compute_restored_limits({&candidate, 1}, 10_GiB).at(0);
  };
  EXPECT_EQ(restore(make_candidate({.anon = 100_MiB, .inactive_file = 1_GiB})), original_limits);
  EXPECT_EQ(restore(make_candidate({.anon = 250_MiB})), Limits{.max = 360_MiB});
  EXPECT_EQ(restore(make_candidate({.anon = 500_MiB})), Limits{.max = 600_MiB});
  EXPECT_EQ(restore(make_candidate({.anon = 10_MiB}, true)).max, 360_MiB);
}

TEST(LimitRestore, SharesAvailableMemoryAmongJobsOverTheirLimitFirst) {
  const std::array candidates{make_candidate({.anon = 100_MiB}, true), make_candidate({.anon = 250_MiB}),
                              make_candidate({.anon = 250_MiB})};
  const auto limits = compute_restored_limits(candidates, 200_MiB);
  EXPECT_EQ(limits.at(0), original_limits);
  EXPECT_EQ(limits.at(1), limits.at(2));
  EXPECT_GT(limits.at(1).max, 290_MiB);
  EXPECT_LE(limits.at(1).max, 300_MiB);
  EXPECT_GT(compute_restored_limits(candidates, {}).at(1).max, 250_MiB);
}

}  // namespace
}  // namespace memwarden
