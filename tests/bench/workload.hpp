// Synthetic jobs with typical usage patterns: ramps, leaks, phases, garbage collection, bursts and page cache.
#pragma once

#include <random>

#include "memwarden/sample.hpp"

namespace memwarden::bench {

using Random = std::mt19937_64;

class SyntheticJob {
 public:
  SyntheticJob(Random& random, std::int64_t serial, Duration mean_duration);

  [[nodiscard]] const JobIdentity& get_identity() const { return identity_; }
  [[nodiscard]] Duration get_duration() const { return duration_; }
  // `age` must not decrease between calls.
  JobSample make_sample(Random& random, Duration age);

 private:
  enum class Shape : std::uint8_t { steady, leaking, phased, garbage_collecting, bursting };
  double compute_peak_fraction(Random& random, double seconds);

  JobIdentity identity_;
  Duration duration_;
  Shape shape_;
  double peak_, shared_, cache_, ramp_seconds_, period_seconds_;
  double level_ = 1;
  double level_until_ = 0;
};

}  // namespace memwarden::bench
