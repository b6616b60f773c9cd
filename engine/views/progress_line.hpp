// Reports the progress of a long read on stderr. Prints nothing for a short one.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace memwarden::views {

class ProgressLine {
 public:
  // With no `total_count`, it prints only the number of runs read.
  explicit ProgressLine(std::optional<std::int64_t> total_count);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void count_run();

 private:
  bool is_terminal_;
  bool has_printed_ = false;
  std::int64_t run_count_ = 0;
  std::optional<std::int64_t> total_count_;
  std::chrono::steady_clock::time_point next_print_time_;
};

}  // namespace memwarden::views
