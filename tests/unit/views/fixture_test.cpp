// Every release must read and extend the records in tests/fixtures. Never regenerate them.
#include "record/schema.hpp"
#include "record/writer.hpp"
#include "view_test.hpp"

namespace memwarden::testing {
namespace {

using namespace std::chrono_literals;

class FixtureTest : public ViewTest {
 protected:
  explicit FixtureTest(const std::string& name) : fixture_path(MEMWARDEN_SOURCE_DIR "/tests/fixtures/" + name) {
    create_directory(temporary_record.get_path().parent_path());
    copy_file(fixture_path, temporary_record.get_path());
  }

  [[nodiscard]] std::string summarize_runs() const {
    std::string summary;
    for (const record::Run& run : temporary_record.read_runs()) {
      const JobIdentity& job = run.description.job;
      summary +=
          std::format("{} {} {} {} {} {}\n", job.short_id, job.owner, job.request.to_mib(), run.get_peak().to_mib(),
                      run.violation_record ? get_name(run.violation_record->violation.cause) : "-", run.samples.size());
      EXPECT_FALSE(run.progress.samples_lost);
    }
    return summary;
  }

  [[nodiscard]] std::int64_t read_version() const {
    return read_format_version(record::Database::open_read_only(temporary_record.get_path()));
  }

  std::filesystem::path fixture_path;
};

class FormatVersion1 : public FixtureTest {
 protected:
  FormatVersion1() : FixtureTest("record-v1.db") {}
};

class FormatVersion2 : public FixtureTest {
 protected:
  FormatVersion2() : FixtureTest("record-v2.db") {}
};

TEST_F(FormatVersion1, IsReadCompletely) {
  EXPECT_EQ(summarize_runs(),
            "101.0 alice 8192 107 - 43\n"
            "102.0 bob 2048 2156 grace 72\n"
            "103.0 carol 1024 1614 hard-limit 69\n"
            "104.0 bob 2048 1858 - 51\n"
            "105.0 alice 4096 2107 - 41\n");

  const auto node = record::Reader(temporary_record.get_path()).read_node_rows();
  EXPECT_EQ(node.back().time, test_wall_time + 40min);
  EXPECT_EQ(node.back().totals.requested, 4_GiB);
}

TEST_F(FormatVersion1, IsExplainedAndReplayed) {
  EXPECT_TRUE(contains_in_order(capture_output([&] { explain_job(open_source(), "101.0"); }),
                                {"107 MiB (101 heap, 6 other", "7900 MiB of cache"}));
  EXPECT_TRUE(contains_in_order(capture_output([&] { replay_jobs(open_source(), {}, false); }),
                                {"5 jobs: 2 hold, 3 pass, 0 unknown", " 0 jobs would"}));
  EXPECT_EQ(read_contents(temporary_record.get_path()), read_contents(fixture_path));
}

TEST_F(FormatVersion1, IsMigratedInPlaceAndAcceptsNewRuns) {
  const std::vector<record::Run> before = temporary_record.read_runs();
  const std::string summary = summarize_runs();
  SimulatedJob job = start_job(make_job("106.0"));
  job.use_memory(50_MiB, 10s);
  job.add_event("event");
  job.finish_run();
  open_source();

  EXPECT_EQ(read_version(), record::format_version);
  EXPECT_EQ(summarize_runs(), summary + "106.0 alice 200 50 - 2\n");
  const std::vector<record::Run> after = temporary_record.read_runs();
  for (std::size_t index = 0; index < before.size(); ++index) {
    EXPECT_EQ(after[index].description.job, before[index].description.job);
    EXPECT_EQ(after[index].get_job_policy(), before[index].get_job_policy());
    EXPECT_EQ(after[index].samples, before[index].samples);
  }
  EXPECT_EQ(after.back().events.size(), 1);
}

TEST_F(FormatVersion1, FailedMigrationIsRolledBack) {
  const std::string summary = summarize_runs();
  record::Database::open_read_write(temporary_record.get_path()).execute("CREATE TABLE events (conflict)");
  EXPECT_TRUE(capture_error([&] { record::Writer(temporary_record.get_settings(), {}); }).contains("already exists"));
  EXPECT_EQ(read_version(), 1);
  EXPECT_EQ(summarize_runs(), summary);

  record::Database::open_read_write(temporary_record.get_path()).execute("DROP TABLE events");
  const record::Writer writer(temporary_record.get_settings(), {});
  EXPECT_EQ(read_version(), record::format_version);
}

TEST_F(FormatVersion2, IsReadCompletely) {
  EXPECT_EQ(summarize_runs(), "201.0 alice 2048 3100 hard-limit 4\n202.0 bob 4096 900 evicted 2\n");
  const std::vector<record::Run> runs = temporary_record.read_runs();
  const record::Run& held = runs.at(0);
  EXPECT_EQ(held.description.job.cpus, 8);
  EXPECT_EQ(held.description.job.gpus, 1);
  EXPECT_TRUE(held.description.job.wants_guaranteed);
  EXPECT_EQ(held.description.job.attributes.at("project"), "alpha");
  const JobPolicy& job_policy = held.get_job_policy();
  EXPECT_TRUE(!job_policy.soft_is_fixed && job_policy.hard_is_fixed && job_policy.guaranteed);
  EXPECT_EQ(job_policy.victim, Victim::payload);
  EXPECT_EQ(held.violation_record.value_or(record::ViolationRecord{}).violation.growth_per_minute, 700_MiB);
  EXPECT_EQ(held.progress.stall_time, 45s);
  EXPECT_EQ(held.samples.at(0).sample.carried_grace, 30s);
  EXPECT_TRUE(held.samples.at(1).sample.is_suspended);
  EXPECT_EQ(held.samples.at(2).sample.usage.swap_cached, 2_MiB);
  EXPECT_EQ(held.events.at(0).text, "root set the hard limit to 3 GiB");
  EXPECT_TRUE(runs.at(1).description.is_overcommitted);
  const NodeTotals totals = record::Reader(temporary_record.get_path()).read_node_rows().at(0).totals;
  EXPECT_EQ(totals.lent, 4_GiB);
  EXPECT_EQ(totals.overcommitted_job_count, 1);
}

TEST_F(FormatVersion2, AcceptsNewRuns) {
  const std::string summary = summarize_runs();
  run_job(make_job("203.0"), 50_MiB, 10s);
  open_source();
  EXPECT_EQ(summarize_runs(), summary + "203.0 alice 200 50 - 2\n");
}

}  // namespace
}  // namespace memwarden::testing
