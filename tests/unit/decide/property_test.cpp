#include "unit/property.hpp"

#include <random>

#include "decide/evaluation.hpp"
#include "unit/decide/sampled_job.hpp"

namespace memwarden {
namespace {

// RapidCheck chooses a job's policy and a seed; the thousands of draws for its samples come from that seed.
class SampleGenerator {
 public:
  std::int64_t draw_up_to(std::int64_t max_value) {
    return std::uniform_int_distribution<std::int64_t>{0, max_value}(engine_);
  }
  bool draw_one_in(std::int64_t count) { return draw_up_to(count - 1) == 0; }

  // Parts that add up to `size` under every metric.
  MemoryUsage draw_usage(Bytes size) {
    const Bytes shmem{draw_up_to(size.count)};
    return {.anon = size - shmem, .shmem = shmem};
  }

  // A memory.high event may bring a sample forward, and a busy node delay it.
  Duration draw_delay(const Decision& last) {
    return draw_one_in(2) ? last.sample_interval + Duration{draw_up_to(50)}
                          : Duration{draw_up_to(last.sample_interval.count())};
  }

  void randomize_flags(JobSample& sample) {
    sample.node_level = NodeMemoryLevel(draw_up_to(3));
    sample.node_action = NodeAction(draw_up_to(2));
    sample.stall_percent = static_cast<std::uint8_t>(draw_up_to(100));
    sample.has_swap_refaults = draw_one_in(2);
    sample.has_file_refaults = draw_one_in(2);
    sample.swap_free = draw_one_in(2);
    sample.after_restart = draw_one_in(50);
  }

