// The report's data and its output file. tests/report tests the page in a browser.
#include <format>
#include <nlohmann/json.hpp>

#include "view_test.hpp"
#include "views/report_data.hpp"
#include "views/report_jobs.hpp"

namespace memwarden::testing {
namespace {

using namespace std::chrono_literals;
using ReportJson = nlohmann::json;

class InMemorySource : public views::RunSource {
 public:
  void for_each_run(record::SampleSelection /*selection*/, const RunVisitor& visit) const override {
    for (const record::Run& run : runs) visit(run);
  }
  void for_each_node(const NodeVisitor& visit) const override {
    for (const views::NodeHistory& node : nodes) visit(node);
  }
  [[nodiscard]] std::vector<record::Run> find_runs(const std::string& /*job_id*/) const override { return {}; }
  [[nodiscard]] std::string describe_coverage() const override { return "the test's runs"; }

  std::vector<record::Run> runs;
  std::vector<views::NodeHistory> nodes;
};

class ReportData : public ::testing::Test {
 protected:
  // The run lasts one hour.
  record::Run& add_run(const std::string& cluster, const std::string& owner, Bytes request, Bytes peak) {
    const std::string short_id = std::format("{}.{}", cluster, source.runs.size());
    return source.runs.emplace_back(record::Run{
        .node_name = "node1",
        .cluster_label = cluster,
        .description = {.start = {.wall = test_wall_time},
                        .job = {.id = "ap1#" + short_id + "#1", .short_id = short_id, .owner = owner},
                        .job_policy = {.request = request}},
        .progress = {
            .last_sample_time = Time{1h}, .peak = {.usage = {.anon = peak}}, .exit_cause = ExitCause::exited}});
  }

  static record::Run& add_violation(record::Run& run, ViolationType cause, bool is_enforced = true) {
    run.violation_record = {.violation = {.cause = cause, .time = Time{1h}},
                            .job_policy = run.description.job_policy,
                            .is_enforced = is_enforced};
    if (is_enforced) run.progress.exit_cause = ExitCause::terminated;
    return run;
  }

  void add_node_row(Duration elapsed, Bytes available, Bytes lent = {}) {
    if (source.nodes.empty()) source.nodes.push_back({.name = "node1"});
    source.nodes.back().rows.push_back({.time = test_wall_time + elapsed,
                                        .totals = {.sample = {.total = 8_GiB, .available = available}, .lent = lent}});
  }

  [[nodiscard]] ReportJson get_summary() const { return ReportJson::parse(views::report::make_summary_json(source)); }
  [[nodiscard]] ReportJson get_page_data() const { return ReportJson::parse(views::report::make_page_json(source)); }

  InMemorySource source;
};

TEST_F(ReportData, SumsIdleMemoryByOwnerRequestAndCluster) {
  add_run("1", "alice", 8_GiB, 1_GiB);
  add_run("2", "alice", 8_GiB, 3_GiB);
  add_run("3", "bob", 10_GiB, 1_GiB);
  add_run("4", "carol", Bytes::unlimited(), 1_GiB);
  const ReportJson summary = get_summary();
  EXPECT_EQ(summary["totals"], R"({"jobs": 4, "held": 0, "evicted": 0, "dry_run_held": 0, "dry_run_evicted": 0,
                                   "requested_gib_hours": 26, "idle_gib_hours": 21})"_json);
  EXPECT_EQ(summary["median_peak_percent"], 12.5);
  EXPECT_EQ(summary["by_owner"].at(0)["name"], "alice");
  EXPECT_EQ(summary["by_owner"].at(0)["idle_gib_hours"], 12);
  const ReportJson& request = summary["most_idle_requests"].at(0);
  EXPECT_EQ(request["jobs"], 2);
  EXPECT_EQ(request["request_bytes"], (8_GiB).count);
  EXPECT_EQ(request["median_peak_bytes"], (1_GiB).count);
  EXPECT_EQ(request["p95_peak_bytes"], (3_GiB).count);
  EXPECT_EQ(request["suggested_request_bytes"], (3840_MiB).count);
  ASSERT_EQ(summary["most_idle_clusters"].size(), 3);
  EXPECT_EQ(summary["most_idle_clusters"][0]["cluster"], "3");
  EXPECT_EQ(summary["most_idle_clusters"][0]["owner"], "bob");
  EXPECT_EQ(summary["end_time"].get<int>() - summary["start_time"].get<int>(), 3600);
  EXPECT_EQ(summary["node_memory"], ReportJson::array());
  EXPECT_EQ(summary["overcommit"], nullptr);
}

TEST_F(ReportData, RanksClustersByHoldsAndSeparatesSchedds) {
  add_violation(add_run("7", "alice", 1_GiB, 2_GiB), ViolationType::hard_limit);
  for (int index = 0; index < 2; ++index)
    add_violation(add_run("7", "alice", 1_GiB, 2_GiB), ViolationType::hard_limit).description.job.id = "ap2#7.0#1";
  const ReportJson clusters = get_summary()["most_held_clusters"];
  ASSERT_EQ(clusters.size(), 2);
  EXPECT_EQ(clusters[0]["schedd"], "ap2");
  EXPECT_EQ(clusters[0]["held"], 2);
}

TEST_F(ReportData, CountsNoEvictionDryRunOrCompletedJobAsHeld) {
  add_violation(add_run("1", "alice", 1_GiB, 2_GiB), ViolationType::node_short);
  add_violation(add_run("2", "alice", 1_GiB, 1_GiB), ViolationType::evicted);
  add_violation(add_run("3", "alice", 1_GiB, 2_GiB), ViolationType::hard_limit, false);
  add_violation(add_run("4", "alice", 1_GiB, 1_GiB), ViolationType::evicted, false);
  add_violation(add_run("5", "alice", 1_GiB, 2_GiB), ViolationType::hard_limit).progress.exit_cause = ExitCause::exited;
  const ReportJson page = get_page_data();
  for (const char* outcome : {"held", "evicted", "dry_run_held", "dry_run_evicted"}) {
    EXPECT_EQ(page["summary"]["totals"][outcome], 1) << outcome;
    EXPECT_EQ(page["scatter"][outcome]["job_count"], 1) << outcome;
  }
  EXPECT_EQ(page["scatter"]["over_request"]["job_count"], 1);
  EXPECT_EQ(page["violations"].size(), 4);
}

TEST_F(ReportData, SumsOvercommitWithoutGaps) {
  add_run("1", "alice", 1_GiB, 1_GiB);
  add_run("1", "alice", 1_GiB, 1_GiB).description.is_overcommitted = true;
  add_violation(add_run("1", "alice", 1_GiB, 1_GiB), ViolationType::evicted).description.is_overcommitted = true;
  EXPECT_EQ(get_summary()["overcommit"]["lent_gib_hours"], nullptr);
  add_node_row(0min, 1_GiB, 4_GiB);
  add_node_row(15min, 1_GiB, 8_GiB);
  add_node_row(5h, 1_GiB);
  EXPECT_EQ(get_summary()["overcommit"], R"({"lent_gib_hours": 1, "max_lent_bytes": 8589934592, "jobs_gained": 1,
      "gained_job_hours": 1, "evicted": 1, "lost_job_hours": 1, "total_job_hours": 3})"_json);
}

