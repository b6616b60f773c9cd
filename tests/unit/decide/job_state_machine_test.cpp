#include <gmock/gmock.h>

#include "memwarden/job_state.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Contains;
using testing::Not;

struct UpdateJob : testing::Test {
  std::vector<JobAction> send_event(const JobEvent& event) {
    last = update_job(policy, last.state, event, now);
    return {last.actions.begin(), last.actions.end()};
  }

  void start_job(bool is_new_cgroup = true) {
    send_event(event::Added{.identity = {.request = 200_MiB},
                            .needs_identification = true,
                            .uses_holds = true,
                            .is_enforceable = true,
                            .is_new_cgroup = is_new_cgroup});
    send_event(event::Started{.run = 1, .start = {.monotonic = now}});
  }

  void identify_job(bool is_enforceable = true) {
    send_event(event::Identified{.identity = {.id = "job", .slot = "slot1", .request = 200_MiB},
                                 .is_enforceable = is_enforceable});
  }

  // Samples once a second, and returns all actions.
  std::vector<JobAction> run_for(Bytes anon, Duration duration) {
    std::vector<JobAction> actions;
    for (const Time end = now + duration; now < end;) {
      now += 1s;
      actions.append_range(
          send_event(event::Sampled{.sample = {.time = now, .usage = {.anon = anon}}, .original_memory_max = 200_MiB}));
    }
    return actions;
  }

  Policy policy;
  JobUpdate last;
  Time now{1h};
};

TEST_F(UpdateJob, UnidentifiedJobIsLimitedButHeldOnlyOnceIdentified) {
  start_job();
  EXPECT_THAT(run_for(400_MiB, 5s), AllOf(Contains(JobAction::set_limits), Not(Contains(JobAction::request_hold))));
  identify_job();
  EXPECT_THAT(run_for(400_MiB, 1s),
              testing::ElementsAre(JobAction::save_state, JobAction::set_limits, JobAction::request_hold));
}

TEST_F(UpdateJob, IdentificationTimeoutRestoresLimitsUntilIdentified) {
  start_job();
  send_event(event::IdentificationTimedOut{});
  EXPECT_THAT(run_for(400_MiB, 5s), AllOf(Contains(JobAction::restore_limits), Not(Contains(JobAction::set_limits))));
  identify_job();
  EXPECT_THAT(run_for(400_MiB, 2s), Contains(JobAction::request_hold));
}

TEST_F(UpdateJob, JobThatCannotBeHeldIsObserved) {
  start_job();
  identify_job(false);
  EXPECT_THAT(run_for(400_MiB, 5s), Not(Contains(JobAction::set_limits)));
  EXPECT_EQ(last.state.mode, EnforcementMode::observed);
}

TEST_F(UpdateJob, OnlyAJobFoundOverItsSoftLimitIsExempt) {
  for (const Bytes usage : {199_MiB, 201_MiB}) {
    start_job(false);
    identify_job();
    run_for(usage, 1s);
    EXPECT_THAT(run_for(400_MiB, 5s), Contains(JobAction::request_hold).Times(usage < 200_MiB ? 1 : 0));
  }
}

TEST_F(UpdateJob, GraceDoesNotRunWhileSuspended) {
  start_job();
  identify_job();
  send_event(event::OriginalLimitsChanged{.memory_max = 200_MiB, .is_frozen = true});
  EXPECT_THAT(run_for(250_MiB, 3min), Not(Contains(JobAction::request_hold)));
  send_event(event::OriginalLimitsChanged{.memory_max = 200_MiB});
  EXPECT_THAT(run_for(250_MiB, 119s), Not(Contains(JobAction::request_hold)));
  EXPECT_THAT(run_for(250_MiB, 3s), Contains(JobAction::request_hold));
}

TEST_F(UpdateJob, RestartRepeatsHoldRequestAndKillsOnlyAfterAcceptance) {
  start_job();
  identify_job();
  run_for(400_MiB, 2s);
  EXPECT_THAT(send_event(event::DaemonRestarted{.needs_identification = true, .uses_holds = true}),
              Contains(JobAction::request_hold));
  EXPECT_THAT(run_for(400_MiB, 5min), Not(Contains(JobAction::kill)));
  send_event(event::HoldAccepted{});
  EXPECT_THAT(run_for(400_MiB, 29s), Not(Contains(JobAction::kill)));
  EXPECT_FALSE(last.target_limits.frozen);
  EXPECT_THAT(run_for(400_MiB, 1s), Contains(JobAction::kill));
  EXPECT_THAT(send_event(event::Exited{}), Contains(JobAction::withdraw_hold));
  EXPECT_EQ(last.exit_cause, ExitCause::terminated);
}

TEST_F(UpdateJob, CheckpointRestartCarriesPeakAndGrace) {
  start_job();
  identify_job();
  send_event(event::CheckpointRestarted{.peak = {.usage = {.anon = 280_MiB}}, .grace = 110s});
  EXPECT_THAT(run_for(250_MiB, 9s), Not(Contains(JobAction::request_hold)));
  EXPECT_EQ(get_peak(last.state), 280_MiB);
  EXPECT_THAT(run_for(250_MiB, 3s), Contains(JobAction::request_hold));
}

TEST_F(UpdateJob, JobIsHeldAfterThreeIneffectivePayloadKills) {
  policy.defaults.victim = Victim::payload;
  start_job();
  identify_job();
  for (int index = 0; index < 3; ++index) {
    EXPECT_THAT(run_for(400_MiB, 3s),
                AllOf(Contains(JobAction::kill_payload).Times(1), Not(Contains(JobAction::request_hold))));
    send_event(event::PayloadKillFinished{.was_killed = true});
  }
  EXPECT_THAT(run_for(400_MiB, 2s), Contains(JobAction::request_hold));
}

TEST_F(UpdateJob, OverrideSurvivesReloadAndIsIgnoredAfterViolation) {
  start_job();
  identify_job();
  send_event(event::OverrideChanged{.policy_override = {.hard = 500_MiB}});
  send_event(event::PolicyReloaded{});
  EXPECT_THAT(run_for(400_MiB, 5s), Not(Contains(JobAction::request_hold)));
  EXPECT_THAT(run_for(600_MiB, 2s), Contains(JobAction::request_hold));
  send_event(event::OverrideChanged{.policy_override = {.hard = 900_MiB}});
  EXPECT_EQ(last.state.job_policy.hard, 500_MiB);
}

}  // namespace
}  // namespace memwarden
