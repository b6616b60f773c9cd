// One request_memory for a set of similar jobs. Pure functions.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "memwarden/units.hpp"

namespace memwarden::pool {

enum class JobCompletion : std::uint8_t {
  completed,
  stopped_for_memory,  // its peak is a lower bound, so `required_request` is extrapolated
  incomplete,          // running, evicted, removed, or held for another cause: its peak is a lower bound
};

struct JobObservation {
  JobCompletion completion = JobCompletion::completed;
  Bytes request = Bytes::unlimited();
  Bytes peak;
  Bytes required_request;  // the least that this job can run with; if it was stopped, an estimate with headroom
  Duration duration{};
};

struct HistogramBin {
  Bytes from, to;  // `to` is exclusive
  std::int64_t job_count = 0;
  std::int64_t stopped_count = 0;
};

struct Advice {
  Bytes request;
  std::int64_t completed_count = 0, stopped_count = 0, incomplete_count = 0;
  std::int64_t outlier_count = 0;  // jobs that would need more than `request` to have the same headroom
  bool is_lower_bound = false;     // a job that did not complete determines `request`
  Bytes median_request, min_peak, median_peak, max_peak;
  double requested_gib_hours = 0;
  double wasted_gib_hours = 0;
  double wasted_gib_hours_with_advice = 0;
  std::vector<HistogramBin> histogram;  // of peaks
};

// The request above the peak, times the duration. A run that was stopped for memory wastes all of its request.
double compute_wasted_gib_hours(const JobObservation& job);

// `jobs` must not be empty.
Advice compute_advice(std::span<const JobObservation> jobs);

}  // namespace memwarden::pool
