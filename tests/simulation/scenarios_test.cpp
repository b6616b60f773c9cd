// Fixed scenarios on the simulated node. Each also runs under the invariant checker.
#include <gmock/gmock.h>

#include "simulation/invariants.hpp"
#include "simulation/random_scenario.hpp"

namespace memwarden::simulation {
namespace {

using testing::AllOf;
using testing::Ge;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Le;

class Simulation : public testing::Test {
 protected:
  void TearDown() override { EXPECT_THAT(checker->get_failures(), IsEmpty()); }

  void start_node(std::string_view policy_keys, NodeSpec spec = {}, bool starts_daemon = true) {
    spec.policy = make_policy(policy_keys);
    node = std::make_unique<SimulatedNode>(spec);
    checker = std::make_unique<InvariantChecker>(*node);
    if (starts_daemon) node->start_daemon();
    node->condor.start_startd();
    run_for(10s);
  }

  // Returns once the job has reached the usage of its first step.
  FakeJob& start_job(JobSpec spec) {
    FakeJob& job = node->condor.submit_job(std::move(spec));
    EXPECT_TRUE(
        node->clock.run_until([&] { return job.cgroup && job.cgroup->anon >= job.spec.steps.front().usage; }, 60s));
    return job;
  }

  JobStatus wait_for_end(const FakeJob& job, Duration timeout = 10min) {
    node->clock.run_until([&] { return job.status == JobStatus::completed || job.status == JobStatus::held; }, timeout);
    return job.status;
  }

  // Returns the time at which the fault ends.
  Time begin_fault(Duration duration) {
    checker->add_fault(get_time() + duration, true);
    return get_time() + duration;
  }

  void run_for(Duration duration) { node->clock.run_for(duration); }
  [[nodiscard]] Time get_time() const { return node->clock.get_time(); }

