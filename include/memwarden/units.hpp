// Typed sizes, percentages and durations, with their parsers and formatters.
#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <expected>
#include <string>
#include <string_view>
#include <variant>

namespace memwarden {

struct Bytes {
  std::int64_t count = 0;

  // Larger than any real size, and small enough that sums and percentages of it do not overflow.
  static constexpr Bytes unlimited() { return {std::int64_t{1} << 54}; }
  [[nodiscard]] constexpr bool is_limited() const { return count < unlimited().count / 2; }
  [[nodiscard]] constexpr Bytes scale_percent(std::int64_t percent) const { return {count * percent / 100}; }
  [[nodiscard]] constexpr Bytes round_up(Bytes unit) const {
    return {(count + unit.count - 1) / unit.count * unit.count};
  }
  // Rounds to the nearest MiB.
  [[nodiscard]] constexpr std::int64_t to_mib() const { return (count + (1 << 19)) >> 20; }

  constexpr Bytes& operator+=(Bytes other) { return *this = *this + other; }
  friend constexpr Bytes operator+(Bytes left, Bytes right) { return {left.count + right.count}; }
  friend constexpr Bytes operator-(Bytes left, Bytes right) { return {left.count - right.count}; }
  friend constexpr Bytes operator*(Bytes size, std::int64_t factor) { return {size.count * factor}; }
  friend constexpr Bytes operator/(Bytes size, std::int64_t divisor) { return {size.count / divisor}; }
  friend constexpr auto operator<=>(Bytes, Bytes) = default;
};

constexpr Bytes operator""_KiB(unsigned long long count) { return {static_cast<std::int64_t>(count << 10U)}; }
constexpr Bytes operator""_MiB(unsigned long long count) { return {static_cast<std::int64_t>(count << 20U)}; }
constexpr Bytes operator""_GiB(unsigned long long count) { return {static_cast<std::int64_t>(count << 30U)}; }

// max(size - limit, 0)
constexpr Bytes get_excess(Bytes size, Bytes limit) { return size > limit ? size - limit : Bytes{}; }
constexpr Bytes get_distance(Bytes left, Bytes right) { return get_excess(left, right) + get_excess(right, left); }

using Duration = std::chrono::milliseconds;
// All deadlines are on the monotonic clock. The wall clock is only for timestamps in the record.
using Time = std::chrono::time_point<std::chrono::steady_clock, Duration>;
using WallTime = std::chrono::sys_time<Duration>;

struct Percent {
  double value = 0;
  friend constexpr auto operator<=>(Percent, Percent) = default;
};

// "100% + 512 MiB"
struct PercentWithMargin {
  Percent percent;
  Bytes margin;
  friend constexpr bool operator==(PercentWithMargin, PercentWithMargin) = default;
};

// A size, a percentage of a base size such as the job's request, or their sum.
using Amount = std::variant<Bytes, Percent, PercentWithMargin>;

// Returns both terms of `amount`. An absent term is zero.
PercentWithMargin split_amount(const Amount& amount);

// A nonzero percentage of an unlimited `base` is unlimited.
Bytes resolve_amount(const Amount& amount, Bytes base);

// Each error message names the cause and the fix.
std::expected<Bytes, std::string> parse_size(std::string_view text);
std::expected<Amount, std::string> parse_amount(std::string_view text);
std::expected<Duration, std::string> parse_duration(std::string_view text);
// "SIGUSR1", "usr1" or "10". Rejects the signals that a process cannot catch.
std::expected<int, std::string> parse_signal(std::string_view text);

// "304 MiB": always whole MiB, the unit of request_memory. "unlimited" for no limit.
std::string format_mib(Bytes size);
// Rounded, for display: "250 ms", "10 s", "2 min 30 s", "3 h 5 min", "30 days".
std::string format_duration(Duration duration);
// Without rounding, so that parse_amount and parse_duration return the same value. Bytes::unlimited() is "none",
// which only parse_limit_amount accepts.
std::string format_exact(const Amount& amount);
std::string format_exact(Duration duration);
// "SIGUSR1"
std::string format_signal(int signal);

// Makes untrusted text safe for one line of a terminal or log. Unprintable characters and invalid UTF-8 become the
// escape sequences of std::format("{:?}"); printable text, including quotes and backslashes, is unchanged.
std::string escape_text(std::string_view text);

}  // namespace memwarden
