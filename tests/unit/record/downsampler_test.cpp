#include "record/downsampler.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace memwarden::record {
namespace {

using Seconds = std::vector<int>;

// Adds one sample each second, and returns the times of those emitted.
Seconds get_emitted_seconds(int length, const std::function<JobSample(int)>& get_sample, int must_record_second = -1) {
  Seconds emitted;
  const Downsampler::Sink sink = [&](const RecordedSample& recorded) {
    const auto second = static_cast<int>(recorded.sample.time.time_since_epoch().count() / 1000);
    EXPECT_EQ(recorded.follows_omitted, !emitted.empty() && second != emitted.back() + 1);
    emitted.push_back(second);
  };
  Downsampler downsampler;
  for (int second = 0; second < length; ++second) {
    JobSample sample = get_sample(second);
    sample.time = Time{std::chrono::seconds{second}};
    downsampler.add_sample(sample, true, second == must_record_second, {.request = 1_GiB}, sink);
  }
  downsampler.flush(sink);
  return emitted;
}

JobSample make_sample(Bytes size) { return {.usage = {.anon = size}}; }

TEST(Downsampler, KeepsFirstAndLastSampleOfConstantUsage) {
  EXPECT_EQ(get_emitted_seconds(100'000, [](int) { return make_sample(500_MiB); }), (Seconds{0, 99'999}));
}

TEST(Downsampler, KeepsMustRecordSampleAndItsPredecessor) {
  EXPECT_EQ(get_emitted_seconds(100, [](int) { return make_sample(500_MiB); }, 50), (Seconds{0, 49, 50, 99}));
}

TEST(Downsampler, KeepsBothSidesOfAStep) {
  EXPECT_EQ(get_emitted_seconds(100, [](int second) { return make_sample(second < 30 ? 500_MiB : 200_MiB); }),
            (Seconds{0, 29, 30, 99}));
}

TEST(Downsampler, KeepsPeakWithinTolerance) {
  EXPECT_EQ(get_emitted_seconds(100, [](int second) { return make_sample(second == 40 ? 501_MiB : 500_MiB); }),
            (Seconds{0, 40, 99}));
}

TEST(Downsampler, KeepsFinalValueOfAFastIncrease) {
  const auto make_ramp_sample = [](int second) { return make_sample(second < 5 ? 100_MiB * (second + 1) : 510_MiB); };
  EXPECT_EQ(get_emitted_seconds(100, make_ramp_sample), (Seconds{0, 1, 2, 3, 4, 5, 6, 99}));
}

TEST(Downsampler, KeepsChangesRelevantToOtherPolicies) {
  const MemoryUsage usage{.anon = 500_MiB};
  for (const JobSample& changed : {JobSample{.usage = {.anon = 500_MiB, .inactive_file = 300_MiB}},
                                   JobSample{.usage = usage, .stall_percent = 40, .has_swap_refaults = true},
                                   JobSample{.usage = usage, .node_level = NodeMemoryLevel::low},
                                   JobSample{.usage = usage, .node_action = NodeAction::terminate}})
    EXPECT_EQ(get_emitted_seconds(100, [&](int second) { return second < 30 ? make_sample(500_MiB) : changed; }),
              (Seconds{0, 29, 30, 99}));
}

TEST(Downsampler, KeepsBothSidesOfSuspendAndContinue) {
  const auto get_sample = [](int second) { return JobSample{.is_suspended = second >= 30 && second < 60}; };
  EXPECT_EQ(get_emitted_seconds(100, get_sample), (Seconds{0, 29, 30, 59, 60, 99}));
}

TEST(Downsampler, KeepsCarriedGraceAndItsPredecessor) {
  const auto get_sample = [](int second) { return JobSample{.carried_grace = Duration{second == 30 ? 1 : 0}}; };
  EXPECT_EQ(get_emitted_seconds(100, get_sample), (Seconds{0, 29, 30, 99}));
}

TEST(Downsampler, RateLimitsOscillatingUsageButKeepsNewPeak) {
  constexpr int day = 86'400;
  const Seconds emitted = get_emitted_seconds(day, [](int second) {
    if (second == day / 2) return make_sample(950_MiB);
    return make_sample(second % 2 == 0 ? 100_MiB : 900_MiB);
  });
  EXPECT_LT(emitted.size(), 1000);
  EXPECT_TRUE(std::ranges::contains(emitted, day / 2));
}

}  // namespace
}  // namespace memwarden::record
