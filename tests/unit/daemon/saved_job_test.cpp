#include "daemon/saved_job.hpp"

#include <gmock/gmock.h>

#include "base/file.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

SavedJob make_job_in_grace() {
  const MemoryUsage peak{.anon = 250_MiB};
  return {.state = {.identity = {.id = "caf\xc3\xa9 \xff\n\"", .request = 200_MiB, .warn_signal = 10},
                    .mode = EnforcementMode::enforced,
                    .run = UINT64_MAX,
                    .start = RunStart{.wall = WallTime{500'000h}},
                    .enforcement = {.phase = Phase::grace,
                                    .last_sample_time = Time{5s},
                                    .grace = {.tenths_of_ms = 70'000},
                                    .peak = {.usage = peak, .possible = 260_MiB},
                                    .unreclaimable_peak = peak}},
          .cgroups = {{.path = "/sys/fs/cgroup/jobs/\xfe",
                       .inode = 7,
                       .original_limits = {.max = 200_MiB},
                       .counters = CounterSnapshot{.peak = 251_MiB, .pgfault = 9}}},
          .has_changed_limits = true};
}

// Sets the keys that were added to format 1 after release 0.1.0.
SavedJob make_vacating_job() {
  SavedJob job = make_job_in_grace();
  JobState& state = job.state;
  state.identity.cpus = 8;
  state.identity.gpus = 1;
  state.identity.wants_guaranteed = true;
  state.identity.attributes = {{"project", "a\"b"}};
  state.policy_override = {.grace = 10min, .soft = Percent{120}, .hard = 1_GiB};
  state.is_overcommitted = state.is_hold_accepted = true;
  state.enforcement.phase = Phase::vacating;
  state.enforcement.violation = Violation{.time = Time{4s}, .usage = {.anon = 250_MiB}, .growth_per_minute = 3_MiB};
  state.enforcement.flags.is_suspended = true;
  state.enforcement.stall_time = 2s;
  state.enforcement.working_set_peak = 300_MiB;
  state.enforcement.trend = {.first_sample_time = Time{1s},
                             .older_time = Time{2s},
                             .newer_time = Time{3s},
                             .older_peak = 1_MiB,
                             .newer_peak = 2_MiB};
  job.source_state = {
      .hold_stage = 6, .hold_deadline = Time{9s}, .is_schedd_hold_armed = true, .usage_history = "history"};
  job.cgroups.push_back({.path = "/sys/fs/cgroup/container", .inode = 8, .role = CgroupRole::container});
  job.initial_oom_kills = 2;
  return job;
}

auto tie_saved_members(const SavedJob& job) {
  const JobState& state = job.state;
  const RunStart start = state.start.value_or(RunStart{});
  return std::tuple_cat(
      std::tuple{start.wall, start.monotonic},
      std::tie(state.identity, state.policy_override, state.mode, state.run, state.enforcement, state.is_overcommitted,
               state.is_hold_accepted, job.source_state, job.cgroups, job.initial_oom_kills, job.is_systemd_unit,
               job.has_changed_limits, job.fallback_memory_max, job.is_restored));
}

void expect_parses_to(const std::string& text, const SavedJob& expected) {
  const auto job = parse_saved_job(text);
  ASSERT_TRUE(job) << job.error() << "\nexpected: " << serialize_saved_job(expected);
  EXPECT_TRUE(tie_saved_members(*job) == tie_saved_members(expected))
      << "actual: " << serialize_saved_job(*job) << "\nexpected: " << serialize_saved_job(expected);
}

TEST(SavedJob, RoundTripsWithAnyBytesInNames) {
  for (const SavedJob& job : {make_job_in_grace(), make_vacating_job()})
    expect_parses_to(serialize_saved_job(job), job);
}

TEST(SavedJob, ReadsFormat1Fixture) {
  expect_parses_to(read_file(MEMWARDEN_SOURCE_DIR "/tests/fixtures/saved-job-v1.json"), make_job_in_grace());
}

TEST(SavedJob, ReadsExtendedFormat1Fixture) {
  expect_parses_to(read_file(MEMWARDEN_SOURCE_DIR "/tests/fixtures/saved-job-v1-extended.json"), make_vacating_job());
}

TEST(SavedJob, RejectsCorruptOrNewerFileWithCause) {
  const std::string text = serialize_saved_job(make_job_in_grace());
  for (std::size_t size = 0; size < text.size(); size += 7) EXPECT_FALSE(parse_saved_job(text.substr(0, size)));
  EXPECT_THAT(parse_saved_job(R"({"version":2})").error(), testing::HasSubstr("format version 2"));
  EXPECT_THAT(parse_saved_job(std::string(100'000, '[')).error(), testing::HasSubstr("nested"));
  EXPECT_THAT(parse_saved_job(R"({"version":1,"run":1844674407370955161000})").error(),
              testing::HasSubstr("out of range"));
}

}  // namespace
}  // namespace memwarden
