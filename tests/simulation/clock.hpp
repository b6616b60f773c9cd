// The virtual clock and the seeded random numbers, which make a run repeatable.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <random>
#include <vector>

#include "memwarden/units.hpp"

namespace memwarden::simulation {

using namespace std::chrono_literals;

class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t draw_bits() { return engine_(); }
  // Inclusive. Not std::uniform_int_distribution, whose results differ between standard libraries.
  std::int64_t draw_integer(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(high - low + 1));
  }
  Duration draw_duration(Duration low, Duration high) { return Duration{draw_integer(low.count(), high.count())}; }
  bool draw_percent(std::int64_t percent) { return draw_integer(0, 99) < percent; }
  template <typename Value>
  Value draw_one_of(std::initializer_list<Value> values) {
    return std::data(values)[draw_integer(0, std::ssize(values) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

class VirtualClock {
 public:
  using Callback = std::move_only_function<void()>;

  [[nodiscard]] Time get_time() const { return now_; }

  void call_after(Duration delay, Callback callback) {
    events_.push_back(
        {.time = now_ + std::max(delay, Duration{}), .sequence = ++event_count_, .callback = std::move(callback)});
    std::ranges::push_heap(events_, is_later);
  }

  // Stops early, and returns true, once `condition` holds.
  bool run_until(const std::function<bool()>& condition, Duration timeout) {
    const Time deadline = now_ + timeout;
    while (!condition()) {
      if (events_.empty() || events_.front().time > deadline) {
        now_ = deadline;
        return false;
      }
      std::ranges::pop_heap(events_, is_later);
      Event event = std::move(events_.back());
      events_.pop_back();
      now_ = event.time;
      event.callback();
    }
    return true;
  }

  void run_for(Duration duration) {
    run_until([] { return false; }, duration);
  }

 private:
  struct Event {
    Time time;
    std::uint64_t sequence = 0;
    Callback callback;
  };

  static bool is_later(const Event& left, const Event& right) {
    return std::pair{left.time, left.sequence} > std::pair{right.time, right.sequence};
  }

  Time now_{1h};
  std::uint64_t event_count_ = 0;
  std::vector<Event> events_;
};

}  // namespace memwarden::simulation
