// Pure: the route by which one job is held or evicted, and every deadline on the way.
//
//   none -> [schedd] -> flushing -> [startd -> vacating] -> accepted
//                                   [startd ->] starter
//
// Only the current stage's route is armed. HTCondor 25 leaves a job that two routes hold as running until its lease
// ends.
#pragma once

#include "batch/htcondor/starter.hpp"
#include "memwarden/policy.hpp"

namespace memwarden {

// The saved job state stores these by number.
enum class HoldStage : std::uint8_t {
  none,
  schedd,    // ChirpMemwardenHoldRun is set, for SYSTEM_PERIODIC_HOLD
  flushing,  // the job's attributes, and any withdrawal from the schedd, are on their way
  startd,    // the reason is in the machine ad
  vacating,  // the startd has acted, and the starter has yet to signal the job
  starter,   // a hold is an OOM kill, and an eviction is a fast shutdown of the starter
  accepted,
};

struct HoldState {
  HoldStage stage = HoldStage::none;
  Time deadline;
  bool is_schedd_armed = false;
  friend constexpr bool operator==(const HoldState&, const HoldState&) = default;
};

struct HoldFacts {
  Time now;
  Duration job_age{};
  Duration clock_setback{};  // HTCondor's timers stand still for as long as the wall clock was set back
  HoldBy hold_by = HoldBy::startd;
  HoldPreferences preferences;
  bool is_eviction = false;
  bool is_parallel = false;
  bool is_node_short = false;
  bool is_node_exhausted = false;
  bool is_starter_pending = false;  // the first search for the starter has not finished
  bool can_use_startd = false;
  bool can_use_schedd = false;  // immediate updates are not known to fail
  bool is_chirp_busy = false;
  bool is_slot_vacating = false;
  bool was_signalled = false;
};

HoldState update_hold(HoldState state, const HoldFacts& facts);
// HTCondor could not act while the job was thawed, or while nothing was published.
HoldState resume_hold(HoldState state, Time now);
// True if the starter's own hold is the first choice.
bool prefers_starter(const HoldFacts& facts);

}  // namespace memwarden
