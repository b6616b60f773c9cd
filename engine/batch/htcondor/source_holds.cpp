// HtcondorSource: feeds the hold state machine, and arms the route of its current stage.
#include <csignal>

#include "batch/htcondor/source.hpp"
#include "memwarden/log.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

constexpr Duration hold_poll_interval = 500ms;
// Most jobs die of the starter's SIGTERM even while frozen, so the first query is often not needed.
constexpr Duration first_hold_query_delay = 6s;
constexpr Duration hold_query_interval = 2s;
constexpr Duration policy_timeout = 10s;

}  // namespace

void HtcondorSource::request_hold(JobKey key, const JobState& state) {
  CondorRun* run = find_run(key);
  if (run == nullptr || !state.enforcement.violation) return;
  const Violation& violation = *state.enforcement.violation;
  run->hold = std::make_unique<PendingHold>(PendingHold{.job_state = state,
                                                        .key = make_hold_key(state.identity),
                                                        .reason = format_hold_reason(state.job_policy, violation),
                                                        .is_eviction = violation.cause == ViolationType::evicted,
                                                        .policy_deadline = host_.get_time() + policy_timeout});
  schedule_poll(host_.get_time());
}

void HtcondorSource::withdraw_hold(JobKey key) {
  CondorRun* run = find_run(key);
  if (run == nullptr || !run->hold) return;
  publisher_.set_reason(run->hold->key, run->hold->is_eviction, "");
  run->hold.reset();
}

// Returns when to call it again.
Time HtcondorSource::advance_hold(JobKey key, const CondorJob& job, CondorRun& run) {
  PendingHold& hold = *run.hold;
  const Time now = host_.get_time();
  // Without the startd's policy, the route cannot be chosen.
  const bool awaits_policy = !startd_policy_ || (startd_policy_->has_publisher && !is_publication_seen_);
  if (run.hold_state.stage <= HoldStage::flushing && hold_by_ != HoldBy::starter && awaits_policy &&
      !is_node_exhausted_ && now < hold.policy_deadline) {
    return now + hold_poll_interval;
  }
  while (true) {
    const HoldFacts facts = collect_hold_facts(run);
    const HoldStage previous_stage = run.hold_state.stage;
    run.hold_state = update_hold(run.hold_state, facts);
    const bool has_changed = run.hold_state.stage != previous_stage;
    // The stage is saved before its route is armed, so that a restart cannot arm a second one.
    if (has_changed) {
      hold.is_armed = false;
      hold.previous_stage = previous_stage;
      sink_(source_event::StateChanged{.key = key});
      return now + 1ms;
    }
    if (hold.is_armed || run.hold_state.stage == HoldStage::none) break;
    arm_hold_stage(key, run, facts, hold.previous_stage);
  }

  const HoldStage stage = run.hold_state.stage;
  if (stage == HoldStage::accepted) return Time::max();
  if (stage == HoldStage::vacating) check_for_sigterm(key, job, run);
  if ((stage == HoldStage::schedd || stage == HoldStage::startd) && now >= hold.next_query_time) {
    hold.next_query_time = now + hold_query_interval;
    startd_.schedule_query(now);
  }
  return now + hold_poll_interval;
}

HoldFacts HtcondorSource::collect_hold_facts(CondorRun& run) {
  const PendingHold& hold = *run.hold;
  const ChirpClient& chirp = run.attributes->get_client();
  const Time now = host_.get_time();
  bool can_use_startd = false;
  if (startd_policy_ && is_publication_seen_) {
    const auto policy = startd_policy_->policies.find(get_parent_slot(hold.job_state.identity.slot));
    can_use_startd =
        startd_policy_->has_publisher && policy != startd_policy_->policies.end() && policy->second.can_hold();
  }
  const bool is_starter_pending = run.starter_search_count == 0;
  const Duration clock_offset = host_.get_wall_time().time_since_epoch() - now.time_since_epoch();
  return {.now = now,
          .job_age = now - hold.job_state.start.value_or(RunStart{}).monotonic,
          .clock_setback = std::max(max_clock_offset_, clock_offset) - clock_offset,
          .hold_by = hold_by_,
          .preferences = run.starter ? run.starter->hold_preferences : HoldPreferences{},
          .is_eviction = hold.is_eviction,
          .is_parallel = hold.job_state.identity.universe == "parallel",
          .is_node_short = !publisher_.get_attributes().advertised.is_accepting_jobs,
          .is_node_exhausted = is_node_exhausted_,
          .is_starter_pending = is_starter_pending,
          .can_use_startd = can_use_startd,
          .can_use_schedd = is_starter_pending || (chirp.is_connected() && !chirp.is_immediate_refused()),
          .is_chirp_busy = is_starter_pending || !hold.is_armed || chirp.is_busy(),
          .is_slot_vacating = hold.is_slot_vacating,
          .was_signalled = hold.was_signalled};
}

void HtcondorSource::arm_hold_stage(JobKey key, CondorRun& run, const HoldFacts& facts, HoldStage previous_stage) {
  PendingHold& hold = *run.hold;
  const HoldStage stage = run.hold_state.stage;
  hold.is_armed = true;
  hold.next_query_time = facts.now + (facts.is_node_short ? hold_query_interval : first_hold_query_delay);
  if (stage <= HoldStage::flushing && !std::exchange(hold.are_attributes_sent, true)) {
    // The starter sends a last update before its own hold.
    const bool uses_starter = stage == HoldStage::flushing && (prefers_starter(facts) || !facts.can_use_startd);
    run.attributes->publish_violation(hold.job_state, !uses_starter);
    if (stage == HoldStage::schedd || (facts.is_parallel && !hold.is_eviction)) {
      run.attributes->request_schedd_hold(hold.reason, hold.job_state.identity.run, facts.is_parallel);
    }
  }
  if (stage == HoldStage::flushing && run.hold_state.is_schedd_armed) run.attributes->withdraw_schedd_hold();
  if (stage == HoldStage::startd) publisher_.set_reason(hold.key, hold.is_eviction, hold.reason);
  if (stage == HoldStage::accepted) sink_(source_event::HoldAccepted{.key = key});
  if (stage != HoldStage::starter) return;

  publisher_.set_reason(hold.key, hold.is_eviction, "");
  const bool is_after_timeout = previous_stage == HoldStage::startd && !facts.is_node_exhausted;
  if (!hold.is_eviction) {
    if (is_after_timeout) {
      log::error(
          "HTCondor did not hold {}, so it has its own memory limit back, lowered to make its starter hold it; run "
          "`memwarden doctor`",
          hold.job_state.identity.id);
    }
    sink_(source_event::OomKillRequested{.key = key, .is_after_timeout = is_after_timeout});
  } else if (run.starter) {
    // A fast shutdown kills the job, and its shadow requeues it.
    task_queue_->post(
        [&processes = host_.get_processes(), starter = run.starter->id](const std::stop_token&) {
          processes.send_signal(starter, SIGQUIT);
          return true;
        },
        [](bool) {});
  }
}

void HtcondorSource::check_for_sigterm(JobKey key, const CondorJob& job, CondorRun& run) {
  if (std::exchange(run.hold->is_checking_signal, true)) return;
  task_queue_->post(
      [&host = host_, cgroup = job.cgroup](const std::stop_token&) { return has_pending_sigterm(host, *cgroup); },
      [this, key](bool was_signalled) {
        CondorRun* current = find_run(key);
        if (current == nullptr || !current->hold) return;
        current->hold->is_checking_signal = false;
        current->hold->was_signalled = was_signalled;
        if (was_signalled) schedule_poll(host_.get_time());
      });
}

}  // namespace memwarden
