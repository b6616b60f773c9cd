#include <random>

#include "record/write_buffer.hpp"
#include "unit/property.hpp"
#include "views/replay_evaluator.hpp"

namespace memwarden::views {
namespace {

using namespace std::chrono_literals;

JobPolicy draw_job_policy() {
  const Bytes soft = draw_one_of({160_MiB, 200_MiB, 220_MiB});
  return {.metric = draw_one_of({Metric::unreclaimable, Metric::anon, Metric::working_set, Metric::total}),
          .request = 200_MiB,
          .soft = soft,
          .hard = draw_one_of({Bytes::unlimited(), 300_MiB, soft}),
          .swap = draw_one_of({0_MiB, 100_MiB}),
          .grace = draw_one_of<Duration>({2min, 20s, 3s, 0s}),
          .enforce = draw_one_of({Enforce::always, Enforce::always, Enforce::when_node_short, Enforce::never}),
          .during_grace = draw_one_of({DuringGrace::allow, DuringGrace::throttle}),
          .pressure = {25},
          .pressure_for = draw_one_of<Duration>({20s, 4s})};
}

void add_random_events(JobSample& sample, std::mt19937& noise) {
  if (noise() % 100 == 0) sample.spike = 200_MiB;
  if (noise() % 300 == 0) sample.node_action = noise() % 2 == 0 ? NodeAction::terminate : NodeAction::pause;
  if (noise() % 300 == 0) sample.carried_grace = 2s;
  if (noise() % 300 == 0) {
    sample.after_restart = true;
    sample.time += 1min;
  }
}

// Segments of usage near the limits, with noise below the downsampler's tolerance.
std::vector<JobSample> draw_samples() {
  std::vector<JobSample> samples;
  std::mt19937 noise(*rc::gen::arbitrary<unsigned>());
  Time now{1h};
  for (int segment_count = *rc::gen::inRange(1, 20); segment_count > 0; --segment_count) {
    const bool stalled = draw_one_of({false, false, true});
    const JobSample base{
        .usage = {.anon = draw_one_of({50_MiB, 120_MiB, 159_MiB, 199_MiB, 201_MiB, 219_MiB, 250_MiB, 299_MiB}),
                  .active_cache = draw_one_of({0_MiB, 0_MiB, 40_MiB}),
                  .swap = draw_one_of({0_MiB, 0_MiB, 30_MiB})},
        .stall_percent = static_cast<std::uint8_t>(stalled ? 24 : 0),
        .has_swap_refaults = stalled,
        .swap_free = draw_one_of({true, true, false}),
        .node_level = draw_one_of({NodeMemoryLevel::normal, NodeMemoryLevel::normal, NodeMemoryLevel::normal,
                                   NodeMemoryLevel::below_reserve}),
        .is_suspended = draw_one_of({false, false, false, false, true})};
    const auto sample_interval = draw_one_of<Duration>({1s, 20ms, 1100ms, 5s});
    const int noise_pages = draw_one_of({1, 300, 1000});
    for (int sample_count = draw_one_of({1, 2, 10, 100}); sample_count > 0; --sample_count) {
      JobSample& sample = samples.emplace_back(base);
      sample.time = now += sample_interval;
      sample.usage.anon += 4_KiB * static_cast<std::int64_t>(noise() % noise_pages);
      if (base.usage.swap > Bytes{}) sample.usage.swap += 4_KiB * static_cast<std::int64_t>(noise() % 2);
      if (stalled) sample.stall_percent += static_cast<std::uint8_t>(noise() % 8);
      add_random_events(sample, noise);
      now = sample.time;
    }
  }
  return samples;
}

struct SimulatedRun {
  EnforcementState state;
  record::Run run;
};

SimulatedRun simulate_run(const JobPolicy& job_policy, const std::vector<JobSample>& samples) {
  record::WriteBuffer buffer(1U << 30U);
  buffer.describe_run(1, {.job_policy = job_policy, .is_enforced = true});
  EnforcementState state;
  const Time identification_time = samples.front().time + draw_one_of<Duration>({0s, 0s, 8s});
  for (const JobSample& sample : samples) {
    const bool can_terminate = sample.time >= identification_time && &sample != &samples.back();
    const Decision decision = evaluate_sample(job_policy, state, sample, {.can_terminate = can_terminate});
    buffer.add_sample(1, sample, decision.state, decision.must_record, can_terminate);
    state = decision.state;
    if (state.violation) break;
  }
  buffer.finish_run(1, samples.back().time, state.violation ? ExitCause::terminated : ExitCause::exited);
  const record::RunUpdate update = buffer.take_batch().runs.at(1);
  record::Run run{.description = *update.description, .progress = update.progress};
  if (update.violation_record) run.violation_record = *update.violation_record;
  RC_ASSERT(record::decode_chunk(update.samples.get_bytes(), run.samples));
  return {.state = state, .run = run};
}

TEST(ReplayProperty, LivePolicyReproducesLiveViolation) {
  int hold_count = 0;
  int pass_count = 0;
  EXPECT_TRUE(rc::check([&] {
    for (int round = 0; round < 30; ++round) {
      const JobPolicy job_policy = draw_job_policy();
      const auto [state, run] = simulate_run(job_policy, draw_samples());
      const ReplayResult replayed = replay_run(run, job_policy);
      RC_ASSERT(replayed.outcome == (state.violation ? ReplayOutcome::hold : ReplayOutcome::pass));
      ++(state.violation ? hold_count : pass_count);
      if (!state.violation || !replayed.violation) continue;
      RC_ASSERT(replayed.violation->cause == state.violation->cause);
      RC_ASSERT(replayed.violation->time == state.violation->time);
      RC_ASSERT(replayed.violation->duration == state.violation->duration);
      RC_ASSERT(replayed.violation->usage == state.violation->usage);
    }
  }));
  EXPECT_GT(std::min(hold_count, pass_count), (hold_count + pass_count) / 10)
      << "the generator must produce both outcomes";
}

}  // namespace
}  // namespace memwarden::views
