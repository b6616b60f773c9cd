#include "view_test.hpp"

namespace memwarden::testing {
namespace {

using namespace std::chrono_literals;

class Explain : public ViewTest {
 protected:
  std::string explain_to_string(const std::string& job) {
    return capture_output([&] { explain_job(open_source(), job); });
  }
};

TEST_F(Explain, FindsFinishedJobByEitherId) {
  SimulatedJob job = start_job(make_job("7.0"));
  job.use_memory(20_MiB, 10s);
  job.add_sample({.usage = {.anon = 100_MiB, .shmem = 4_MiB, .other = 3_MiB, .inactive_file = 7000_MiB}});
  job.finish_run();
  EXPECT_TRUE(contains_in_order(
      explain_to_string("7.0"),
      {"Job 7.0", "owner alice", "107 MiB (100 heap, 4 shared memory, 3 other", "200 MiB", "ended by itself after 11 s",
       "[default]", "request_memory = 136", "█", "Address space", "up to 7000 MiB of cache", "Shared pages"}));
  EXPECT_EQ(explain_to_string(make_job("7.0").id), explain_to_string("7.0"));
}

TEST_F(Explain, PrintsEveryRunInStartOrder) {
  JobIdentity identity = make_job("7.0");
  run_job(identity, 250_MiB, 1h);
  identity.run = 2;
  identity.request = 400_MiB;
  start_job(identity).use_memory(260_MiB, 181s);
  EXPECT_TRUE(contains_in_order(explain_to_string("7.0"),
                                {"run 1", "Held after 2 min (grace)", "Used 250 MiB", "Request at least 320 MiB",
                                 "run 2", "260 MiB", "Still running after 3 min"}));
}

TEST_F(Explain, AdviceForAGrowingJobAgreesWithTheHoldReason) {
  SimulatedJob job = start_job(make_job("7.0"));
  for (Bytes anon = 100_MiB; !job.state.violation; anon += 5_MiB) job.add_sample({.usage = {.anon = anon}});
  job.finish_run();
  EXPECT_TRUE(contains_in_order(
      explain_to_string("7.0"),
      {"Used at least 310 MiB", "still growing", "Request at least 832 MiB of memory", "request_memory = 832"}));
}

TEST_F(Explain, AdviceIncludesCacheOnlyIfTheJobStalledOnIt) {
  SimulatedJob job = start_job(make_job("7.0"));
  job.add_sample({.usage = {.anon = 100_MiB, .active_cache = 900_MiB}, .stall_percent = 9, .has_file_refaults = true});
  job.add_sample({.usage = {.anon = 100_MiB, .active_cache = 300_MiB}, .stall_percent = 10, .has_file_refaults = true});
  job.finish_run();
  EXPECT_TRUE(contains_in_order(explain_to_string("7.0"), {"request_memory = 512"}));
}

TEST_F(Explain, LabelsDryRunViolation) {
  SimulatedJob job = start_job(make_job("7.0"), {}, false);
  job.use_memory(400_MiB, 1min);
  job.finish_run();
  EXPECT_TRUE(contains_in_order(explain_to_string("7.0"), {"would have been held", "hard-limit", "ended by itself"}));
}

TEST_F(Explain, DistinguishesAHoldFromAHoldRequest) {
  SimulatedJob completed = start_job(make_job("1.0"));
  completed.use_memory(400_MiB, 1min);
  completed.finish_run(ExitCause::exited);
  start_job(make_job("2.0")).use_memory(400_MiB, 1min);
  EXPECT_TRUE(contains_in_order(explain_to_string("1.0"),
                                {"Not held: a hold was requested after 1 s (hard-limit)", "ended by itself"}));
  EXPECT_TRUE(contains_in_order(explain_to_string("2.0"), {"Hold requested after 1 s", "Still running"}));
  start_job(make_job("3.0")).finish_run();
  EXPECT_TRUE(contains_in_order(explain_to_string("2.0"), {"Hold requested after 1 s", "Its end was not seen"}));
  EXPECT_FALSE((explain_to_string("1.0") + explain_to_string("2.0")).contains("Held"));
}

TEST_F(Explain, ReportsEvictionOfAnOvercommittedJob) {
  SimulatedJob job = start_job(make_job("7.0"));
  job.set_overcommitted(true);
  job.use_memory(100_MiB, 1min);
  job.add_sample(
      {.usage = {.anon = 100_MiB}, .node_level = NodeMemoryLevel::critical, .node_action = NodeAction::evict});
  job.finish_run();
  const std::string text = explain_to_string("7.0");
  EXPECT_TRUE(contains_in_order(text, {"overcommitted memory", "Evicted and requeued after 1 min", "lost any work"}));
  EXPECT_FALSE(text.contains("Held"));
}

TEST_F(Explain, ReasonEqualsTheLiveReasonUnderAFixedLimit) {
  SimulatedJob job = start_job(make_job("7.0"), parse_test_policy("[default]\nhard = '300 MiB'"));
  for (Bytes anon = 100_MiB; !job.state.violation; anon += 10_MiB) job.add_sample({.usage = {.anon = anon}});
  job.finish_run();
  ASSERT_TRUE(job.job_policy.hard_is_fixed);
  EXPECT_TRUE(
      contains_in_order(explain_to_string("7.0"),
                        {format_hold_reason(job.job_policy, job.state.violation.value_or(Violation{})) + '\n'}));
}

TEST_F(Explain, PrintsOnlyNotableStallTime) {
  for (const auto& [id, stall_time] : {std::pair{"1.0", 40s}, std::pair{"2.0", 2s}}) {
    SimulatedJob job = start_job(make_job(id));
    job.state.stall_time = stall_time;
    job.use_memory(100_MiB, 100s);
    job.finish_run();
  }
  EXPECT_TRUE(contains_in_order(explain_to_string("1.0"), {"Stalled   40 s (40% of its run time)"}));
  EXPECT_FALSE(explain_to_string("2.0").contains("Stalled"));
}

TEST_F(Explain, PrintsEscapedEventsWithTheirTimes) {
  SimulatedJob job = start_job(make_job("7.0"));
  job.use_memory(100_MiB, 1min);
  job.add_event("root set grace to 1 h");
  job.add_event("killed\x1b[2J");
  job.finish_run();
  EXPECT_TRUE(contains_in_order(
      explain_to_string("7.0"),
      {"Events    2026-03-14 01:02:00 UTC, after 1 min: root set grace to 1 h\n", escape_text("killed\x1b[2J")}));
}

TEST_F(Explain, ReportsGraceOnlyForAnOomKillThatEnforcementWouldHaveDeferred) {
  const auto reports_grace = [&](const std::string& id, const std::string& defaults, bool is_enforced) {
    SimulatedJob job = start_job(make_job(id), parse_test_policy("[default]\n" + defaults), is_enforced);
    job.use_memory(199_MiB, 10s);
    job.finish_run(ExitCause::oom_killed);
    return explain_to_string(id).contains("would have had 2 min of grace above 200 MiB");
  };
  EXPECT_TRUE(reports_grace("1.0", "", false));
  EXPECT_TRUE(reports_grace("2.0", "enforce = 'never'", false));
  EXPECT_FALSE(reports_grace("3.0", "", true));
  EXPECT_FALSE(reports_grace("4.0", "hard = '100%'", false));
}

TEST_F(Explain, PrintsUncertainPeakAsLowerBound) {
  SimulatedJob job = start_job(make_job("7.0"));
  job.add_sample({.usage = {.anon = 50_MiB}, .possible_spike = 100_MiB});
  job.finish_run();
  EXPECT_TRUE(contains_in_order(explain_to_string("7.0"), {"at least 50 MiB", "up to 150 MiB"}));
}

TEST_F(Explain, ReportsUnobservedEnd) {
  start_job(make_job("7.0")).use_memory(50_MiB, 11s);
  open_source();
  start_job(make_job("8.0")).finish_run();
  EXPECT_TRUE(contains_in_order(explain_to_string("7.0"), {"at least 50 MiB", "Its end was not seen", "after 10 s"}));
  EXPECT_TRUE(contains_in_order(explain_to_string("8.0"), {"never measured"}));
}

TEST_F(Explain, UnknownJobErrorGivesTimeSpanOfRecord) {
  run_job({.id = "plain-cgroup"}, 50_MiB, 10s);
  for (const std::string job : {"8.0", "", "%", "' OR 1=1 --"})
    EXPECT_TRUE(contains_in_order(capture_error([&] { explain_job(open_source(), job); }),
                                  {"no job", "goes back to 2026-03-14 01:01:00 UTC"}));
  EXPECT_TRUE(contains_in_order(explain_to_string("plain-cgroup"), {"50 MiB", "Request   none"}));
}

TEST_F(Explain, EscapesControlCharacters) {
  const std::string untrusted_text = "\x1b[2J\r\xff";
  run_job({.id = untrusted_text,
           .short_id = untrusted_text,
           .owner = untrusted_text,
           .group = untrusted_text,
           .universe = untrusted_text,
           .slot = untrusted_text},
          1_MiB, 2s);
  const std::string text = explain_to_string(untrusted_text) + explain_to_string(untrusted_text + "?");
  EXPECT_TRUE(contains_in_order(text, {escape_text(untrusted_text), "Peak", "no job"}));
  EXPECT_EQ(text.find_first_of("\x1b\r\xff"), std::string::npos);
}

}  // namespace
}  // namespace memwarden::testing
