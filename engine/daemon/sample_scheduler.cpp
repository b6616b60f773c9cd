#include "daemon/sample_scheduler.hpp"

#include <bit>

namespace memwarden {
namespace {

using namespace std::chrono_literals;

// A memory.high event waits behind at most this many scheduled samples.
constexpr int max_samples_per_iteration = 32;
constexpr Duration min_alignment = 250ms;
constexpr Duration exception_retry_delay = 10ms;

}  // namespace

SampleScheduler::SampleScheduler(EventLoop& loop, std::function<void(JobKey)> on_due)
    : loop_(loop), on_due_(std::move(on_due)), timer_(loop.add_timer([this] { run_due_samples(); })) {}

void SampleScheduler::schedule_sample(JobKey key, Time now, Duration interval) {
  Time due_time = now + interval;
  // A wake-up costs ten times what a sample does, so long intervals are aligned to end together.
  if (interval >= min_alignment) {
    const Duration alignment = min_alignment * std::bit_floor(static_cast<std::uint32_t>(interval / min_alignment));
    due_time -= due_time.time_since_epoch() % alignment;
  }
  queue_.erase({std::exchange(due_times_[key], due_time), key});
  queue_.emplace(due_time, key);
  if (queue_.begin()->second == key) timer_->schedule(due_time);
}

void SampleScheduler::cancel_sample(JobKey key) {
  if (const auto entry = due_times_.extract(key)) queue_.erase({entry.mapped(), key});
}

void SampleScheduler::run_due_samples() {
  const Time now = loop_.get_time();
  timer_->schedule(now + exception_retry_delay);
  for (int count = 0; count < max_samples_per_iteration && !queue_.empty() && queue_.begin()->first <= now; ++count) {
    on_due_(queue_.extract(queue_.begin()).value().second);
  }
  timer_->schedule(queue_.empty() ? Time::max() : queue_.begin()->first);
}

}  // namespace memwarden