TEST_F(ReportData, NodeSeriesKeepsTheMinimumAndMarksAGap) {
  for (int minute = 0; minute < 5000; ++minute)
    if (minute < 3000 || minute > 3060) add_node_row(1min * minute, minute == 1234 ? 1_GiB : 4_GiB);
  const ReportJson page = get_page_data();
  const auto used = page["node_series"].at(0)["used_mib"].get<std::vector<ReportJson>>();
  EXPECT_LE(used.size(), 1001);
  EXPECT_EQ(std::ranges::count(used, ReportJson(7168)), 1);
  EXPECT_EQ(std::ranges::count(used, ReportJson()), 1);
  EXPECT_EQ(page["summary"]["node_memory"].at(0)["min_available_time"],
            page["summary"]["start_time"].get<std::int64_t>() + 1234L * 60);
}

TEST(ReportTopElements, KeepsTheHighestPrioritiesInOrder) {
  views::report::TopElements top(3);
  for (int index = 0; const int priority : {5, 1, 9, 5, 7, 5}) {
    top.offer(priority, [&] { return index; });
    ++index;
  }
  EXPECT_EQ(top.take_array().dump(), "[2,4,0]");
}

using ReportFile = ViewTest;

TEST_F(ReportFile, EqualsStdoutAndIncludesTheLibraryLicense) {
  run_job(make_job("1.0"), 400_MiB, 1min);
  write_report(open_source(), temporary_record.directory / "page.html");
  const std::string page = read_contents(temporary_record.directory / "page.html");
  EXPECT_EQ(page, capture_output([&] { write_report(open_source(), {}); }));
  EXPECT_TRUE(contains_in_order(page, {"<!doctype html>", "hard-limit", "MIT License", "leeoniya/uPlot", "</html>"}));
  EXPECT_EQ(ReportJson::parse(capture_output([&] { write_report(open_source(), {}, true); }))["totals"]["held"], 1);
}

TEST_F(ReportFile, WriteErrorsNameTheCause) {
  run_job(make_job("1.0"), 100_MiB, 1min);
  EXPECT_TRUE(contains_in_order(
      capture_error([&] { write_report(open_source(), temporary_record.directory / "no/page.html"); }),
      {"no/page.html", "No such file"}));
  EXPECT_TRUE(contains_in_order(capture_error([&] { write_report(open_source(), "/dev/full"); }), {"No space left"}));
  EXPECT_TRUE(contains_in_order(capture_error([&] { write_report(open_source(), temporary_record.get_path()); }),
                                {"over the record"}));
  EXPECT_EQ(temporary_record.read_runs().size(), 1);
}

}  // namespace
}  // namespace memwarden::testing
