#include <gtest/gtest.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>

#include "support.hpp"

namespace memwarden::testing {
namespace {

using namespace std::chrono_literals;
using record::Database;

class RecordErrors : public ::testing::Test {
 protected:
  static void run_job(Recorder& recorder, RunKey key) {
    SimulatedJob job(recorder, key, make_job(std::to_string(key) + ".0"));
    job.use_memory(100_MiB, 5s);
    job.finish_run();
  }

  void make_record() const {
    auto recorder = make_recorder(temporary_record.get_settings());
    run_job(*recorder, 1);
  }

  void expect_rejected_and_unmodified(std::string_view cause) const {
    const std::string before = read_contents(temporary_record.get_path());
    ::testing::internal::CaptureStderr();
    {
      auto recorder = make_recorder(temporary_record.get_settings());
      run_job(*recorder, 2);
      EXPECT_TRUE(wait_until([&] { return !recorder->is_healthy(); }));
    }
    const std::string log = ::testing::internal::GetCapturedStderr();
    EXPECT_EQ(std::ranges::count(log, '\n'), 1) << log;
    EXPECT_EQ(read_contents(temporary_record.get_path()), before);
    for (const std::string& message : {log, capture_error([&] { std::ignore = temporary_record.read_runs(); })})
      EXPECT_TRUE(message.contains(cause) && message.contains(temporary_record.get_path().native())) << message;
  }

  [[nodiscard]] bool wait_for_run_count(std::size_t run_count) const {
    return wait_until([&] { return temporary_record.read_runs().size() == run_count; });
  }

  TemporaryRecord temporary_record;
};

TEST_F(RecordErrors, NewerFormatIsRejectedWithItsVersion) {
  make_record();
  Database::open_read_write(temporary_record.get_path()).execute("PRAGMA user_version = 3");
  expect_rejected_and_unmodified("format version 3, from a newer memwarden");
}

TEST_F(RecordErrors, ForeignDatabaseIsNotModified) {
  create_directory(temporary_record.get_path().parent_path());
  Database::open_read_write(temporary_record.get_path()).execute("CREATE TABLE foreign_table (x)");
  expect_rejected_and_unmodified("not a memwarden record");
}

TEST_F(RecordErrors, TextFileIsNotModified) {
  make_record();
  std::ofstream(temporary_record.get_path()) << std::string(5000, 'x');
  expect_rejected_and_unmodified("damaged, or not a memwarden record");
}

TEST_F(RecordErrors, TruncatedRecordIsNotModified) {
  make_record();
  resize_file(temporary_record.get_path(), 8192);
  expect_rejected_and_unmodified("damaged");
}

TEST_F(RecordErrors, OutOfRangeEnumIsReportedAsCorruption) {
  make_record();
  Database::open_read_write(temporary_record.get_path()).execute("UPDATE runs SET metric = 9");
  EXPECT_TRUE(capture_error([&] { std::ignore = temporary_record.read_runs(); }).contains("damaged"));
}

TEST_F(RecordErrors, CorruptChunkLosesOnlyItsSamples) {
  make_record();
  Database::open_read_write(temporary_record.get_path()).execute("UPDATE chunks SET samples = x'ff'");
  EXPECT_TRUE(temporary_record.read_runs().at(0).progress.samples_lost);
  EXPECT_EQ(temporary_record.read_runs().at(0).get_peak(), 100_MiB);
}

TEST_F(RecordErrors, RecordCorruptedWhileOpenIsNotModifiedUntilRenamed) {
  auto recorder = make_recorder(temporary_record.get_settings());
  run_job(*recorder, 1);
  const std::string log = temporary_record.get_path().native() + "-wal";
  ASSERT_TRUE(wait_for_run_count(1) && wait_until([&] { return std::filesystem::is_empty(log); }));
  std::ofstream(temporary_record.get_path()) << "garbage";
  run_job(*recorder, 2);
  ASSERT_TRUE(wait_until([&] { return !recorder->is_healthy(); }));
  EXPECT_EQ(read_contents(temporary_record.get_path()), "garbage");

  rename(temporary_record.get_path(), temporary_record.directory / "damaged.db");
  ASSERT_TRUE(wait_for_run_count(1));
  EXPECT_EQ(temporary_record.read_runs().at(0).description.job.short_id, "2.0");
}

TEST_F(RecordErrors, WriteIsRetriedAfterLockTimeout) {
  make_record();
  const Database other = Database::open_read_write(temporary_record.get_path());
  other.execute("BEGIN IMMEDIATE");
  auto recorder = make_recorder(temporary_record.get_settings());
  run_job(*recorder, 2);
  ASSERT_TRUE(wait_until([&] { return !recorder->is_healthy(); }));
  run_job(*recorder, 3);
  other.execute("ROLLBACK");
  EXPECT_TRUE(wait_for_run_count(3));
  EXPECT_TRUE(wait_until([&] { return recorder->is_healthy(); }));
}

TEST_F(RecordErrors, WriteIsRetriedAfterFullDisk) {
  make_record();
  rlimit original_limit{};
  getrlimit(RLIMIT_FSIZE, &original_limit);
  const rlimit small_limit{.rlim_cur = 1024, .rlim_max = original_limit.rlim_max};
  auto recorder = make_recorder(temporary_record.get_settings());
  setrlimit(RLIMIT_FSIZE, &small_limit);
  run_job(*recorder, 2);
  const bool became_unhealthy = wait_until([&] { return !recorder->is_healthy(); });
  setrlimit(RLIMIT_FSIZE, &original_limit);
  EXPECT_TRUE(became_unhealthy);
  EXPECT_TRUE(wait_for_run_count(2));
}

TEST_F(RecordErrors, MissingRecordErrorNamesThePath) {
  const std::string error = capture_error([&] { std::ignore = temporary_record.read_runs(); });
  EXPECT_EQ(error, "cannot read the record " + temporary_record.get_path().native() + ": No such file or directory");
}

}  // namespace
}  // namespace memwarden::testing
