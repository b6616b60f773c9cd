#include <gmock/gmock.h>

#include "batch/htcondor/hold_state_machine.hpp"

namespace memwarden {
namespace {

using enum HoldStage;

struct UpdateHold : testing::Test {
  HoldStage advance_seconds(int seconds = 0) {
    facts.now += std::chrono::seconds{seconds};
    state = update_hold(state, facts);
    return state.stage;
  }

  HoldFacts facts{.job_age = std::chrono::minutes{1}, .can_use_startd = true, .can_use_schedd = true};
  HoldState state;
};

TEST_F(UpdateHold, IsAcceptedOnlyAfterTheStarterSignalsTheJob) {
  facts.is_chirp_busy = true;
  EXPECT_EQ(advance_seconds(), flushing);
  EXPECT_EQ(advance_seconds(1), flushing);
  facts.is_chirp_busy = false;
  EXPECT_EQ(advance_seconds(), startd);
  facts.is_slot_vacating = true;
  EXPECT_EQ(advance_seconds(), vacating);
  EXPECT_EQ(advance_seconds(1), vacating);
  facts.was_signalled = true;
  EXPECT_EQ(advance_seconds(), accepted);
}

TEST_F(UpdateHold, EachRouteTimesOutIntoTheNext) {
  facts.hold_by = HoldBy::schedd;
  facts.is_chirp_busy = true;
  advance_seconds();
  for (const auto& [stage, timeout] : {std::pair{schedd, 70}, {flushing, 60}, {startd, 45}, {starter, 30}}) {
    EXPECT_EQ(advance_seconds(timeout - 1), stage);
    EXPECT_NE(advance_seconds(1), stage);
  }
  EXPECT_EQ(state.stage, startd);
  EXPECT_FALSE(state.is_schedd_armed);
}

TEST_F(UpdateHold, Code34UsesTheStarterExceptForEvictions) {
  facts.hold_by = HoldBy::schedd;
  facts.preferences.needs_code_34 = true;
  EXPECT_EQ(advance_seconds(), flushing);
  EXPECT_EQ(advance_seconds(), starter);
  facts.is_eviction = true;
  EXPECT_FALSE(prefers_starter(facts));
}

TEST_F(UpdateHold, ClockSetbackExtendsAndShortageShortensTheTimeout) {
  advance_seconds();
  ASSERT_EQ(advance_seconds(), startd);
  facts.clock_setback = std::chrono::minutes{5};
  EXPECT_EQ(advance_seconds(60), startd);
  facts.is_node_short = true;
  EXPECT_EQ(advance_seconds(), starter);
}

}  // namespace
}  // namespace memwarden
