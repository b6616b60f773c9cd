#include <gmock/gmock.h>

#include "decide/evaluation.hpp"
#include "unit/decide/sampled_job.hpp"

namespace memwarden {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

TEST(EvaluateSample, DefaultMetricExcludesCache) {
  SampledJob job{make_job_policy("grace = 0")};
  job.run_for({.anon = 20_MiB, .active_cache = 500_MiB, .inactive_file = 500_MiB}, 1h);
  EXPECT_FALSE(job.has_violation());
  EXPECT_EQ(job.get_target_limits().memory_high, 200_MiB);
}

TEST(EvaluateSample, HoldReasonStartsWithMeasuredUsage) {
  SampledJob job{make_job_policy("grace = '10s'\nhard = '200%'")};
  EXPECT_EQ(job.run_for({.anon = 298_MiB, .other = 6_MiB, .inactive_file = 50_MiB}, 1min), Transition::terminate);
  EXPECT_EQ(format_hold_reason(job.job_policy, job.get_violation()),
            "Used 304 MiB (298 heap, 6 other; cache not counted) and was over its 200 MiB request for 10 s. "
            "Request at least 384 MiB of memory.");
}

TEST(EvaluateSample, UsageOfGrowingJobIsALowerBound) {
  SampledJob job{make_job_policy("")};
  job.job_policy.rule = "cms";
  job.run_for({.anon = 100_MiB, .shmem = 201_MiB}, 1s);
  EXPECT_EQ(job.get_violation().cause, ViolationType::hard_limit);
  EXPECT_THAT(format_hold_reason(job.job_policy, job.get_violation()),
              AllOf(StartsWith("Used at least 301 MiB (100 heap, 201 shared memory"), HasSubstr("rule 'cms'")));
}

TEST(EvaluateSample, OneSampleOverHardLimitIsNoViolation) {
  SampledJob job{make_job_policy("")};
  job.add_sample({.anon = 900_MiB}, 1s);
  job.run_for({.anon = 100_MiB}, 1h);
  EXPECT_FALSE(job.has_violation());
}

TEST(EvaluateSample, FrequentBurstsExhaustGrace) {
  SampledJob job{make_job_policy("grace = '10s'")};
  while (!job.has_violation() && job.get_age() < 5min) {
    job.run_for({.anon = 10_MiB}, 4s);
    job.run_for({.anon = 250_MiB}, 2s);
  }
  EXPECT_EQ(job.get_violation().cause, ViolationType::grace_expired);
  EXPECT_LT(job.get_age(), 45s);
}

TEST(EvaluateSample, RareBurstsDoNotExhaustGrace) {
  SampledJob job{make_job_policy("grace = '10s'")};
  for (int burst = 0; burst < 20; ++burst) {
    job.run_for({.anon = 250_MiB}, 8s);
    job.run_for({.anon = 10_MiB}, 90s);
  }
  EXPECT_FALSE(job.has_violation());
}

TEST(EvaluateSample, DowntimeChargesAtMostFiveSecondsOfGrace) {
  SampledJob job{make_job_policy("")};
  job.run_for({.anon = 250_MiB}, 1s);
  job.sample.after_restart = true;
  EXPECT_LT(job.add_sample({.anon = 250_MiB}, 1h).state.grace.get_level(), 7s);
}

TEST(EvaluateSample, WhenNodeShortTerminatesOnlyOnNodeAction) {
  SampledJob job{make_job_policy("enforce = 'when-node-short'\nhard = 'none'\ngrace = '3s'")};
  job.run_for({.anon = 900_MiB}, 1h);
  EXPECT_FALSE(job.has_violation());
  job.sample.node_action = NodeAction::terminate;
  job.run_for({.anon = 900_MiB}, 1ms);
  EXPECT_THAT(format_hold_reason(job.job_policy, job.get_violation()),
              AllOf(StartsWith("Used 900 MiB"), HasSubstr("node was short")));
}

TEST(EvaluateSample, NodeActionIgnoresJobWithinRequest) {
  SampledJob job{make_job_policy("")};
  job.sample.node_action = NodeAction::terminate;
  job.run_for({.anon = 199_MiB}, 1min);
  EXPECT_FALSE(job.has_violation());
}

TEST(EvaluateSample, SwapCountsUpToTheAllowance) {
  for (const auto& [resident, expects_violation] : {std::pair{170_MiB, false}, std::pair{230_MiB, true}}) {
    SampledJob job{make_job_policy("swap = '50%'")};
    job.sample.swap_free = true;
    job.run_for({.anon = resident, .swap = 100_MiB}, 1h);
    EXPECT_EQ(job.has_violation(), expects_violation);
    EXPECT_EQ(job.get_target_limits().swap_max, 100_MiB);
  }
}

TEST(EvaluateSample, SwapCacheCausesNoViolationOrThrottling) {
  SampledJob job{make_job_policy("swap = '50%'")};
  job.sample.swap_free = true;
  job.run_for({.anon = 174_MiB, .swap = 100_MiB, .swap_cached = 31_MiB}, 1h);
  EXPECT_FALSE(job.has_violation());
  EXPECT_GT(job.get_target_limits().memory_high, 205_MiB);
}

TEST(EvaluateSample, UnusableSwapAllowanceDoesNotRaiseLimit) {
  SampledJob locked{make_job_policy("swap = '50%'")};
  locked.sample.swap_free = true;
  locked.run_for({.anon = 270_MiB}, 1h);
  EXPECT_EQ(locked.get_violation().cause, ViolationType::grace_expired);
}

TEST(EvaluateSample, ThrashingRequiresStallsCausedByOwnLimits) {
  const auto is_thrashing = [](const MemoryUsage& usage, NodeMemoryLevel node, std::string_view keys) {
    SampledJob job{make_job_policy(keys)};
    job.sample = {.time = SampledJob::start_time,
                  .stall_percent = 90,
                  .has_swap_refaults = true,
                  .swap_free = true,
                  .node_level = node};
    job.run_for(usage, 1min);
    return job.get_violation().cause == ViolationType::thrashing;
  };
  const MemoryUsage over{.anon = 200_MiB, .swap = 80_MiB};
  EXPECT_TRUE(is_thrashing(over, NodeMemoryLevel::normal, "swap = '50%'"));
  EXPECT_FALSE(is_thrashing(over, NodeMemoryLevel::low, "swap = '50%'"));
  EXPECT_FALSE(is_thrashing({.anon = 100_MiB, .swap = 80_MiB}, NodeMemoryLevel::normal, "swap = '50%'"));
  EXPECT_FALSE(is_thrashing({.anon = 210_MiB}, NodeMemoryLevel::normal, "during_grace = 'throttle'"));
}

TEST(EvaluateSample, HeldJobIsThawedToVacateAndThenKilled) {
  SampledJob job{make_job_policy("")};
  job.context.uses_holds = true;
  EXPECT_EQ(job.run_for({.anon = 400_MiB}, 1s), Transition::request_hold);
  EXPECT_TRUE(job.get_target_limits().frozen);
  begin_vacating(job.last.state, NodeMemoryLevel::normal, true, job.sample.time);
  job.run_for({.anon = 400_MiB}, 1s);
  EXPECT_EQ(job.last.state.phase, Phase::vacating);
  EXPECT_FALSE(job.get_target_limits().frozen);
  EXPECT_GT(job.get_target_limits().memory_high, 400_MiB);
  EXPECT_EQ(job.run_for({.anon = 400_MiB}, 1min), Transition::kill);
  EXPECT_EQ(job.add_sample({.anon = 400_MiB}, 9s).transition, Transition::kill);
  EXPECT_EQ(job.add_sample({.anon = 400_MiB}, 1s).transition, Transition::report_unkillable);
}

TEST(EvaluateSample, JobStaysFrozenUntilHoldIsAccepted) {
  SampledJob job{make_job_policy("")};
  job.context.uses_holds = true;
  job.run_for({.anon = 400_MiB}, 1s);
  EXPECT_EQ(job.run_for({.anon = 400_MiB}, 1min), Transition::none);
  EXPECT_TRUE(job.get_target_limits().frozen);
}

TEST(EvaluateSample, LimitsRiseWithinNodeHeadroomAndFallWhenUnused) {
  SampledJob job{make_job_policy("")};
  job.context.node_headroom = {};
  job.context.original_memory_max = 200_MiB;
  job.add_sample({.anon = 201_MiB}, 1s);
  EXPECT_LE(job.get_target_limits().memory_high, 205_MiB);
  job.context.node_headroom = 10_GiB;
  job.add_sample({.anon = 206_MiB}, 1s);
  EXPECT_GT(job.get_target_limits().memory_high, 250_MiB);
  job.run_for({.anon = 160_MiB}, 1min);
  EXPECT_EQ(job.get_target_limits(), (TargetLimits{.memory_high = 200_MiB, .memory_max = 240_MiB}));
  job.run_for({.anon = 50_MiB}, 1min);
  EXPECT_EQ(job.get_target_limits(), (TargetLimits{.memory_high = 168_MiB, .memory_max = 200_MiB}));
}

TEST(HoldReason, RoundedPartsAddUpToTheTotal) {
  const MemoryUsage usage{.anon = 10_MiB + 700_KiB, .shmem = 5_MiB + 650_KiB, .other = 1_MiB + 600_KiB};
  EXPECT_EQ(usage.get_unreclaimable().to_mib(), 18);
  EXPECT_EQ(format_usage_parts(usage, Metric::unreclaimable), "11 heap, 6 shared memory, 1 other; cache not counted");
}

}  // namespace
}  // namespace memwarden
