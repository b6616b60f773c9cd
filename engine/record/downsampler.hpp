// Selects which samples of one run are recorded.
#pragma once

#include <array>
#include <functional>

#include "record/run.hpp"

namespace memwarden::record {

class Downsampler {
 public:
  using Sink = std::function<void(const RecordedSample&)>;

  // Calls `sink`, in time order, with zero or more of the samples added so far.
  void add_sample(const JobSample& sample, bool can_terminate, bool must_record, const JobPolicy& job_policy,
                  const Sink& sink);
  // Emits the last sample added.
  void flush(const Sink& sink);

 private:
  struct NumberedSample {
    JobSample sample;
    std::int64_t sequence_number = 0;  // from 1
    bool can_terminate = true;
  };
  // A gradual change emits the sample. A step also emits the one before it.
  enum class ChangeType : std::uint8_t { none, gradual, step };

  [[nodiscard]] ChangeType classify_change(const JobSample& sample, Bytes request) const;
  void emit_with_peak(const NumberedSample& numbered, const Sink& sink);
  void emit_sample(const NumberedSample& numbered, const Sink& sink);

  NumberedSample last_added_;
  NumberedSample last_emitted_;
  NumberedSample peak_sample_;                // under the run's own metric
  NumberedSample unreclaimable_peak_sample_;  // what a node-short or thrashing violation reports, under any metric
  std::array<Bytes, 4> emitted_peaks_;        // indexed by Metric
  Time rate_limit_time_;      // advances with each emitted sample; its lead over the clock is the burst used
  bool is_settling_ = false;  // usage was changing fast, and its final value is not yet emitted
};

}  // namespace memwarden::record
