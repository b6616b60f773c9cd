#include <gmock/gmock.h>

#include <csignal>

#include "decide/payload_selection.hpp"
#include "decide/warning_targets.hpp"

namespace memwarden {
namespace {

TEST(WarningTargets, SelectsOutermostProcessKnownToSurvive) {
  constexpr std::uint64_t mask = 1U << (SIGUSR2 - 1U);
  std::vector<ProcessStatus> processes{{.id = {.pid = 10}, .parent = 1, .name = "bash", .caught_signals = UINT64_MAX},
                                       {.id = {.pid = 11}, .parent = 10, .caught_signals = mask},
                                       {.id = {.pid = 12}, .parent = 11, .caught_signals = mask},
                                       {.id = {.pid = 13}, .parent = 10}};
  EXPECT_THAT(select_warning_targets(processes, SIGUSR2, false), testing::ElementsAre(11));
  processes.resize(2);
  processes.back().name = "java";
  EXPECT_THAT(select_warning_targets(processes, SIGUSR2, false), testing::IsEmpty());
  EXPECT_THAT(select_warning_targets(processes, SIGUSR2, true), testing::ElementsAre(11));
}

TEST(PayloadSelection, RanksByExcessThenGrowthThenUsage) {
  std::vector<Payload> payloads{{.usage = 900_MiB, .baseline = 900_MiB},
                                {.usage = 100_MiB + 4_KiB, .baseline = 100_MiB}};
  EXPECT_EQ(select_payload(payloads), &payloads.front());
  payloads.push_back({.usage = 300_MiB, .baseline = 100_MiB});
  EXPECT_EQ(select_payload(payloads), &payloads.back());
  payloads.push_back({.usage = 60_MiB, .baseline = 60_MiB, .declared_size = 50_MiB});
  EXPECT_EQ(select_payload(payloads), &payloads.back());
  EXPECT_EQ(select_payload(std::vector<Payload>(2)), nullptr);
  EXPECT_EQ(select_payload({}), nullptr);
}

}  // namespace
}  // namespace memwarden
