// The limits on the write buffer's size, and on the file's age and size.
#include "record/writer.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "support.hpp"

namespace memwarden::testing {
namespace {

using namespace std::chrono_literals;
using record::FlushPriority;
using record::WriteBuffer;
using record::Writer;

constexpr std::size_t large_capacity = 1U << 30U;

void start_job(WriteBuffer& buffer, RunKey key, WallTime at, int samples = 1) {
  buffer.describe_run(key, {.start = {.wall = at}, .job = make_job(std::to_string(key) + ".0")});
  for (int second = 0; second < samples; ++second)
    buffer.add_sample(key, {.time = Time{1s * second}, .usage = {.anon = 1_MiB * second}}, {}, true, true);
}

void run_job(WriteBuffer& buffer, RunKey key, WallTime at, int samples = 1) {
  start_job(buffer, key, at, samples);
  buffer.finish_run(key, Time{1s * samples}, ExitCause::exited);
}

void write_and_apply_retention(Writer& writer, WriteBuffer& buffer) {
  const record::Batch batch = buffer.take_batch();
  writer.write_batch(batch);
  writer.apply_retention(batch.now);
}

std::vector<std::string> read_short_ids(const TemporaryRecord& temporary_record) {
  std::vector<std::string> ids;
  for (const record::Run& run : temporary_record.read_runs()) ids.push_back(run.description.job.short_id);
  return ids;
}

Bytes get_size_with_wal(const TemporaryRecord& temporary_record) {
  return {static_cast<std::int64_t>(file_size(temporary_record.get_path()) +
                                    std::filesystem::file_size(temporary_record.get_path().native() + "-wal"))};
}

TEST(WriteBuffer, RequestsNoFlushWhileUsageIsConstant) {
  WriteBuffer buffer(large_capacity);
  start_job(buffer, 1, test_wall_time);
  buffer.add_node_totals(test_wall_time, {.job_count = 1});
  buffer.take_batch();
  for (Duration age = 1s; age < 1min; age += 1s) {
    buffer.add_sample(1, {.time = Time{age}}, {}, false, true);
    buffer.add_node_totals(test_wall_time + age, {.job_count = 1});
  }
  EXPECT_EQ(buffer.get_flush_priority(), FlushPriority::none);
  buffer.finish_run(1, Time{1min}, ExitCause::exited);
  EXPECT_EQ(buffer.get_flush_priority(), FlushPriority::high);
}

TEST(WriteBuffer, KeepsLeastAvailableNodeTotalsOfEachMinute) {
  WriteBuffer buffer(large_capacity);
  for (int step = 0; step <= 6; ++step)
    buffer.add_node_totals(test_wall_time + 10s * step,
                           {.sample = {.available = step == 3 ? 1_GiB : 8_GiB}, .job_count = 1});
  const record::Batch batch = buffer.take_batch();
  ASSERT_EQ(batch.node_rows.size(), 2);
  EXPECT_EQ(batch.node_rows[1].totals.sample.available, 1_GiB);
}

TEST(WriteBuffer, BatchSizeIsBoundedByCapacity) {
  WriteBuffer buffer(20'000);
  start_job(buffer, 1, test_wall_time, 100'000);
  for (RunKey key = 2; key <= 1000; ++key) run_job(buffer, key, test_wall_time);
  buffer.finish_run(1, Time{100h}, ExitCause::terminated);
  const record::Batch batch = buffer.take_batch();
  EXPECT_EQ(batch.runs.size(), 1);
  EXPECT_EQ(batch.dropped_run_count, 999);
  EXPECT_LT(batch.runs.at(1).samples.get_bytes().size(), 20'000);
  EXPECT_TRUE(batch.runs.at(1).progress.samples_lost);
  EXPECT_EQ(batch.runs.at(1).progress.exit_cause, ExitCause::terminated);
}

TEST(Writer, KeepsTheLastEventsOfARunAndTruncatesTheirText) {
  const TemporaryRecord temporary_record;
  Writer writer(temporary_record.get_settings(), {});
  WriteBuffer buffer(large_capacity);
  start_job(buffer, 1, test_wall_time);
  for (int index = 0; index < 1000; ++index) buffer.add_event(1, Time{1s * index}, std::to_string(index));
  const record::Batch batch = buffer.take_batch();
  EXPECT_EQ(batch.runs.at(1).events.size(), record::max_events_per_run);
  writer.write_batch(batch);
  buffer.add_event(1, Time{1h}, std::string(100'000, 'x'));
  buffer.add_event(2, Time{1h}, "for a run that was not described");
  write_and_apply_retention(writer, buffer);

  const std::vector<record::RunEvent> events = temporary_record.read_runs().at(0).events;
  ASSERT_EQ(events.size(), record::max_events_per_run);
  EXPECT_EQ(events.front(), (record::RunEvent{.time = Time{937s}, .text = "937"}));
  EXPECT_EQ(events.back().text.size(), record::max_event_text_size);
}

TEST(Writer, DeletesAttributesAndEventsWithTheirRun) {
  const TemporaryRecord temporary_record;
  Writer writer({.path = temporary_record.get_path(), .retention = 1h}, {});
  WriteBuffer buffer(large_capacity);
  buffer.describe_run(1, {.start = {.wall = test_wall_time}, .job = {.attributes = {{"site", "a"}}}});
  buffer.add_event(1, {}, "event");
  buffer.finish_run(1, {}, ExitCause::exited);
  const auto count_rows = [&] {
    write_and_apply_retention(writer, buffer);
    return record::Database::open_read_only(temporary_record.get_path())
        .query_integer("SELECT (SELECT count(*) FROM attributes) + (SELECT count(*) FROM events)");
  };
  EXPECT_EQ(count_rows(), 2);
  buffer.add_node_totals(test_wall_time + 2h, {});
  EXPECT_EQ(count_rows(), 0);
}

TEST(Reader, MapsRunsInOrderAcrossGapsInRowIds) {
  const TemporaryRecord temporary_record;
  Writer writer(temporary_record.get_settings(), {});
  WriteBuffer buffer(large_capacity);
  for (RunKey key = 1; key <= 4000; ++key) run_job(buffer, key, test_wall_time, static_cast<int>(key % 3));
  write_and_apply_retention(writer, buffer);
  // Without foreign_keys, this leaves orphaned chunks, which the reader must skip.
  record::Database::open_read_write(temporary_record.get_path()).execute("DELETE FROM runs WHERE id BETWEEN 2 AND 700");

  std::vector<std::pair<std::string, std::size_t>> actual;
  record::Reader(temporary_record.get_path()).map_runs([&](const record::Run& run) -> record::Continuation {
    return [&actual, id = run.description.job.short_id, count = run.samples.size()] { actual.emplace_back(id, count); };
  });
  std::vector<std::pair<std::string, std::size_t>> expected{{"1.0", 1}};
  for (std::size_t key = 701; key <= 4000; ++key) expected.emplace_back(std::to_string(key) + ".0", key % 3);
  EXPECT_EQ(actual, expected);
}

TEST(Writer, MergesAFinishedRunsChunksInOrder) {
  const TemporaryRecord temporary_record;
  Writer writer(temporary_record.get_settings(), {});
  WriteBuffer buffer(large_capacity);
  start_job(buffer, 1, test_wall_time, 0);
  constexpr int count = 1500;
  for (int second = 0; second < count; ++second) {
    buffer.add_sample(1, {.time = Time{1s * second}}, {}, true, true);
    writer.write_batch(buffer.take_batch());
  }
  const auto before = temporary_record.read_runs().at(0).samples;
  buffer.finish_run(1, Time{1h}, ExitCause::exited);
  write_and_apply_retention(writer, buffer);
  EXPECT_EQ(before.size(), count);
  EXPECT_EQ(temporary_record.read_runs().at(0).samples, before);
  EXPECT_EQ(record::Database::open_read_only(temporary_record.get_path()).query_integer("SELECT count(*) FROM chunks"),
            1);
}

TEST(Writer, DeletesExpiredRunsExceptRunningOnes) {
  const TemporaryRecord temporary_record;
  Writer writer({.path = temporary_record.get_path(), .retention = 48h}, {});
  WriteBuffer buffer(large_capacity);
  buffer.add_node_totals(test_wall_time, {});
  run_job(buffer, 1, test_wall_time);
  start_job(buffer, 2, test_wall_time + 1h);
  run_job(buffer, 3, test_wall_time + 30h);
  write_and_apply_retention(writer, buffer);
  buffer.add_node_totals(test_wall_time + 60h, {});
  write_and_apply_retention(writer, buffer);
  EXPECT_EQ(read_short_ids(temporary_record), (std::vector<std::string>{"2.0", "3.0"}));
  const auto database = record::Database::open_read_only(temporary_record.get_path());
  EXPECT_EQ(database.query_integer("SELECT count(*) FROM node"), 1);
  EXPECT_EQ(database.query_integer("SELECT count(*) FROM chunks"), 1);
}

TEST(Writer, DeletesOldestRunsToFitMaxSize) {
  const TemporaryRecord temporary_record;
  WriteBuffer buffer(large_capacity);
  start_job(buffer, 1, test_wall_time);
  RunKey key = 1;
  for (const Bytes max_size : {2_MiB, 1_MiB}) {
    Writer writer({.path = temporary_record.get_path(), .max_size = max_size}, {});
    for (int batch = 0; batch < 10; ++batch) {
      for (int job = 0; job < 200; ++job, ++key) run_job(buffer, key + 1, test_wall_time + 1s * key, 200);
      write_and_apply_retention(writer, buffer);
      EXPECT_LE(get_size_with_wal(temporary_record), max_size);
    }
    EXPECT_GT(get_size_with_wal(temporary_record), max_size.scale_percent(75));
    EXPECT_EQ(read_short_ids(temporary_record).front(), "1.0");
    EXPECT_FALSE(std::ranges::contains(read_short_ids(temporary_record), "2.0"));
    EXPECT_EQ(read_short_ids(temporary_record).back(), std::to_string(key) + ".0");
  }
}

TEST(Writer, StopsWritingWhenAnOpenReadTransactionGrowsTheWal) {
  const TemporaryRecord temporary_record;
  Writer writer({.path = temporary_record.get_path(), .max_size = 1_MiB}, {});
  WriteBuffer buffer(large_capacity);
  const auto reader = record::Database::open_read_only(temporary_record.get_path());
  reader.execute("BEGIN; SELECT count(*) FROM runs");
  const std::string error = capture_error([&] {
    for (RunKey key = 1; key < 50; ++key) {
      run_job(buffer, key, test_wall_time);
      write_and_apply_retention(writer, buffer);
    }
  });
  EXPECT_EQ(error, "another process has kept it locked, and its write-ahead log exceeds 10% of max_size");
  EXPECT_LE(get_size_with_wal(temporary_record), 1_MiB);
}

}  // namespace
}  // namespace memwarden::testing
