#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <format>

#include "base/text.hpp"
#include "base/units/quantity.hpp"
#include "memwarden/units.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;
using text::make_error;
using text::ParseResult;

// Short enough that a deadline in nanoseconds cannot overflow.
constexpr days max_duration{3650};
constexpr std::string_view duration_examples = R"("90s", "1m30s" or "5 min")";

struct TimeUnit {
  Duration length;
  std::array<std::string_view, 5> spellings;  // the shortest first
};

constexpr std::array time_units{
    TimeUnit{.length = days{7}, .spellings = {"w", "week", "weeks"}},
    TimeUnit{.length = days{1}, .spellings = {"d", "day", "days"}},
    TimeUnit{.length = 1h, .spellings = {"h", "hr", "hrs", "hour", "hours"}},
    TimeUnit{.length = 1min, .spellings = {"m", "min", "mins", "minute", "minutes"}},
    TimeUnit{.length = 1s, .spellings = {"s", "sec", "secs", "second", "seconds"}},
    TimeUnit{.length = 1ms, .spellings = {"ms", "msec", "millisecond", "milliseconds"}},
};

ParseResult<Duration> find_time_unit(std::string_view name) {
  if (name.empty()) return make_error("has a number with no unit; write one, as in {}", duration_examples);
  for (const TimeUnit& unit : time_units)
    if (std::ranges::contains(unit.spellings, name)) return unit.length;
  return make_error("has the unknown unit {}; durations are in ms, s, m, h, d or w", text::quote_for_error(name));
}

ParseResult<Duration> parse_duration_parts(std::string_view text) {
  std::chrono::duration<double, Duration::period> sum{};
  Duration previous_unit = Duration::max();
  do {
    const auto part = text::parse_quantity_prefix(text, duration_examples);
    if (!part) return std::unexpected{part.error()};
    text = part->remainder;
    if (part->number == 0 && part->unit.empty() && text.empty()) break;

    const auto unit = find_time_unit(part->unit);
    if (!unit) return unit;
    if (*unit >= previous_unit) return make_error(R"(must give each unit once, the largest first, as in "1h30m")");
    previous_unit = *unit;
    sum += part->number * *unit;
  } while (!text.empty());
  if (sum > max_duration) return make_error("is too long: the maximum is {} days", max_duration.count());
  return Duration{std::llround(sum.count())};
}

// Formats `duration` in `major_unit` and the remainder in `minor_unit`, as in "2 min 30 s".
std::string format_two_units(Duration duration, Duration major_unit, std::string_view major_name, Duration minor_unit,
                             std::string_view minor_name) {
  const auto minor_count = duration % major_unit / minor_unit;
  if (minor_count == 0) return std::format("{} {}", duration / major_unit, major_name);
  return std::format("{} {} {} {}", duration / major_unit, major_name, minor_count, minor_name);
}

Duration round_to_multiple(Duration duration, Duration step) { return (duration + step / 2) / step * step; }

}  // namespace

ParseResult<Duration> parse_duration(std::string_view text) {
  return parse_duration_parts(text).transform_error(
      [&](const std::string& message) { return std::format("{} {}", text::quote_for_error(text), message); });
}

std::string format_duration(Duration duration) {
  duration = std::clamp(duration, 0ms, Duration::max() / 2);
  if (duration > 0ms && duration < 1s) return std::format("{} ms", duration.count());
  if (duration < 10s) return std::format("{} s", round_to_multiple(duration, 100ms) / 1.0s);
  if (const auto rounded = round_to_multiple(duration, 1s); rounded < 1min) return std::format("{} s", rounded / 1s);
  if (const auto rounded = round_to_multiple(duration, 1s); rounded < 1h)
    return format_two_units(rounded, 1min, "min", 1s, "s");
  if (const auto rounded = round_to_multiple(duration, 1min); rounded < 24h)
    return format_two_units(rounded, 1h, "h", 1min, "min");
  const auto rounded = round_to_multiple(duration, 1h);
  return format_two_units(rounded, 24h, rounded < 48h ? "day" : "days", 1h, "h");
}

std::string format_exact(Duration duration) {
  std::string text;
  for (const TimeUnit& unit : time_units) {
    // Skip weeks: the manual writes 35d, not 5w.
    if (unit.length > days{1} || duration < unit.length) continue;
    text += std::format("{}{}", duration / unit.length, unit.spellings.front());
    duration %= unit.length;
  }
  return text.empty() ? "0s" : text;
}

}  // namespace memwarden
