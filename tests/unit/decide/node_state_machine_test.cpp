#include <algorithm>
#include <vector>

#include "memwarden/node_state.hpp"
#include "unit/property.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

// A node of 2 GiB, whose reserve is 192 MiB.
struct SampledNode {
  // The action within `duration`, if any.
  NodeAction run_for(Bytes available, Duration duration) {
    for (const Time end = now + duration; now < end; now += last.sample_interval) {
      last = update_node(settings, last.state, {.time = now, .total = 2_GiB, .available = available}, jobs, 2_GiB);
      if (last.action != NodeAction::none) break;
    }
    return last.action;
  }

  std::vector<JobSummary> jobs{
      {.key = 1, .unreclaimable_bytes = 900_MiB, .usage_over_request = 700_MiB, .can_terminate = true},
      {.key = 2, .unreclaimable_bytes = 220_MiB, .usage_over_request = 20_MiB, .can_terminate = true},
      {.key = 3, .unreclaimable_bytes = 950_MiB, .can_terminate = true}};
  NodeSettings settings;
  NodeUpdate last;
  Time now{1h};
};

TEST(UpdateNode, ThrottlingPrecedesTermination) {
  SampledNode node;
  EXPECT_EQ(node.run_for(150_MiB, 1900ms), NodeAction::none);
  EXPECT_FALSE(node.last.is_accepting_jobs);
  EXPECT_EQ(node.run_for(150_MiB, 1s), NodeAction::terminate);
  EXPECT_EQ(node.last.state.victim, 1);
}

TEST(UpdateNode, ResamplesBeforeSelectingNextVictim) {
  SampledNode node;
  EXPECT_EQ(node.run_for(50_MiB, 1ms), NodeAction::terminate);
  node.jobs.front().is_terminating = true;
  EXPECT_EQ(node.run_for(50_MiB, 1min), NodeAction::none);
  node.jobs.erase(node.jobs.begin());
  EXPECT_EQ(node.run_for(50_MiB, 400ms), NodeAction::none);
  EXPECT_EQ(node.run_for(950_MiB, 1min), NodeAction::none);
  EXPECT_FALSE(!node.last.is_accepting_jobs || node.last.state.is_pausing);
}

TEST(UpdateNode, UnidentifiedJobBlocksSelectionForTenSeconds) {
  SampledNode node;
  node.jobs.front().is_identified = false;
  EXPECT_EQ(node.run_for(50_MiB, 10s), NodeAction::none);
  EXPECT_EQ(node.run_for(50_MiB, 1s), NodeAction::terminate);
  EXPECT_EQ(node.last.state.victim, 2);
}

TEST(UpdateNode, JobWithinRequestIsEvictedOnlyAsLastResort) {
  SampledNode node;
  node.jobs = {node.jobs.back()};
  EXPECT_EQ(node.run_for(10_MiB, 1min), NodeAction::none);
  EXPECT_FALSE(node.last.state.is_pausing);
  node.settings.last_resort = LastResort::evict;
  EXPECT_EQ(node.run_for(10_MiB, 1min), NodeAction::evict);
}

RC_GTEST_PROP(UpdateNode, VictimIsFurthestOverRequestAndOnlyBelowReserve, ()) {
  SampledNode node;
  node.jobs.resize(draw_integer(0, 20));
  for (std::uint64_t key = 0; JobSummary& job : node.jobs) {
    const Bytes over = draw_bool() ? 1_MiB * draw_integer(0, 500) : Bytes{};
    job = {
        .key = key++, .unreclaimable_bytes = 100_MiB + over, .usage_over_request = over, .can_terminate = draw_bool()};
  }
  const Bytes available = 1_MiB * draw_one_of({0, 95, 100, 191, 192, 1000});
  Bytes furthest;
  for (const JobSummary& job : node.jobs)
    furthest = std::max(furthest, job.can_terminate ? job.usage_over_request : Bytes{});
  const bool expects_victim = available < 192_MiB && furthest > Bytes{};
  RC_ASSERT(node.run_for(available, 5s) == (expects_victim ? NodeAction::terminate : NodeAction::none));
  if (const auto victim = node.last.state.victim) RC_ASSERT(node.jobs.at(*victim).usage_over_request == furthest);
}

TEST(Unaccounted, RiseIsReportedOnceWithSizeAndRate) {
  UnaccountedTrend trend;
  std::vector<UnaccountedRise> rises;
  for (int second = 0; second < 60; ++second) {
    const Bytes size = 40_MiB + 100_MiB * std::clamp(second - 10, 0, 5) + 1_MiB * (second % 2);
    const auto rise = update_unaccounted_trend(trend, {.time = Time{1s * second}, .total = 2_GiB, .unaccounted = size});
    if (rise) rises.push_back(*rise);
  }
  ASSERT_EQ(rises.size(), 1);
  EXPECT_EQ(rises.front().size, 500_MiB);
  EXPECT_NEAR(static_cast<double>(rises.front().per_second.to_mib()), 100, 20);
}

}  // namespace
}  // namespace memwarden
