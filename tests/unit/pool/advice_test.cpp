#include "pool/advice.hpp"

#include <nlohmann/json.hpp>

#include "pool/advise.hpp"
#include "unit/pool/mock_pool.hpp"
#include "unit/property.hpp"

namespace memwarden::pool {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::HasSubstr;

using AdviseTest = MockPool;

JobObservation make_job(Bytes peak, JobCompletion completion = JobCompletion::completed) {
  return {.completion = completion, .request = 4_GiB, .peak = peak, .required_request = peak, .duration = 1h};
}

nlohmann::json get_advice_json(const JobSelector& selector = {.cluster_or_name = "1"}) {
  return nlohmann::json::parse(capture_stdout([&] { print_advice(selector, {}, true); }));
}

TEST(Advice, CoversEveryJobOfASmallSetAndCountsTheWaste) {
  const Advice advice = compute_advice(std::array{make_job(512_MiB), make_job(1_GiB), make_job(256_MiB)});
  EXPECT_EQ(advice.request, 1280_MiB);
  EXPECT_FALSE(advice.is_lower_bound);
  EXPECT_DOUBLE_EQ(advice.requested_gib_hours, 12);
  EXPECT_DOUBLE_EQ(advice.wasted_gib_hours, 10.25);
  EXPECT_DOUBLE_EQ(advice.wasted_gib_hours_with_advice, 2);
}

TEST(Advice, HeadroomFallsFromAQuarterToFivePercentAsJobsComplete) {
  const auto get_request = [](std::size_t count) {
    return compute_advice(std::vector(count, make_job(10_GiB))).request;
  };
  EXPECT_EQ(get_request(1), 12800_MiB);
  EXPECT_EQ(get_request(4), 11520_MiB);
  EXPECT_EQ(get_request(1000), 10752_MiB);
}

TEST(Advice, OneOutlierInHundredsDoesNotSetTheRequest) {
  std::vector jobs(300, make_job(1_GiB));
  jobs.push_back(make_job(30_GiB, JobCompletion::stopped_for_memory));
  const Advice advice = compute_advice(jobs);
  EXPECT_EQ(advice.request, 1152_MiB);
  EXPECT_EQ(advice.outlier_count, 1);
  EXPECT_EQ(advice.histogram.back().stopped_count, 1);
}

TEST(Advice, IncompleteJobsRaiseTheRequestButNeverLowerIt) {
  std::vector jobs(500, make_job(10_MiB, JobCompletion::incomplete));
  jobs.push_back(make_job(1_GiB));
  EXPECT_EQ(compute_advice(jobs).request, 1280_MiB);
  const Advice advice = compute_advice(std::array{make_job(1_GiB), make_job(2_GiB, JobCompletion::incomplete)});
  EXPECT_EQ(advice.request, 2560_MiB);
  EXPECT_TRUE(advice.is_lower_bound);
}

RC_GTEST_PROP(Advice, HistogramHasEveryJobAndAtMostOnePercentAreOutliers, ()) {
  std::vector<JobObservation> jobs;
  for (auto remaining = draw_integer(1, 400); remaining > 0; --remaining)
    jobs.push_back(make_job({draw_integer(0, std::int64_t{1} << draw_integer(20, 40))}));
  const Advice advice = compute_advice(jobs);
  RC_ASSERT(advice.outlier_count * 100 <= std::ssize(jobs));
  RC_ASSERT(advice.histogram.size() <= 13U);
  std::int64_t total_count = 0;
  for (const HistogramBin& bin : advice.histogram) {
    const auto is_in_bin = [&](const JobObservation& job) { return job.peak >= bin.from && job.peak < bin.to; };
    RC_ASSERT(bin.job_count == std::ranges::count_if(jobs, is_in_bin));
    total_count += bin.job_count;
  }
  RC_ASSERT(total_count == std::ssize(jobs));
}

TEST_F(AdviseTest, StoppedJobCountsAtTheNodesSuggestion) {
  AdText held = make_steady_job_ad(200_MiB, 320_MiB, 1);
  held["ChirpMemwardenSuggestedMB"] = "1024";
  set_ads("condor_q", {held, remove_chirp_attributes(make_steady_job_ad(200_MiB, 100_MiB, 2))});
  set_ads("condor_history", {make_steady_job_ad(200_MiB, 100_MiB)});
  const auto advice = get_advice_json();
  EXPECT_EQ(advice.at("request_mb"), 1024);
  EXPECT_EQ(advice.at("is_lower_bound"), true);
  EXPECT_EQ(advice.at("stopped"), 1);
  EXPECT_EQ(advice.at("unmeasured"), 1);
  EXPECT_THAT(capture_stdout([] { print_advice({.cluster_or_name = "1"}, {}, false); }),
              AllOf(HasSubstr("request_memory = 1024"), HasSubstr("█ 1 stopped")));
}

TEST_F(AdviseTest, JobThatTheKernelKilledCountsAtTwiceItsRequest) {
  AdText ad = make_steady_job_ad(200_MiB, 100_MiB);
  ad["JobStatus"] = "5";
  ad.insert({{"HoldReasonCode", "34"}, {"HoldReason", R"("Job has gone over memory limit of 200 megabytes.")"}});
  set_ads("condor_q", {ad});
  EXPECT_EQ(get_advice_json().at("request_mb"), 400);
}

TEST_F(AdviseTest, NamesBecomeStringLiterals) {
  set_ads("condor_q", {make_steady_job_ad(200_MiB, 100_MiB)});
  get_advice_json({.cluster_or_name = "-name x"});
  EXPECT_THAT(get_arguments("condor_q"), Contains(R"((JobBatchName =?= "-name x" || Owner =?= "-name x"))"));
  get_advice_json({.batch_name = "12", .owner = "a || b"});
  EXPECT_THAT(get_arguments("condor_q"), Contains(R"((JobBatchName =?= "12") && (Owner =?= "a || b"))"));
  for (const char* owner : {R"(a" || "b)", R"(a\)", "a\nb"})
    EXPECT_THAT([&] { get_advice_json({.owner = owner}); }, throws_message("--owner"));
}

TEST_F(AdviseTest, RefusesWithoutAMeasuredJob) {
  EXPECT_THAT([] { get_advice_json(); }, throws_message("no job in the queue or the history"));
  set_ads("condor_q", {remove_chirp_attributes(make_steady_job_ad(200_MiB, 100_MiB))});
  EXPECT_THAT([] { get_advice_json(); }, throws_message("found 1 job, but none has measurements"));
}

}  // namespace
}  // namespace memwarden::pool
