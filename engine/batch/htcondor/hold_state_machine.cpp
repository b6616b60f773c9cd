#include "batch/htcondor/hold_state_machine.hpp"

#include <algorithm>

namespace memwarden {
namespace {

using namespace std::chrono_literals;

// The schedd and the shadow each evaluate SYSTEM_PERIODIC_HOLD once a minute by default.
constexpr Duration schedd_hold_timeout = 70s;
// A starter that is blocked on a slow schedd would not answer the startd, which then kills the job without a hold.
constexpr Duration flush_timeout = 60s;
// The startd evaluates its policy every 5 s. The rest is for a busy startd.
constexpr Duration startd_hold_timeout = 45s;
// For a job that ignores SIGTERM or chose another signal, so that its starter cannot be seen to act.
constexpr Duration starter_signal_timeout = 15s;
constexpr Duration starter_hold_timeout = 30s;
constexpr Duration max_clock_setback = 20min;
// MemoryUsage is not in the job's ad until STARTER_INITIAL_UPDATE_INTERVAL, 8 s by default, has passed.
constexpr Duration first_update_age = 10s;

HoldState enter_stage(HoldState state, HoldStage stage, const HoldFacts& facts, Duration timeout) {
  state.stage = stage;
  state.deadline = facts.now + timeout;
  return state;
}

HoldState begin_hold(HoldState state, const HoldFacts& facts) {
  // The startd only sends a parallel job back to the queue, where the schedd holds it.
  const bool prefers_schedd = facts.hold_by == HoldBy::schedd && !facts.preferences.needs_code_34 &&
                              !facts.preferences.has_retry_rule && !facts.is_node_short && !facts.is_parallel;
  if (facts.is_eviction || !facts.can_use_schedd || !prefers_schedd)
    return enter_stage(state, HoldStage::flushing, facts, flush_timeout);
  state.is_schedd_armed = true;
  return enter_stage(state, HoldStage::schedd, facts, schedd_hold_timeout);
}

HoldState finish_flushing(HoldState state, const HoldFacts& facts) {
  const bool uses_starter = prefers_starter(facts) || !facts.can_use_startd;
  // A hold by the startd discards the starter's last update.
  const bool awaits_first_update =
      !uses_starter && !facts.is_eviction && !facts.is_node_short && facts.job_age < first_update_age;
  if ((facts.is_chirp_busy || awaits_first_update) && facts.now < state.deadline) return state;
  state.is_schedd_armed = false;
  return uses_starter ? enter_stage(state, HoldStage::starter, facts, starter_hold_timeout)
                      : enter_stage(state, HoldStage::startd, facts, startd_hold_timeout);
}

// A node that is short of memory cannot wait as long.
Duration get_short_node_timeout(HoldStage stage) {
  constexpr std::array<Duration, 7> timeouts{0s, 0s, 3s, 15s, 5s, starter_hold_timeout, 0s};
  return timeouts.at(std::to_underlying(stage));
}

}  // namespace

bool prefers_starter(const HoldFacts& facts) {
  return !facts.is_eviction && !facts.is_parallel &&
         (facts.hold_by == HoldBy::starter || facts.preferences.needs_code_34);
}

HoldState update_hold(HoldState state, const HoldFacts& facts) {
  if (state.stage == HoldStage::accepted || (state.stage == HoldStage::none && facts.is_starter_pending)) return state;
  if (state.stage == HoldStage::none) return begin_hold(state, facts);
  // Only the starter's route frees the job's memory before the kernel has to choose a victim of its own.
  if (facts.is_node_exhausted && state.stage != HoldStage::starter && !facts.is_parallel) {
    return enter_stage(state, HoldStage::starter, facts, starter_hold_timeout);
  }
  if (facts.is_node_short) state.deadline = std::min(state.deadline, facts.now + get_short_node_timeout(state.stage));
  if (facts.is_slot_vacating && state.stage != HoldStage::vacating)
    return enter_stage(state, HoldStage::vacating, facts, starter_signal_timeout);
  const Duration setback = facts.is_node_short ? 0s : std::min(facts.clock_setback, max_clock_setback);
  const bool has_timed_out = facts.now >= state.deadline + setback;

  switch (state.stage) {
    case HoldStage::schedd:
      return has_timed_out || !facts.can_use_schedd ? enter_stage(state, HoldStage::flushing, facts, flush_timeout)
                                                    : state;
    case HoldStage::flushing:
      return finish_flushing(state, facts);
    case HoldStage::startd:
      return has_timed_out ? enter_stage(state, HoldStage::starter, facts, starter_hold_timeout) : state;
    case HoldStage::vacating:
      // A job that is thawed or killed before its starter has heard of the hold would count as completed.
      return facts.was_signalled || facts.now >= state.deadline ? enter_stage(state, HoldStage::accepted, facts, 0s)
                                                                : state;
    default:
      // The job has outlived the OOM killer or its starter is hung, so the routes alternate until one works.
      return has_timed_out ? enter_stage(state, HoldStage::startd, facts, startd_hold_timeout) : state;
  }
}

HoldState resume_hold(HoldState state, Time now) {
  state.deadline = std::max(state.deadline, now + starter_signal_timeout);
  return state;
}

}  // namespace memwarden
