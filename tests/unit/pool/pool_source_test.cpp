#include "pool/pool_source.hpp"

#include <nlohmann/json.hpp>

#include "memwarden/record_views.hpp"
#include "pool/pool_explain.hpp"
#include "unit/pool/mock_pool.hpp"

// NOLINTBEGIN(bugprone-unchecked-optional-access): value() throws, which fails the test
namespace memwarden::pool {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

using PoolSourceTest = MockPool;

std::string explain_without_record(const std::string& job_id) {
  const auto open_record = []() -> std::unique_ptr<views::RunSource> { throw std::runtime_error{"no record"}; };
  return capture_stdout([&] { explain_with_pool_fallback(open_record, job_id); });
}

std::vector<std::string> replay_pool(const std::string& policy_text) {
  const Policy policy = parse_policy(policy_text, "policy.toml").value();
  const PoolSource source{{.matched_attribute_names = get_matched_attribute_names(policy)}, true};
  const auto output = nlohmann::json::parse(capture_stdout([&] { replay_jobs(source, policy, true); }));
  std::vector<std::string> verdicts;
  for (const auto& job : output.at("jobs")) verdicts.push_back(job.at("verdict"));
  return verdicts;
}

TEST_F(PoolSourceTest, ExplainShowsTheReasonAndTheChartOfAHeldJob) {
  const AdText ad = make_steady_job_ad(200_MiB, 250_MiB);
  set_ads("condor_q", {ad});
  const std::string reason = AdValue{ad.at("HoldReason")}.parse_string().value();
  EXPECT_THAT(explain_without_record("1.0"), AllOf(HasSubstr("Held after 2 min (grace)"), HasSubstr(reason),
                                                   HasSubstr("node node1"), HasSubstr("████")));
  EXPECT_THAT(get_arguments("condor_history"), testing::IsEmpty());
}

TEST_F(PoolSourceTest, ExplainWithoutAHistoryShowsOnlyTheAdsValues) {
  AdText completed = make_steady_job_ad(200_MiB, 100_MiB);
  completed.erase("ChirpMemwardenHistory");
  set_ads("condor_history", {completed});
  EXPECT_THAT(explain_without_record("1.0"),
              AllOf(HasSubstr("Peak      100 MiB"), HasSubstr("request_memory = 128"), HasSubstr("no chart")));
  set_ads("condor_q", {remove_chirp_attributes(make_steady_job_ad(200_MiB, 250_MiB))});
  EXPECT_THAT(explain_without_record("1.0"), AllOf(HasSubstr("at least 250 MiB"), HasSubstr("Reason    Used")));
}

TEST_F(PoolSourceTest, ExplainEscapesTheJobsText) {
  AdText ad = remove_chirp_attributes(make_steady_job_ad(200_MiB, 250_MiB));
  ad["HoldReason"] = ad["Owner"] = ad["LastRemoteHost"] = "\"\033[2J\"";
  set_ads("condor_q", {ad});
  EXPECT_THAT(explain_without_record("1.0"), AllOf(HasSubstr("[2J"), Not(HasSubstr("\033"))));
}

TEST_F(PoolSourceTest, ExplainErrorsSayWhatWasSearched) {
  EXPECT_THAT([] { explain_without_record("-pool"); },
              throws_message("no record\nmemwarden: no job \"-pool\" in the queue or the history"));
  EXPECT_THAT(get_arguments("condor_history"),
              ElementsAre("-constraint", R"((GlobalJobId =?= "-pool"))", "-limit", "1"));
  EXPECT_THAT([] { explain_without_record(R"(" || true || ")"); }, throws_message("must not contain a quote"));
  set_ads("condor_q", {remove_chirp_attributes(make_steady_job_ad(200_MiB, 100_MiB))});
  EXPECT_THAT([] { explain_without_record("1.0"); }, throws_message("job 1.0 has no measurements"));
}

TEST_F(PoolSourceTest, HoldReasonSuppliesTheViolationThatTheHistoryMissed) {
  AdText ad = make_steady_job_ad(200_MiB, 400_MiB);
  ad["ChirpMemwardenHistory"] = simulate_job_ad(200_MiB, 0s, [](Duration) { return 50_MiB; })["ChirpMemwardenHistory"];
  ad["ChirpMemwardenPeakMB"] = "50";
  set_ads("condor_q", {ad});
  const record::Run run = PoolSource{}.find_runs("1.0").at(0);
  EXPECT_EQ(run.get_peak(), 400_MiB);
  EXPECT_EQ(run.get_enforcement_result(), record::EnforcementResult::held);
  EXPECT_EQ(run.violation_record.value().violation.cause, ViolationType::hard_limit);
  EXPECT_EQ(run.samples.back().sample.usage.anon, 400_MiB);
}

TEST_F(PoolSourceTest, RetriedJobIsNotHeldByItsEarlierRunsAttributes) {
  const AdText held = make_steady_job_ad(200_MiB, 400_MiB);
  const AdText last_hold{
      {"LastHoldReasonCode", "21"}, {"LastHoldReasonSubCode", "102"}, {"LastHoldReason", held.at("HoldReason")}};
  AdText completed = make_steady_job_ad(512_MiB, 400_MiB);
  completed.insert_range(last_hold);
  completed["ChirpMemwardenHoldReason"] = held.at("HoldReason");
  set_ads("condor_q", {completed});
  const record::Run run = PoolSource{}.find_runs("1.0").at(0);
  EXPECT_FALSE(run.violation_record);
  EXPECT_THAT(run.events.at(0).text, HasSubstr("An earlier run was held: Used"));

  AdText just_restarted = held;
  just_restarted.insert_range(last_hold);
  just_restarted["JobStatus"] = "2";
  just_restarted["MemoryProvisioned"] = "512";
  set_ads("condor_q", {just_restarted});
  EXPECT_THAT(PoolSource{}.find_runs("1.0"), testing::IsEmpty());
}

TEST_F(PoolSourceTest, ReplayJudgesOnlyWhatTheSeriesProves) {
  // Over the soft limit below for 10 s of every 2 min, and so in every bucket, but never for its whole grace.
  AdText bursty = simulate_job_ad(1_GiB, 4h, [](Duration time) { return time % 2min < 10s ? 600_MiB : 100_MiB; }, 5s);
  set_job_id(bursty, 2, 0);
  AdText peak_only = make_steady_job_ad(1_GiB, 600_MiB, 2);
  peak_only.erase("ChirpMemwardenHistory");
  set_ads("condor_history", {make_steady_job_ad(1_GiB, 100_MiB), make_steady_job_ad(1_GiB, 600_MiB, 1), bursty,
                             peak_only, make_steady_job_ad(1_GiB, 1200_MiB, 3)});
  EXPECT_THAT(replay_pool(""), ElementsAre("pass", "pass", "pass", "pass", "hold"));
  EXPECT_THAT(replay_pool("[default]\nsoft = '50%'"), ElementsAre("pass", "hold", "unknown", "unknown", "hold"));
  EXPECT_THAT(replay_pool("[default]\nsoft = '50%'\nhard = '50%'"),
              ElementsAre("pass", "hold", "hold", "hold", "hold"));
  EXPECT_THAT(replay_pool("[default]\nsoft = '150%'"), ElementsAre("pass", "pass", "pass", "pass", "unknown"));
}

TEST_F(PoolSourceTest, ReplayOfAHoldWithoutAHistoryUsesTheLimitInItsReason) {
  set_ads("condor_q", {remove_chirp_attributes(make_steady_job_ad(200_MiB, 250_MiB)),
                       remove_chirp_attributes(make_steady_job_ad(200_MiB, 400_MiB, 1))});
  EXPECT_THAT(replay_pool(""), ElementsAre("hold", "hold"));
  EXPECT_THAT(replay_pool("[default]\ngrace = '1h'\nhard = '300%'"), ElementsAre("unknown", "unknown"));
}

TEST_F(PoolSourceTest, ReportHasTheJobsAndTheirClusters) {
  AdText ad = make_steady_job_ad(4_GiB, 100_MiB);
  ad["JobBatchName"] = R"("nightly-build")";
  set_ads("condor_history", {ad, make_steady_job_ad(200_MiB, 250_MiB, 1)});
  EXPECT_THAT(capture_stdout([] { write_report(PoolSource{}, {}); }),
              AllOf(HasSubstr("nightly-build"), HasSubstr("250 MiB (250 heap")));
}

}  // namespace
}  // namespace memwarden::pool
// NOLINTEND(bugprone-unchecked-optional-access)
