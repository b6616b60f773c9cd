#include <gmock/gmock.h>

#include "memwarden/node_state.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

TEST(Admission, GuaranteesOldestJobsAndThoseThatNeedIt) {
  std::array jobs{JobSummary{.key = 1, .start_time = Time{1s}, .request = 1_GiB},
                  JobSummary{.key = 2, .start_time = Time{2s}, .request = 1_GiB},
                  JobSummary{.key = 3, .start_time = Time{3s}, .request = 1_GiB, .needs_guarantee = true}};
  assign_guarantees(jobs, 2_GiB);
  for (const JobSummary& job : jobs) EXPECT_EQ(job.is_overcommitted, job.key == 2) << job.key;
}

TEST(Admission, RoomExcludesReserveAndPredictedGrowth) {
  const std::array jobs{JobSummary{.unreclaimable_bytes = 100_MiB, .request = 2_GiB, .predicted_usage = 400_MiB},
                        JobSummary{.request = 1_GiB, .is_overcommitted = true}};
  EXPECT_EQ(compute_admission({}, {.total = 2_GiB, .available = 1492_MiB}, 2_GiB, jobs),
            (Admission{.capacity = 3_GiB + 1000_MiB, .room = 1000_MiB, .lent = 1_GiB}));
  EXPECT_EQ(compute_admission({}, {.total = 2_GiB}, 2_GiB, {}).room, 2_GiB);
}

TEST(Admission, PredictsTheRequestDuringWarmupAndForUnenforcedJobs) {
  const NodeSettings settings;
  JobState state{.job_policy = resolve_job_policy({}, {.request = 1_GiB}),
                 .mode = EnforcementMode::enforced,
                 .start = RunStart{},
                 .enforcement = {.unreclaimable_peak = {.anon = 100_MiB}}};
  const auto predict_usage = [&](Duration age) {
    return summarize_job(settings, 1, state, {.time = Time{age}}).predicted_usage;
  };
  EXPECT_EQ(predict_usage(settings.warmup - 1ms), 1_GiB);
  // A peak that is one warmup old counts half.
  EXPECT_EQ(predict_usage(settings.warmup), 103_MiB / 2);
  state.enforcement.usage.anon = 100_MiB;
  EXPECT_EQ(predict_usage(settings.warmup), 103_MiB);
  state.job_policy.enforce = Enforce::never;
  EXPECT_EQ(predict_usage(settings.warmup), 1_GiB);
}

}  // namespace
}  // namespace memwarden
