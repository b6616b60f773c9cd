#include "views/overcommit_estimate.hpp"

#include "unit/views/view_test.hpp"
#include "views/overcommit_simulation.hpp"

namespace memwarden::testing {
namespace {

using namespace std::chrono_literals;

constexpr NodeSample idle_node_sample{.total = 2_GiB, .available = 1900_MiB};

// Each job requests 200 MiB, so ten fit in RAM. It runs for 100 s, and uses `late_usage` after the first 60.
views::OvercommitEstimate estimate_uniform_jobs(Bytes usage, Bytes late_usage, Bytes memory, bool guaranteed = false) {
  views::RunProfile run{.identity = make_job("1.0"),
                        .job_policy = resolve_job_policy({}, make_job("1.0")),
                        .duration = 100s,
                        .points = {{.offset = 60s, .usage = usage}, {.offset = 61s, .usage = late_usage}}};
  run.identity.wants_guaranteed = guaranteed;
  return views::estimate_overcommit({.settings = {.warmup = 2s}, .idle_sample = idle_node_sample}, {&run, 1}, memory);
}

TEST(OvercommitEstimate, UnusedMemoryIsLentUpToMemory) {
  const auto estimate = estimate_uniform_jobs(20_MiB, 20_MiB, 4000_MiB);
  EXPECT_NEAR(estimate.by_requests.throughput, 10, 0.1);
  EXPECT_EQ(estimate.by_requests.peak_lent, Bytes{});
  EXPECT_NEAR(estimate.overcommitted.throughput, 20, 0.5);
  EXPECT_EQ(estimate.overcommitted.peak_lent, 2000_MiB);
  EXPECT_EQ(estimate.overcommitted.eviction_count, 0);
}

TEST(OvercommitEstimate, JobsThatUseTheirRequestOrNeedAGuaranteeGainNothing) {
  EXPECT_NEAR(estimate_uniform_jobs(165_MiB, 165_MiB, 4000_MiB).overcommitted.throughput, 10, 0.1);
  EXPECT_NEAR(estimate_uniform_jobs(20_MiB, 20_MiB, 4000_MiB, true).overcommitted.throughput, 10, 0.1);
}

TEST(OvercommitEstimate, LateGrowthCausesEvictionsAndLostWork) {
  const auto estimate = estimate_uniform_jobs(20_MiB, 165_MiB, 6000_MiB);
  EXPECT_EQ(estimate.by_requests.eviction_count, 0);
  EXPECT_GT(estimate.overcommitted.eviction_count, 0);
  EXPECT_LE(estimate.overcommitted.eviction_count * 2, estimate.overcommitted.started_count + 30);
  EXPECT_GT(estimate.overcommitted.lost_work_fraction, 0);
  EXPECT_LT(estimate.overcommitted.throughput, estimate.overcommitted.mean_job_count);
}

TEST(OvercommitEstimate, BareNumberIsMibAndBadSizeNamesTheOption) {
  EXPECT_EQ(views::parse_memory_option("6000"), 6000_MiB);
  EXPECT_EQ(views::parse_memory_option("6GiB"), 6_GiB);
  for (const char* text : {"", "many", "-5", "200%", "99999999999999999999"})
    EXPECT_TRUE(capture_error([&] { views::parse_memory_option(text); }).starts_with("--memory: ")) << text;
}

TEST(OvercommitEstimate, PrintsOneRowForEachRecord) {
  const TemporaryRecord with_totals;
  const TemporaryRecord without_totals;
  for (const TemporaryRecord* record : {&with_totals, &without_totals}) {
    const auto recorder = make_recorder(record->get_settings());
    SimulatedJob job(*recorder, 1, make_job("1.0"));
    job.use_memory(20_MiB, 100s);
    job.finish_run();
    if (record == &with_totals) recorder->add_node_totals(test_wall_time, {.sample = idle_node_sample});
  }
  const auto print = [&](Bytes memory, bool as_json) {
    const std::vector paths{with_totals.get_path(), without_totals.get_path()};
    return capture_output([&] { views::print_overcommit_estimates(paths, {.node = {.warmup = 1s}}, memory, as_json); });
  };
  EXPECT_TRUE(contains_in_order(print(3000_MiB, false),
                                {"MEMORY = 3000", "2048 MiB", "10.0 -> 1", "1000 MiB", "0.00%", "latest 1 of 1 run",
                                 "no sample of the node's memory", "assumes free cores and waiting jobs"}));
  EXPECT_TRUE(contains_in_order(print(2_GiB, false), {"not above RAM, so nothing changes"}));
  EXPECT_TRUE(contains_in_order(print(3000_MiB, true), {R"("throughput_ratio":1.)", R"("estimate":null)"}));
}

}  // namespace
}  // namespace memwarden::testing