 private:
  std::mt19937_64 engine_{*rc::gen::arbitrary<std::uint64_t>()};
};

SampledJob draw_job() {
  Policy policy;
  const auto soft = static_cast<double>(draw_one_of({50, 100, 100, 130}));
  policy.defaults = {.metric = Metric(draw_one_of({0, 1, 2, 3})),
                     .soft = Percent{soft},
                     .grace = draw_one_of<Duration>({0s, 300ms, 10s, 2min}),
                     .hard = draw_one_of<Amount>({Percent{soft}, Percent{soft * 1.5}, Bytes::unlimited()}),
                     .swap = Percent{draw_one_of({0.0, 0.0, 50.0})},
                     .during_grace = draw_one_of({DuringGrace::allow, DuringGrace::throttle})};
  SampledJob job{resolve_job_policy(policy, {.request = draw_one_of({16_MiB, 200_MiB, 8_GiB, 2048_GiB})})};
  job.context = {.node_headroom = draw_one_of({Bytes{}, 10_MiB, 100_GiB}),
                 .original_memory_max = job.job_policy.request,
                 .uses_holds = draw_bool(),
                 .max_sample_interval = draw_one_of<Duration>({250ms, 4s, 60s})};
  return job;
}

RC_GTEST_PROP(EvaluateSampleProperty, JobWithinLimitsIsNeverTerminated, ()) {
  SampledJob job = draw_job();
  SampleGenerator generator;
  const Bytes limit = std::min(job.job_policy.soft, job.job_policy.request);
  for (int index = 0; index < 500; ++index) {
    generator.randomize_flags(job.sample);
    job.add_sample(generator.draw_usage(generator.draw_one_in(4) ? limit : Bytes{generator.draw_up_to(limit.count)}),
                   generator.draw_delay(job.last));
    RC_ASSERT(job.last.transition == Transition::none);
    RC_ASSERT(job.get_target_limits().memory_max > job.sample.usage.get_unreclaimable());
    RC_ASSERT(job.get_target_limits().memory_max >= job.job_policy.request);
  }
}

RC_GTEST_PROP(EvaluateSampleProperty, NormalNodeTerminatesNothingUnderSoftLimit, ()) {
  SampledJob job = draw_job();
  SampleGenerator generator;
  for (int index = 0; index < 500; ++index) {
    job.add_sample(generator.draw_usage({generator.draw_up_to(job.job_policy.soft.count)}),
                   generator.draw_delay(job.last));
    RC_ASSERT(!job.has_violation());
  }
}

RC_GTEST_PROP(EvaluateSampleProperty, JobOverSoftLimitIsTerminatedWhenGraceExpires, ()) {
  SampledJob job = draw_job();
  SampleGenerator generator;
  const Bytes min_usage = job.job_policy.soft + Bytes{1};
  const Bytes max_value = std::max(min_usage, std::min(job.job_policy.hard, min_usage * 2));
  job.add_sample({.anon = min_usage}, {});
  while (!job.has_violation()) {
    RC_ASSERT(job.get_age() <= job.job_policy.grace + 1s);
    job.add_sample(generator.draw_usage(min_usage + Bytes{generator.draw_up_to((max_value - min_usage).count)}),
                   generator.draw_delay(job.last));
  }
  RC_ASSERT(job.get_age() >= job.job_policy.grace || min_usage > job.job_policy.hard);
}

RC_GTEST_PROP(EvaluateSampleProperty, EveryPhaseHasADeadline, ()) {
  SampledJob job = draw_job();
  SampleGenerator generator;
  while (!job.has_violation() || job.last.state.phase != Phase::unkillable) {
    generator.randomize_flags(job.sample);
    // The hold state machine bounds this wait.
    if (job.last.state.phase == Phase::awaiting_hold &&
        (generator.draw_one_in(40) || job.sample.time - job.get_violation().time > 30s))
      begin_vacating(job.last.state, job.sample.node_level, true, job.sample.time);
    job.add_sample(generator.draw_usage({generator.draw_up_to(job.job_policy.request.count * 4)}),
                   generator.draw_delay(job.last));
    RC_ASSERT(job.last.sample_interval > 0s && job.last.sample_interval <= 60s);
    RC_ASSERT(job.last.event_backoff <= 2s);
    RC_ASSERT(!job.has_violation() || job.sample.time - job.get_violation().time <= 90s);
    RC_ASSERT(job.last.state.phase != Phase::vacating || !job.get_target_limits().frozen);
  }
  RC_ASSERT(!job.get_target_limits().frozen && !job.get_target_limits().memory_high.is_limited());
}

RC_GTEST_PROP(EvaluateSampleProperty, ThrottlingEndsInReleaseOrViolation, ()) {
  SampledJob job = draw_job();
  job.job_policy.during_grace = DuringGrace::throttle;
  job.job_policy.enforce = draw_one_of({Enforce::always, Enforce::when_node_short});
  job.run_for({.anon = job.job_policy.soft.scale_percent(draw_integer(101, 200))}, job.job_policy.grace + 1s);
  RC_ASSERT(!job.last.state.throttled);
  RC_ASSERT(job.has_violation() || job.get_target_limits().memory_high > job.sample.usage.anon);
}

RC_GTEST_PROP(EvaluateSampleProperty, ObservedJobGetsNoLimits, ()) {
  SampledJob job = draw_job();
  job.job_policy.enforce = Enforce::never;
  SampleGenerator generator;
  Bytes peak;
  for (int index = 0; index < 200; ++index) {
    generator.randomize_flags(job.sample);
    const Bytes size{generator.draw_up_to(job.job_policy.request.count * 4)};
    peak = std::max(peak, size);
    job.add_sample(generator.draw_usage(size), generator.draw_delay(job.last));
    RC_ASSERT(job.last.transition == Transition::none && !job.last.target_limits);
    RC_ASSERT(job.last.state.peak.usage.get_usage(job.job_policy.metric) == peak);
  }
}

RC_GTEST_PROP(EvaluateSampleProperty, SuggestedRequestIsAtMost150PercentOfPeak, ()) {
  const Bytes peak = 8_MiB + draw_one_of({1_KiB, 1_MiB}) * draw_integer(0, 4'000'000);
  RC_ASSERT(suggest_request(peak) > peak && suggest_request(peak) <= peak.scale_percent(150));
}

}  // namespace
}  // namespace memwarden