  std::unique_ptr<SimulatedNode> node;
  std::unique_ptr<InvariantChecker> checker;
};

TEST_F(Simulation, JobsThatPredateTheDaemonAreNotTerminated) {
  start_node("grace = '2s'", {.condor = {.sets_memory_max = false}}, false);
  const FakeJob& over = start_job({.steps = {{.usage = 500_MiB, .duration = 60s}}});
  const FakeJob& growing =
      start_job({.steps = {{.usage = 100_MiB, .duration = 20s}, {.usage = 260_MiB, .duration = 60s}}});
  node->start_daemon();
  EXPECT_EQ(wait_for_end(growing), JobStatus::held);
  EXPECT_EQ(wait_for_end(over), JobStatus::completed);
}

TEST_F(Simulation, MissingSwapIsLoggedOnce) {
  start_node("swap = '100%'");
  for (int count = 0; count < 2; ++count) {
    EXPECT_EQ(wait_for_end(start_job({.steps = {{.usage = 100_MiB, .duration = 5s}}})), JobStatus::completed);
  }
  EXPECT_EQ(node->count_log_lines("no swap"), 1);
}

TEST_F(Simulation, CrashesLoseNoGraceAndNoJob) {
  start_node("grace = '20s'");
  const FakeJob& neighbor =
      start_job({.steps = {{.usage = 150_MiB, .duration = 3s}, {.usage = 50_MiB, .duration = 10min}}});
  const FakeJob& over = start_job({.steps = {{.usage = 250_MiB, .duration = 10min}}});
  const Time crossing_time = get_time();
  for (int count = 0; count < 6; ++count) {
    run_for(3s);
    begin_fault(1s);
    node->crash_daemon();
  }
  ASSERT_TRUE(node->clock.run_until([&] { return over.cgroup->limits.frozen; }, 60s));
  EXPECT_THAT(get_time() - crossing_time, AllOf(Ge(19s), Le(35s)));
  EXPECT_EQ(wait_for_end(over), JobStatus::held);
  EXPECT_EQ(get_peak(*node->find_state(neighbor)), 150_MiB);
  node->stop_daemon();
  EXPECT_EQ(neighbor.cgroup->limits.max, 200_MiB);
  EXPECT_FALSE(neighbor.cgroup->limits.high.is_limited());
}

TEST_F(Simulation, StartdHoldsWhenScheddDoesNot) {
  start_node("grace = '2s'\n[htcondor]\nhold_by = 'schedd'", {.condor = {.has_periodic_hold = false}});
  FakeJob& job = start_job({.steps = {{.usage = 250_MiB, .duration = 10min}}});
  EXPECT_EQ(wait_for_end(job), JobStatus::held);
  EXPECT_EQ(job.hold_code, 21);
  EXPECT_EQ(job.attributes["ChirpMemwardenHoldRun"], "-1");
}

TEST_F(Simulation, RestartArmsOneHoldRoute) {
  start_node("grace = '2s'\n[htcondor]\nhold_by = 'schedd'");
  const FakeJob& job = start_job({.steps = {{.usage = 250_MiB, .duration = 10min}}});
  run_for(10s);
  node->crash_daemon();
  EXPECT_EQ(wait_for_end(job), JobStatus::held);
  EXPECT_EQ(job.hold_code, 26);
}

TEST_F(Simulation, StarterHoldsWhenStartdHangs) {
  start_node("");
  const FakeJob& neighbor = start_job({.steps = {{.usage = 190_MiB, .duration = 5min}}});
  const FakeJob& runaway = start_job({.steps = {{.usage = 50_MiB, .duration = 15s}, {.usage = 8_GiB}}});
  run_for(10s);
  node->condor.faults.startd_hung_until = begin_fault(1h);
  EXPECT_EQ(wait_for_end(runaway, 2min), JobStatus::held);
  EXPECT_EQ(runaway.hold_code, 34);
  EXPECT_LT(runaway.cgroup->peak, 500_MiB);
  EXPECT_EQ(wait_for_end(neighbor), JobStatus::completed);
}

TEST_F(Simulation, JobIsEnforcedAfterItsSlotWasMissing) {
  start_node("grace = '5s'");
  node->condor.faults.slots_omitted_until = begin_fault(4min);
  const FakeJob& job =
      start_job({.steps = {{.usage = 100_MiB, .duration = 6min}, {.usage = 250_MiB, .duration = 10min}}});
  EXPECT_EQ(wait_for_end(job), JobStatus::held);
  EXPECT_THAT(job.hold_reason, HasSubstr("over its 200 MiB request for 5 s"));
}

TEST_F(Simulation, ContainerIsEnforcedAfterEngineHang) {
  start_node("grace = '5s'");
  node->condor.faults.engine_hung_until = begin_fault(40s);
  const FakeJob& job = start_job(
      {.steps = {{.usage = 100_MiB, .duration = 2min}, {.usage = 250_MiB, .duration = 10min}}, .is_container = true});
  EXPECT_EQ(wait_for_end(job), JobStatus::held);
  EXPECT_EQ(job.hold_code, 21);
}

TEST_F(Simulation, SuspensionThatChangesDuringRestartIsKept) {
  start_node("");
  FakeJob& continued = start_job({.steps = {{.usage = 100_MiB, .duration = 10min}}});
  FakeJob& suspended = start_job({.steps = {{.usage = 100_MiB, .duration = 10min}}});
  node->condor.set_suspended(continued, true);
  run_for(5s);
  begin_fault(10s);
  node->crash_daemon(10s);
  run_for(2s);
  node->condor.set_suspended(continued, false);
  node->condor.set_suspended(suspended, true);
  run_for(30s);
  EXPECT_FALSE(continued.cgroup->limits.frozen);
  EXPECT_TRUE(suspended.cgroup->limits.frozen);
}

TEST_F(Simulation, GraceDoesNotRunDuringSuspension) {
  start_node("grace = '30s'");
  FakeJob& job = start_job({.steps = {{.usage = 250_MiB, .duration = 10s}}});
  node->condor.set_suspended(job, true);
  run_for(5min);
  node->condor.set_suspended(job, false);
  EXPECT_EQ(wait_for_end(job), JobStatus::completed);
}

TEST_F(Simulation, StopLeavesLimitsThatFitTheNode) {
  start_node("grace = '10m'");
  const FakeJob& compliant = start_job({.request = 1500_MiB, .steps = {{.usage = 1400_MiB, .duration = 5min}}});
  for (int count = 0; count < 4; ++count) {
    start_job(
        {.request = 500_MiB, .steps = {{.usage = 525_MiB, .duration = 60s}, {.usage = 875_MiB, .duration = 60s}}});
  }
  begin_fault(1h);
  node->stop_daemon();
  EXPECT_EQ(wait_for_end(compliant), JobStatus::completed);
  EXPECT_EQ(node->kernel.get_node_oom_count(), 0);
}

TEST_F(Simulation, JobThatStartsDuringEmfileGetsItsGrace) {
  start_node("grace = '60s'");
  node->host.faults.out_of_descriptors_until = begin_fault(15s);
  const FakeJob& job = start_job({.steps = {{.usage = 100_MiB, .duration = 40s}, {.usage = 260_MiB, .duration = 3s}}});
  EXPECT_EQ(wait_for_end(job), JobStatus::completed);
}

TEST_F(Simulation, ShortageReasonGivesHeapAfterCachePeak) {
  start_node("metric = 'total'\nhard = '800%'\nenforce = 'when-node-short'",
             {.ram = 2_GiB, .condor = {.memory = 2_GiB}});
  const FakeJob& job = start_job(
      {.steps = {{.usage = 20_MiB, .duration = 10s}, {.usage = 500_MiB, .duration = 10min}}, .cache = 560_MiB});
  run_for(20s);
  start_job({.request = 1300_MiB, .steps = {{.usage = 1150_MiB, .duration = 60s}}});
  EXPECT_EQ(wait_for_end(job), JobStatus::held);
  EXPECT_THAT(job.hold_reason, HasSubstr("500 MiB (500 heap"));
}

TEST_F(Simulation, JobsAreFoundInRhel9Layout) {
  start_node("grace = '5s'", {.condor = {.daemon_cgroup = "system.slice/condor.service"}});
  const FakeJob& job = start_job({.steps = {{.usage = 250_MiB, .duration = 10min}}});
  EXPECT_THAT(job.cgroup->path, HasSubstr("system.slice/htcondor/"));
  EXPECT_EQ(wait_for_end(job), JobStatus::held);
  EXPECT_EQ(job.hold_code, 21);
}

// NOLINTNEXTLINE(misc-multiple-inheritance): how GoogleTest adds a parameter to a fixture
class OvercommitSimulation : public Simulation, public testing::WithParamInterface<bool> {};

TEST_P(OvercommitSimulation, SimultaneousGrowthEvictsEachJobAtMostOnce) {
  start_node("[node]\nwarmup = '5s'", {.ram = 1966_MiB, .condor = {.memory = 6000_MiB}});
  for (int count = 0; count < 10; ++count) {
    node->condor.submit_job(
        {.request = 400_MiB, .steps = {{.usage = 100_MiB, .duration = 5min}, {.usage = 380_MiB, .duration = 5min}}});
  }
  run_for(4min);
  EXPECT_EQ(node->condor.get_running_clusters().size(), 10);
  if (const bool crashes = GetParam(); crashes) {
    ASSERT_TRUE(node->clock.run_until([&] { return node->kernel.get_available() < 300_MiB; }, 10min));
    begin_fault(1s);
    node->crash_daemon();
  }
  ASSERT_TRUE(node->clock.run_until([&] { return node->condor.is_queue_drained(); }, 2h));
  for (const FakeJob& job : node->condor.get_jobs()) EXPECT_EQ(job.status, JobStatus::completed);
  EXPECT_EQ(node->kernel.get_node_oom_count(), 0);
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutCrash, OvercommitSimulation, testing::Bool());

TEST(RandomScenario, SeedDeterminesResult) {
  const ScenarioResult first = run_random_scenario(1, false);
  const ScenarioResult second = run_random_scenario(1, false);
  EXPECT_THAT(first.failures, IsEmpty());
  EXPECT_GT(first.hold_count, 0);
  EXPECT_EQ(std::pair(first.hold_count, first.fault_count), std::pair(second.hold_count, second.fault_count));
}

}  // namespace
}  // namespace memwarden::simulation
