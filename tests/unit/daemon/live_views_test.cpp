#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/file.hpp"
#include "memwarden/snapshot.hpp"

namespace memwarden {
namespace {

using testing::HasSubstr;
using testing::Not;

struct LiveViews : testing::Test {
  JobIdentity identity{.id = "evil\x1b[2J\n\"\xff", .owner = "alice", .request = 200_MiB};
  JobState state{.identity = identity,
                 .job_policy = resolve_job_policy({}, identity),
                 .mode = EnforcementMode::enforced,
                 .start = RunStart{},
                 .enforcement = {.phase = Phase::grace,
                                 .usage = {.anon = 230_MiB},
                                 .grace = {.tenths_of_ms = 200'000},
                                 .peak = {.usage = {.anon = 250_MiB}}}};
  Snapshot snapshot{.node = {.unaccounted = 7_MiB}, .jobs = {{.state = &state}}};
};

TEST_F(LiveViews, StatusReportsUsageAndPeakSeparately) {
  const auto status = nlohmann::json::parse(format_status_json(snapshot));
  const nlohmann::json& job = status.at("jobs").at(0);
  EXPECT_EQ(job.at("need_bytes"), (230_MiB).count);
  EXPECT_EQ(job.at("peak_bytes"), (250_MiB).count);
  EXPECT_EQ(job.at("grace_left_seconds"), 100);
  EXPECT_EQ(status.at("node").at("unaccounted_bytes"), (7_MiB).count);
}

TEST_F(LiveViews, JobIdIsEscapedInTableAndAbsentFromMetrics) {
  EXPECT_THAT(format_status_table(format_status_json(snapshot)), AllOf(HasSubstr("evil"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(format_metrics(snapshot),
              AllOf(HasSubstr("memwarden_jobs{state=\"grace\"} 1\n"), Not(HasSubstr("evil"))));
}

TEST_F(LiveViews, TheAlertsUseOnlyMetricsThatExist) {
  const std::string alerts = read_file(MEMWARDEN_SOURCE_DIR "/monitoring/alerts.yml");
  ASSERT_THAT(alerts, HasSubstr("memwarden_"));
  for (const std::string_view word : split(alerts, " \n([")) {
    if (word.starts_with("memwarden_")) {
      EXPECT_THAT(format_metrics(snapshot), HasSubstr("# TYPE " + std::string{word} + ' '));
    }
  }
}

}  // namespace
}  // namespace memwarden
