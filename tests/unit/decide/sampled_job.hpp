// Drives evaluate_sample for one job on a simulated clock.
#pragma once

#include "memwarden/enforcement.hpp"

namespace memwarden {

using namespace std::chrono_literals;

inline JobPolicy make_job_policy(std::string_view keys, Bytes request = 200_MiB) {
  return resolve_job_policy(parse_policy("[default]\n" + std::string{keys}, "test").value(),
                            {.id = "job", .request = request});
}

struct SampledJob {
  explicit SampledJob(JobPolicy policy) : job_policy(std::move(policy)) {}

  const Decision& add_sample(const MemoryUsage& usage, Duration delay) {
    sample.time += delay;
    sample.usage = usage;
    last = evaluate_sample(job_policy, last.state, sample, context);
    return last;
  }

  // Samples at the requested interval, until `duration` has passed or a transition other than those of grace occurs.
  Transition run_for(const MemoryUsage& usage, Duration duration) {
    const Time end = sample.time + duration;
    add_sample(usage, 1ms);
    while (sample.time < end && last.transition <= Transition::reset_grace)
      add_sample(usage, std::min(last.sample_interval, end - sample.time));
    return last.transition;
  }

  [[nodiscard]] Violation get_violation() const {
    return last.state.violation.value_or(Violation{.cause = ViolationType{UINT8_MAX}});
  }
  [[nodiscard]] TargetLimits get_target_limits() const { return last.target_limits.value_or(TargetLimits{}); }
  [[nodiscard]] bool has_violation() const { return last.state.violation.has_value(); }
  [[nodiscard]] Duration get_age() const { return sample.time - start_time; }

  static constexpr Time start_time{1h};
  JobPolicy job_policy;
  DecisionContext context;
  JobSample sample{.time = start_time};
  Decision last;
};

}  // namespace memwarden
