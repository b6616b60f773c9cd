#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "support.hpp"

namespace memwarden::testing {
namespace {

using namespace std::chrono_literals;
using record::RunStatus;
namespace fs = std::filesystem;

TEST(Recorder, RoundTripsAHeldJob) {
  const TemporaryRecord temporary_record;
  JobIdentity identity = make_job("7.0");
  identity.owner = std::string("'); DROP TABLE runs; --\0\xff\n", 26);
  identity.warn_signal = SIGUSR2;
  identity.cpus = 8;
  identity.gpus = 2;
  identity.wants_guaranteed = true;
  identity.attributes = {{"project", identity.owner}, {"empty", ""}};
  const Policy policy = parse_test_policy(
      "[node]\npressure = '12.5%'\n[[rule]]\nname = 'r'\nmatch = {group = '*'}\nswap = '1%'\nhard = '1 GiB'\nvictim = "
      "'payload'");
  auto recorder = make_recorder(temporary_record.get_settings());
  SimulatedJob job(*recorder, 1, identity, policy);
  job.use_memory(100_MiB, 1min);
  job.use_memory(250_MiB, 1h);
  job.finish_run();
  recorder.reset();

  const record::Run run = temporary_record.read_runs().at(0);
  EXPECT_EQ(run.description.job, identity);
  EXPECT_EQ(run.description.job_policy, job.job_policy);
  EXPECT_EQ(run.get_wall_time(test_start_time), test_wall_time + 1min);
  EXPECT_EQ(run.progress.peak, job.state.peak);
  EXPECT_EQ(run.progress.exit_cause, ExitCause::terminated);
  EXPECT_EQ(run.violation_record.transform([](const auto& violation_record) { return violation_record.violation; }),
            job.state.violation);
  EXPECT_TRUE(run.has_enforced_violation());
  EXPECT_EQ(run.samples.front().sample, (JobSample{.time = test_start_time, .usage = {.anon = 100_MiB}}));
  EXPECT_EQ(run.samples.back().sample, (JobSample{.time = job.now - 1s, .usage = {.anon = 250_MiB}}));
}

TEST(Recorder, StoresGrowthRateStallTimeAndLentMemory) {
  const TemporaryRecord temporary_record;
  const Violation violation{.time = test_start_time, .usage = {.swap_cached = 1_MiB}, .growth_per_minute = 300_MiB};
  auto recorder = make_recorder(temporary_record.get_settings());
  recorder->describe_run(1, {.start = {.wall = test_wall_time, .monotonic = test_start_time}});
  recorder->add_sample(1, {.time = test_start_time}, {.violation = violation, .stall_time = 7s}, true, true);
  recorder->add_node_totals(test_wall_time, {.lent = 3_GiB, .overcommitted_job_count = 2});
  recorder.reset();

  const record::Run run = temporary_record.read_runs().at(0);
  EXPECT_EQ(run.violation_record.transform([](const auto& stored) { return stored.violation; }), violation);
  EXPECT_EQ(run.progress.stall_time, 7s);
  const NodeTotals totals = record::Reader(temporary_record.get_path()).read_node_rows().at(0).totals;
  EXPECT_EQ(totals.lent, 3_GiB);
  EXPECT_EQ(totals.overcommitted_job_count, 2);
}

TEST(Recorder, OvercommitFlagSurvivesPromotionAndRestart) {
  const TemporaryRecord temporary_record;
  JobIdentity identity = make_job("1.0");
  identity.attributes = {{"first", "1"}};
  auto recorder = make_recorder(temporary_record.get_settings());
  SimulatedJob job(*recorder, 1, identity);
  job.set_overcommitted(true);
  job.set_overcommitted(false);
  recorder.reset();
  identity.attributes = {{"second", "2"}};
  recorder = make_recorder(temporary_record.get_settings());
  SimulatedJob(*recorder, 1, identity).finish_run();
  recorder.reset();

  const record::Run run = temporary_record.read_runs().at(0);
  EXPECT_TRUE(run.description.is_overcommitted);
  EXPECT_EQ(run.description.job, identity);
}

TEST(Recorder, RecordsRunningThenFinishedStatus) {
  const TemporaryRecord temporary_record;
  auto recorder = make_recorder(temporary_record.get_settings());
  SimulatedJob job(*recorder, 1, make_job("7.0"));
  job.use_memory(100_MiB, 1min);
  ASSERT_TRUE(wait_until([&] { return temporary_record.read_runs().size() == 1; }));
  EXPECT_EQ(temporary_record.read_runs().at(0).status, RunStatus::running);
  EXPECT_EQ(temporary_record.read_runs().at(0).get_duration(), 59s);
  job.finish_run();
  EXPECT_TRUE(wait_until([&] { return temporary_record.read_runs().at(0).status == RunStatus::finished; }));
  EXPECT_TRUE(recorder->is_healthy());
}

TEST(Recorder, ResumesRunsAfterRestartAndMarksUnobservedEnds) {
  const TemporaryRecord temporary_record;
  {
    auto recorder = make_recorder(temporary_record.get_settings());
    SimulatedJob(*recorder, 1, make_job("1.0")).use_memory(150_MiB, 10s);
    SimulatedJob(*recorder, 2, make_job("2.0")).use_memory(150_MiB, 10s);
  }
  {
    auto recorder = make_recorder(temporary_record.get_settings());
    SimulatedJob job(*recorder, 1, make_job("1.0"));
    job.now += 1min;
    job.add_sample({.usage = {.anon = 50_MiB}, .after_restart = true});
    job.finish_run();
  }
  const std::vector<record::Run> runs = temporary_record.read_runs();
  ASSERT_EQ(runs.size(), 2);
  EXPECT_EQ(runs[0].get_peak(), 150_MiB);
  EXPECT_EQ(runs[0].samples.size(), 3);
  EXPECT_EQ(runs[0].status, RunStatus::finished);
  EXPECT_EQ(runs[1].status, RunStatus::end_unobserved);
  EXPECT_EQ(runs[1].get_duration(), 9s);
}

TEST(Recorder, StoresLatestDescriptionAndPolicyOfViolation) {
  const TemporaryRecord temporary_record;
  {
    auto recorder = make_recorder(temporary_record.get_settings());
    SimulatedJob(*recorder, 1, {.id = "slot1_1", .request = 200_MiB}, {}, false).use_memory(400_MiB, 10s);
    SimulatedJob observed(*recorder, 1, make_job("1.0"), parse_test_policy("[default]\nenforce = 'never'"), false);
    observed.now += 10s;
    observed.use_memory(500_MiB, 10s);
    observed.finish_run();
  }
  const record::Run run = temporary_record.read_runs().at(0);
  EXPECT_EQ(run.description.job, make_job("1.0"));
  EXPECT_EQ(run.get_job_policy().enforce, Enforce::always);
  EXPECT_TRUE(run.violation_record && !run.has_enforced_violation());
  EXPECT_EQ(run.get_peak(), 500_MiB);
}

// Evaluates `predicate` in a child process that cannot write to the record's directory.
bool check_without_write_permission(const TemporaryRecord& temporary_record, const std::function<bool()>& predicate) {
  const auto set_write_permission = [&](fs::perm_options option) {
    for (const auto& entry : fs::recursive_directory_iterator(temporary_record.directory))
      permissions(entry, fs::perms::owner_write, option);
  };
  permissions(temporary_record.directory, fs::perms::group_exec | fs::perms::others_exec, fs::perm_options::add);
  set_write_permission(fs::perm_options::remove);
  const pid_t child = fork();
  if (child == 0) {
    constexpr uid_t nobody = 65534;
    _exit((geteuid() != 0 || setuid(nobody) == 0) && wait_until(predicate) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  set_write_permission(fs::perm_options::add);
  return status == 0;
}

TEST(Recorder, RecordIsReadableWithoutWritePermissionBeforeAndAfterSigkill) {
  const TemporaryRecord temporary_record;
  const pid_t daemon = fork();
  if (daemon == 0) {
    auto recorder = make_recorder(temporary_record.get_settings());
    SimulatedJob(*recorder, 1, make_job("1.0")).finish_run();
    sleep(60);  // NOLINT(concurrency-mt-unsafe): safe on Linux
    _exit(0);
  }
  const auto has_one_run = [&] { return temporary_record.read_runs().size() == 1; };
  EXPECT_TRUE(wait_until(has_one_run));
  EXPECT_TRUE(check_without_write_permission(temporary_record, has_one_run));
  kill(daemon, SIGKILL);
  waitpid(daemon, nullptr, 0);
  EXPECT_TRUE(check_without_write_permission(temporary_record, has_one_run));
}

TEST(Recorder, RecordIsReadableWithoutWalOrShmFile) {
  const TemporaryRecord temporary_record;
  {
    auto recorder = make_recorder(temporary_record.get_settings());
    SimulatedJob(*recorder, 1, make_job("1.0")).finish_run();
  }
  for (const char* suffix : {"-shm", "-wal"}) {
    ASSERT_TRUE(fs::remove(temporary_record.get_path().native() + suffix));
    EXPECT_TRUE(
        check_without_write_permission(temporary_record, [&] { return temporary_record.read_runs().size() == 1; }));
    EXPECT_EQ(temporary_record.read_runs().size(), 1);
    EXPECT_FALSE(fs::exists(temporary_record.get_path().native() + suffix));
  }
}

}  // namespace
}  // namespace memwarden::testing
