// The individual jobs that the page shows. Their number is bounded, so that the page loads for any input.
#pragma once

#include <map>

#include "views/report_values.hpp"

namespace memwarden::views::report {

inline constexpr std::size_t max_dots_per_category = 50'000;
inline constexpr std::size_t max_listed_violations = 50'000;
inline constexpr std::size_t max_usage_charts = 5'000;

// Keeps the `capacity` elements with the highest priorities. Among equal priorities, the earliest offered rank first.
class TopElements {
 public:
  explicit TopElements(std::size_t capacity) : capacity_(capacity) {}

  // Calls `make_element` only if the element is kept.
  void offer(std::int64_t priority, const auto& make_element) {
    if (elements_.size() == capacity_) {
      const auto lowest = std::prev(elements_.end());
      if (priority <= lowest->first) return;
      elements_.erase(lowest);
    }
    elements_.emplace(priority, make_element());
  }

  // Highest priority first.
  Json take_array();

 private:
  std::size_t capacity_;
  std::multimap<std::int64_t, Json, std::greater<>> elements_;
};

class JobSelector {
 public:
  void add_run(const record::Run& run);

  // The members of the page's data with the same names.
  Json take_scatter();
  Json take_violations() { return violations_.take_array(); }
  Json take_usage_series() { return usage_series_.take_array(); }

 private:
  struct ScatterCategory {
    std::int64_t job_count = 0;
    TopElements sample{max_dots_per_category};
  };

  // One for each Outcome, then within the request, then over it.
  std::array<ScatterCategory, outcome_names.size() + 2> scatter_;
  TopElements violations_{max_listed_violations};
  TopElements usage_series_{max_usage_charts};
};

}  // namespace memwarden::views::report
