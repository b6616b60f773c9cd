#include "views/progress_line.hpp"

#include <unistd.h>

#include <algorithm>
#include <format>
#include <iostream>

namespace memwarden::views {
namespace {

using Clock = std::chrono::steady_clock;

Clock::time_point get_next_print_time(bool is_terminal) {
  return Clock::now() + std::chrono::milliseconds{is_terminal ? 300 : 2000};
}

}  // namespace

ProgressLine::ProgressLine(std::optional<std::int64_t> total_count)
    : is_terminal_(isatty(STDERR_FILENO) != 0),
      total_count_(total_count),
      next_print_time_(get_next_print_time(is_terminal_)) {}

ProgressLine::~ProgressLine() {
  if (has_printed_ && is_terminal_) std::cerr << "\r\033[K";
}

void ProgressLine::count_run() {
  ++run_count_;
  if (Clock::now() < next_print_time_) return;
  const std::int64_t total = std::max(total_count_.value_or(0), run_count_);
  const std::string text = total_count_
                               ? std::format("read {} of {} jobs ({}%)", run_count_, total, run_count_ * 100 / total)
                               : std::format("read {} jobs", run_count_);
  std::cerr << text + (is_terminal_ ? '\r' : '\n');
  has_printed_ = true;
  next_print_time_ = get_next_print_time(is_terminal_);
}

}  // namespace memwarden::views
