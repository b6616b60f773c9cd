#include "pool/job_query.hpp"

#include "pool/hold_reason_parser.hpp"
#include "pool/subprocess_reader.hpp"
#include "unit/pool/mock_pool.hpp"

// NOLINTBEGIN(bugprone-unchecked-optional-access): value() throws, which fails the test
namespace memwarden::pool {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

using JobQueryTest = MockPool;

std::vector<JobAd> read_job_ads(const JobQuery& query = {}) {
  std::vector<JobAd> ads;
  for_each_job_ad(query, [&](const JobAd& ad) { ads.push_back(ad); });
  return ads;
}

TEST_F(JobQueryTest, ReadsTheIdentityAndTheMatchedAttributes) {
  AdText ad = make_steady_job_ad(256_MiB, 100_MiB);
  ad.insert({{"AccountingGroup", R"("physics.cms.alice")"},
             {"WantDocker", "true"},
             {"JobBatchName", R"("a \"b\" c\")"},
             {"Project", R"("Higgs")"},
             {"Tier", "2"}});
  ad["RequestMemory"] = "200";
  set_ads("condor_history", {ad});
  const JobAd parsed = read_job_ads({.matched_attribute_names = {"Project", "Tier", "Absent"}}).at(0);
  EXPECT_EQ(parsed.job, (JobIdentity{.id = "ap.example#1.0#1790000000",
                                     .short_id = "1.0",
                                     .run = 1,
                                     .owner = "alice",
                                     .group = "physics.cms",
                                     .universe = "docker",
                                     .slot = "slot1_1@node1",
                                     .request = 256_MiB,
                                     .cpus = 1,
                                     .attributes = {{"project", "Higgs"}, {"tier", "2"}}}));
  EXPECT_EQ(parsed.cluster_label, R"(a "b" c\)");
  EXPECT_EQ(parsed.duration, 10min);
}

TEST_F(JobQueryTest, JobInBothTheQueueAndTheHistoryIsVisitedOnce) {
  set_ads("condor_q", {make_steady_job_ad(200_MiB, 100_MiB)});
  set_ads("condor_history", {make_steady_job_ad(200_MiB, 100_MiB), make_steady_job_ad(200_MiB, 100_MiB, 1)});
  EXPECT_EQ(read_job_ads().size(), 2U);
}

TEST_F(JobQueryTest, PassesTheFiltersAsOneConstraint) {
  read_job_ads({.job_or_cluster_id = "7", .constraints = {"-A < 0 || B"}, .since = WallTime{1'000'000s}});
  const std::string constraint = "(-A < 0 || B) && (JobStatus == 2 || EnteredCurrentStatus >= 1000000)";
  EXPECT_THAT(get_arguments("condor_q"), ElementsAre("-allusers", "7", "-constraint", constraint));
  EXPECT_THAT(get_arguments("condor_history"),
              ElementsAre("-since", "EnteredCurrentStatus < 136000", "7", "-constraint", constraint));
}

TEST_F(JobQueryTest, ValuesOfTheWrongTypeOrRangeCountAsAbsent) {
  for (const char* value : {"error", "-5", "1E+300", R"(real("NaN"))", R"("12")", "{ 1,2 }", R"("1AAA")", "nan"}) {
    AdText ad = make_steady_job_ad(200_MiB, 100_MiB);
    ad["ChirpMemwardenPeakMB"] = ad["ChirpMemwardenHistory"] = ad["LastRemoteWallClockTime"] = value;
    set_ads("condor_history", {ad});
    const JobAd parsed = read_job_ads().at(0);
    EXPECT_FALSE(parsed.has_measurements()) << value;
    EXPECT_EQ(parsed.duration, 0s) << value;
  }
}

TEST_F(JobQueryTest, MalformedRowsAreSkippedWithOneWarning) {
  AdText with_tab = make_steady_job_ad(200_MiB, 100_MiB, 1);
  with_tab["JobBatchName"] = "\"a\tb\"";
  AdText with_escaped_id = make_steady_job_ad(200_MiB, 100_MiB, 2);
  with_escaped_id["GlobalJobId"] = R"(\"ap#9.0#1\")";
  AdText overlong = make_steady_job_ad(200_MiB, 100_MiB, 3);
  overlong["ChirpMemwardenHistory"] = add_quotes(std::string(max_line_length, 'A'));
  set_ads("condor_history", {with_tab, with_escaped_id, overlong, make_steady_job_ad(200_MiB, 100_MiB, 4)});
  testing::internal::CaptureStderr();
  const auto ads = read_job_ads();
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("skipped malformed lines from condor_history: 3"));
  ASSERT_EQ(ads.size(), 1U);
  EXPECT_EQ(ads[0].job.short_id, "1.4");
}

