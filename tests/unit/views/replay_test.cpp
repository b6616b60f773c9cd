#include <algorithm>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "view_test.hpp"
#include "views/replay_evaluator.hpp"

namespace memwarden::testing {
namespace {

using namespace std::chrono_literals;
using Outcomes = std::map<std::string, std::string>;

class Replay : public ViewTest {
 protected:
  nlohmann::json replay_to_json(const std::string& defaults) {
    return nlohmann::json::parse(
        capture_output([&] { replay_jobs(open_source(), parse_test_policy("[default]\n" + defaults), true); }));
  }

  Outcomes replay_outcomes(const std::string& defaults) {
    Outcomes outcomes;
    const nlohmann::json replayed = replay_to_json(defaults);
    for (const auto& job : replayed.at("jobs")) outcomes[job.at("short_id")] = job.at("verdict");
    return outcomes;
  }

  void run_three_jobs() {
    run_job(make_job("small"), 90_MiB, 10min);
    run_job(make_job("near"), 190_MiB, 10min);
    run_job(make_job("over"), 250_MiB, 10min);
  }
};

TEST_F(Replay, EvaluatesLiveStricterAndLooserPolicies) {
  run_three_jobs();
  EXPECT_EQ(replay_outcomes(""), (Outcomes{{"small", "pass"}, {"near", "pass"}, {"over", "hold"}}));
  EXPECT_EQ(replay_outcomes("soft = '50%'"), (Outcomes{{"small", "pass"}, {"near", "hold"}, {"over", "hold"}}));
  EXPECT_EQ(replay_outcomes("grace = '1h'"), (Outcomes{{"small", "pass"}, {"near", "pass"}, {"over", "unknown"}}));
  EXPECT_EQ(replay_outcomes("enforce = 'never'").at("over"), "pass");
}

TEST_F(Replay, ListsOnlyJobsWithChangedOutcome) {
  run_three_jobs();
  const Policy policy = parse_test_policy("[[rule]]\nname = 'tight'\nmatch = {owner = 'al*'}\nsoft = '50%'");
  const std::string text = capture_output([&] { replay_jobs(open_source(), policy, false); });
  EXPECT_TRUE(contains_in_order(
      text, {"near", "alice", "190 MiB", "pass", "hold", "tight", "grace after 2 min", "By owner", "alice", "By rule",
             "tight", "3 jobs: 2 hold, 1 pass, 0 unknown", "1 job would change fate"}));
  EXPECT_FALSE(text.contains("small") || text.contains("over"));
}

TEST_F(Replay, EvaluatesAnotherMetric) {
  SimulatedJob job = start_job(make_job("reader"));
  for (int second = 0; second < 300; ++second) job.add_sample({.usage = {.anon = 50_MiB, .inactive_file = 200_MiB}});
  job.finish_run();
  EXPECT_EQ(replay_outcomes("metric = 'total'").at("reader"), "hold");
  EXPECT_EQ(replay_outcomes("metric = 'working-set'").at("reader"), "pass");
}

TEST_F(Replay, BurstViolatesOnlyAStricterHardLimit) {
  for (const auto& [name, burst] :
       {std::pair{"between samples", JobSample{.usage = {.anon = 50_MiB}, .spike = 400_MiB}},
        std::pair{"at one sample", JobSample{.usage = {.anon = 450_MiB}}}}) {
    SimulatedJob job = start_job(make_job(name));
    job.use_memory(50_MiB, 10s);
    job.add_sample(burst);
    job.use_memory(50_MiB, 10s);
    job.finish_run();
  }
  EXPECT_EQ(replay_outcomes("hard = '120%'"), (Outcomes{{"between samples", "hold"}, {"at one sample", "hold"}}));
  EXPECT_EQ(replay_outcomes("grace = '1m'"), (Outcomes{{"between samples", "pass"}, {"at one sample", "pass"}}));
}

TEST_F(Replay, ChargesGraceOnlyWhileOverSoftLimit) {
  SimulatedJob job = start_job(make_job("phase"));
  job.use_memory(50_MiB, 1h);
  job.use_memory(150_MiB, 40s);
  job.use_memory(50_MiB, 1h);
  job.finish_run();
  EXPECT_EQ(replay_outcomes("soft = '50%'\ngrace = '35s'").at("phase"), "hold");
  EXPECT_EQ(replay_outcomes("soft = '50%'\ngrace = '45s'").at("phase"), "pass");
}

TEST_F(Replay, OutcomeIsUnknownAfterOomKillOrEnforcedViolation) {
  SimulatedJob killed = start_job(make_job("killed"));
  killed.use_memory(150_MiB, 10s);
  killed.finish_run(ExitCause::oom_killed);
  SimulatedJob frozen = start_job(make_job("frozen"));
  frozen.use_memory(250_MiB, 1h);
  for (int second = 0; second < 60; ++second) frozen.add_sample({.usage = {.anon = 250_MiB}});
  frozen.finish_run();
  EXPECT_EQ(replay_outcomes("grace = '150s'"), (Outcomes{{"killed", "unknown"}, {"frozen", "unknown"}}));
  EXPECT_EQ(replay_outcomes("hard = '50%'\nsoft = '50%'").at("killed"), "hold");
}

TEST_F(Replay, EvaluatesDryRunJobUntilExit) {
  SimulatedJob job = start_job(make_job("dry"), {}, false);
  job.use_memory(250_MiB, 1h);
  job.finish_run();
  EXPECT_EQ(replay_outcomes("").at("dry"), "hold");
  EXPECT_EQ(replay_outcomes("soft = '130%'").at("dry"), "pass");
}

TEST_F(Replay, EvaluatesRunningJobUpToLastSample) {
  start_job(make_job("running")).use_memory(150_MiB, 10min);
  EXPECT_EQ(replay_to_json("").at("jobs").at(0).at("running"), true);
  EXPECT_EQ(replay_outcomes("").at("running"), "pass");
  EXPECT_EQ(replay_outcomes("soft = '50%'").at("running"), "hold");
}

TEST_F(Replay, MatchesRulesOnRecordedAttributesAndWarnsOfOthers) {
  JobIdentity identity = make_job("tagged");
  identity.attributes = {{"project", "alpha"}};
  run_job(identity, 150_MiB, 10min);
  run_job(make_job("untagged"), 150_MiB, 10min);
  const auto make_rule = [](const std::string& name) {
    return "[[rule]]\nname = 'r'\nsoft = '50%'\nmatch = {attributes = {" + name + " = 'alpha'}}";
  };
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(replay_outcomes(make_rule("Project")), (Outcomes{{"tagged", "hold"}, {"untagged", "pass"}}));
  EXPECT_EQ(replay_outcomes(make_rule("Site")).at("tagged"), "pass");
  EXPECT_EQ(::testing::internal::GetCapturedStderr(),
            "memwarden: warning: the policy matches on the attribute Site, which is recorded for no job\n");
}

TEST_F(Replay, SkipsOneCorruptRecordAmongSeveralWithAWarning) {
  run_three_jobs();
  open_source();
  const auto valid = temporary_record.get_path();
  const auto bad_header = temporary_record.directory / "bad-header.db";
  const auto bad_row = temporary_record.directory / "bad-row.db";
  std::ofstream(bad_header) << std::string(5000, 'x');
  copy_file(valid, bad_row);
  record::Database::open_read_write(bad_row).execute("UPDATE runs SET metric = 9");
  const auto replay_paths = [](const views::RecordPaths& paths) {
    return capture_output([&] { replay_jobs(views::RecordSource(paths), {}, false); });
  };

  ::testing::internal::CaptureStderr();
  EXPECT_EQ(replay_paths({bad_header, bad_row, valid}), replay_paths({valid}));
  const std::string warnings = ::testing::internal::GetCapturedStderr();
  EXPECT_TRUE(
      contains_in_order(warnings, {"warning", bad_header.native(), "damaged", "warning", bad_row.native(), "damaged"}));
  EXPECT_EQ(std::ranges::count(warnings, '\n'), 2);
  EXPECT_TRUE(replay_paths({bad_header}).starts_with("cannot read the record " + bad_header.native()));
  EXPECT_TRUE(replay_paths({bad_header, bad_row}).starts_with("cannot read the record " + bad_row.native()));
}

TEST(PayloadReplay, HoldsOnlyIfTheNewVictimIsTheJob) {
  JobPolicy job_policy = resolve_job_policy(parse_test_policy("[default]\nvictim = 'payload'"), make_job("1.0"));
  record::Run run{.description = {.job_policy = job_policy, .is_enforced = true},
                  .progress = {.exit_cause = ExitCause::exited}};
  for (const Time time : {Time{1s}, Time{2s}})
    run.samples.push_back({.sample = {.time = time, .usage = {.anon = 400_MiB}}, .can_terminate = false});
  EXPECT_EQ(views::replay_run(run, job_policy).outcome, views::ReplayOutcome::pass);
  job_policy.victim = Victim::job;
  EXPECT_EQ(views::replay_run(run, job_policy).outcome, views::ReplayOutcome::hold);
}

// A finished run with one maximum for each minute, observed under the default policy.
record::Run make_coarse_run(std::initializer_list<Bytes> maxima) {
  record::Run run{.description = {.job_policy = resolve_job_policy({}, make_job("1.0"))}, .is_coarse = true};
  for (const Bytes maximum : maxima)
    run.samples.push_back({.sample = {.time = run.progress.last_sample_time += 1min, .usage = {.anon = maximum}}});
  run.progress.peak.usage.anon = std::ranges::max(maxima);
  run.progress.exit_cause = ExitCause::exited;
  return run;
}

std::string_view replay_coarse(const record::Run& run, const std::string& defaults) {
  const JobPolicy job_policy = resolve_job_policy(parse_test_policy("[default]\n" + defaults), make_job("1.0"));
  return get_name(views::replay_run(run, job_policy).outcome);
}

TEST(CoarseReplay, IsUnknownWhereUpperAndLowerBoundsDisagree) {
  const record::Run run = make_coarse_run({50_MiB, 150_MiB, 150_MiB, 150_MiB, 150_MiB, 50_MiB});
  EXPECT_EQ(replay_coarse(run, "soft = '50%'\ngrace = '90s'"), "hold");
  EXPECT_EQ(replay_coarse(run, "soft = '50%'\ngrace = '3m'"), "unknown");
  EXPECT_EQ(replay_coarse(run, "soft = '50%'\ngrace = '5m'"), "pass");
  EXPECT_EQ(replay_coarse(run, "metric = 'anon'"), "pass");
  EXPECT_EQ(replay_coarse(run, "metric = 'total'"), "unknown");
  EXPECT_EQ(replay_coarse(make_coarse_run({50_MiB, 150_MiB, 50_MiB}), "soft = '50%'\nhard = '60%'"), "hold");
}

TEST(CoarseReplay, LiveOutcomeDecidesForPoliciesOrderedByStrictness) {
  record::Run run = make_coarse_run({250_MiB, 250_MiB, 250_MiB});
  run.description.is_enforced = true;
  EXPECT_EQ(replay_coarse(run, ""), "pass");
  EXPECT_EQ(replay_coarse(run, "grace = '100s'"), "unknown");
  run.violation_record = {.job_policy = run.description.job_policy, .is_enforced = true};
  run.progress.exit_cause = ExitCause::terminated;
  EXPECT_EQ(replay_coarse(run, ""), "hold");
  EXPECT_EQ(replay_coarse(run, "grace = '100s'"), "hold");
  EXPECT_EQ(replay_coarse(run, "grace = '1h'"), "unknown");
}

TEST_F(Replay, ReadsSeveralRecordsAndArbitraryBytesInNames) {
  const std::string untrusted_text = "\"\\\n</script>";
  run_job({.id = untrusted_text + "\xff", .owner = "\xc3"}, 1_MiB, 2s);
  open_source();
  const views::RecordPaths paths{temporary_record.get_path(), temporary_record.directory / "other.db"};
  copy_file(paths[0], paths[1]);
  const auto replayed =
      nlohmann::json::parse(capture_output([&] { replay_jobs(views::RecordSource(paths), {}, true); }));
  EXPECT_EQ(replayed.at("jobs").size(), 2);
  EXPECT_EQ(replayed.at("jobs").at(1).at("id"), untrusted_text + "\uFFFD");
  EXPECT_EQ(replayed.at("by_owner").at(0).at("pass"), 2);
}

}  // namespace
}  // namespace memwarden::testing