TEST_F(JobQueryTest, ToolFailuresNameTheToolAndTheCause) {
  set_script("condor_history", R"(printf '\nError: no\033 history\n' >&2; exit 3)");
  EXPECT_THAT([] { read_job_ads(); }, throws_message("condor_history exited with status 3: Error: no\\"));
  set_script("condor_history", "kill -TERM $$");
  EXPECT_THAT([] { read_job_ads(); }, throws_message("condor_history was killed by SIGTERM"));
  remove_program("condor_q");
  EXPECT_THAT([] { read_job_ads(); }, throws_message("condor_q is not in PATH"));
}

TEST_F(JobQueryTest, ExceptionFromTheVisitorEndsAToolThatIsStillRunning) {
  set_script("condor_q", "echo line; exec sleep 1000");
  EXPECT_THAT([] { read_command_lines({"condor_q"}, [](std::string_view) { throw std::runtime_error{"disk full"}; }); },
              throws_message("disk full"));
}

TEST(JobQuery, OnlyDigitsAndOneDotFormAnId) {
  for (const char* text : {"12", "12.0"}) EXPECT_TRUE(is_job_or_cluster_id(text)) << text;
  for (const char* text : {"", "-1", "12.", ".0", "1.2.3", "12 ", "12abc", "9999999999"})
    EXPECT_FALSE(is_job_or_cluster_id(text)) << text;
}

TEST(JobQuery, SinceIsADurationOrAUtcDate) {
  const WallTime date = std::chrono::sys_days{2027y / 1 / 5};
  EXPECT_EQ(parse_since("7d", date), date - 168h);
  EXPECT_EQ(parse_since("2027-01-05", {}), date);
  EXPECT_EQ(parse_since("2027-01-05T14:30", {}), date + 14h + 30min);
  EXPECT_EQ(parse_since("2027-01-05 14:30:10", {}), date + 14h + 30min + 10s);
  for (const char* text : {"yesterday", "2027-02-30", "2027-01-05x", ""})
    EXPECT_THAT([&] { parse_since(text, {}); }, throws_message("--since")) << text;
}

TEST(HoldReasonParser, ReadsTheGrowthRateInEitherUnit) {
  const auto parse_growth = [](const std::string& rate) {
    return parse_hold_reason("Used 9 MiB (9 heap). It was still growing by " + rate)
        .value()
        .violation.growth_per_minute;
  };
  EXPECT_EQ(parse_growth("5 MiB a minute."), 5_MiB);
  EXPECT_EQ(parse_growth("5 MiB a second."), 300_MiB);
}

TEST(HoldReasonParser, InvertsEveryReasonThatTheDaemonWrites) {
  using enum ViolationType;
  const JobPolicy job_policy{.rule = "evicted was over", .request = 200_MiB, .soft = 220_MiB, .hard = 300_MiB};
  for (const ViolationType cause : {grace_expired, hard_limit, node_short, thrashing, evicted}) {
    const Violation violation{.cause = cause,
                              .usage = {.anon = 290_MiB, .shmem = 12_MiB, .other = 3_MiB, .swap = 5_MiB},
                              .is_lower_bound = cause == hard_limit,
                              .duration = cause == grace_expired || cause == thrashing ? 150s : 0s};
    const std::string reason = format_hold_reason(job_policy, violation);
    SCOPED_TRACE(reason);
    const ParsedHoldReason parsed = parse_hold_reason("Error from slot1_1@node1: " + reason).value();
    EXPECT_EQ(parsed.violation, violation);
    EXPECT_EQ(parsed.soft_limit, cause == grace_expired ? std::optional{220_MiB} : std::nullopt);
    EXPECT_EQ(parsed.hard_limit, cause == hard_limit ? std::optional{300_MiB} : std::nullopt);
    EXPECT_EQ(parsed.suggested_request > 310_MiB, cause != evicted);
  }
  EXPECT_FALSE(parse_hold_reason("Job has gone over cgroup memory limit of 200 megabytes."));
}

}  // namespace
}  // namespace memwarden::pool
// NOLINTEND(bugprone-unchecked-optional-access)
