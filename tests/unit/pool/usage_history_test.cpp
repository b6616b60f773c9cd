#include "memwarden/usage_history.hpp"

#include <gmock/gmock.h>

#include "unit/property.hpp"

// NOLINTBEGIN(bugprone-unchecked-optional-access): value() throws, which fails the test
namespace memwarden {
namespace {

using namespace std::chrono_literals;

struct TimedSample {
  Duration since_start;
  JobSample sample;
};

Bytes draw_size(int max_bits) { return {draw_integer(0, std::int64_t{1} << draw_integer(12, max_bits))}; }

MemoryUsage draw_usage(int max_bits) {
  return {.anon = draw_size(max_bits),
          .shmem = draw_size(max_bits),
          .other = draw_size(max_bits),
          .active_cache = draw_size(max_bits),
          .inactive_file = draw_size(max_bits),
          .swap = draw_size(max_bits),
          .swap_cached = draw_size(max_bits)};
}

std::vector<TimedSample> draw_samples() {
  std::vector<TimedSample> samples;
  Duration since_start{};
  for (auto remaining = draw_integer(1, 40); remaining > 0; --remaining) {
    since_start += Duration{draw_integer(0, draw_one_of({10, 2000, 500'000}))};
    samples.push_back({.since_start = since_start, .sample = {.usage = draw_usage(40), .spike = draw_size(30)}});
  }
  return samples;
}

UsageHistory make_series(const std::vector<TimedSample>& samples) {
  UsageHistory series;
  for (const auto& [since_start, sample] : samples) series.add_sample(since_start, sample);
  return series;
}

std::string encode_series(const UsageHistory& series) { return series.encode({}, {}, true, {}); }

RC_GTEST_PROP(UsageHistory, EverySampleIsWithinTheBoundsOfItsBucket, ()) {
  const auto samples = draw_samples();
  const UsageHistory series = make_series(samples);
  Bytes peak;
  for (const auto& [since_start, sample] : samples) {
    const UsageBucket bucket = series.get_bucket(since_start / series.get_bucket_duration());
    const Bytes usage = sample.usage.get_usage(Metric::unreclaimable);
    RC_ASSERT(bucket.min_usage <= usage);
    RC_ASSERT(bucket.max_usage >= usage + sample.spike);
    RC_ASSERT(bucket.max_active_cache >= sample.usage.active_cache);
    RC_ASSERT(bucket.max_cache >= sample.usage.get_cache());
    peak = std::max(peak, usage + sample.spike);
  }
  for (std::size_t index = 0; index < series.get_bucket_count(); ++index)
    RC_ASSERT(series.get_bucket(index).max_usage <= peak + peak / 2000 + 4_KiB);
}

RC_GTEST_PROP(UsageHistory, RestoreInMidRunDoesNotChangeTheSeries, ()) {
  const auto samples = draw_samples();
  UsageHistory series;
  for (const auto& [since_start, sample] : samples) {
    series = UsageHistory::restore(encode_series(series)).value();
    series.add_sample(since_start, sample);
  }
  RC_ASSERT(series == make_series(samples));
}

RC_GTEST_PROP(UsageHistory, PolicyPeakAndViolationRoundTripExactly, ()) {
  const Bytes soft = draw_size(45);
  const JobPolicy job_policy{.rule = *rc::gen::container<std::string>(draw_integer(0, 64), rc::gen::arbitrary<char>()),
                             .metric = draw_one_of({Metric::unreclaimable, Metric::anon, Metric::total}),
                             .request = draw_size(45),
                             .soft = soft,
                             .hard = draw_bool() ? Bytes::unlimited() : soft + draw_size(45),
                             .swap = draw_size(45),
                             .grace = Duration{draw_integer(0, 1'000'000'000)},
                             .enforce = draw_one_of({Enforce::always, Enforce::when_node_short, Enforce::never}),
                             .during_grace = draw_one_of({DuringGrace::allow, DuringGrace::throttle}),
                             .warn_signal = draw_bool() ? std::optional{10} : std::nullopt,
                             .pressure = {draw_one_of({25.0, 12.3, 100.0})},
                             .pressure_for = Duration{draw_integer(0, 100'000)},
                             .soft_is_fixed = draw_bool(),
                             .hard_is_fixed = draw_bool(),
                             .victim = draw_one_of({Victim::job, Victim::payload}),
                             .guaranteed = draw_bool()};
  const Violation violation{.cause = draw_one_of({ViolationType::grace_expired, ViolationType::evicted}),
                            .time = Time{Duration{draw_integer(0, 1'000'000'000)}},
                            .usage = draw_usage(46),
                            .is_lower_bound = draw_bool(),
                            .duration = Duration{draw_integer(0, 100'000)},
                            .growth_per_minute = draw_size(40)};
  const Duration uptime = 1000h;
  EnforcementState state{
      .violation = violation, .peak = {.usage = draw_usage(46), .possible = draw_size(46)}, .stall_time = 1234ms};
  state.violation->time += uptime;
  const bool is_enforced = draw_bool();

  const std::string text = make_series(draw_samples()).encode(job_policy, state, is_enforced, Time{uptime});
  const DecodedHistory decoded = UsageHistory::decode(text).value();
  RC_ASSERT(decoded.job_policy == job_policy);
  RC_ASSERT(decoded.peak == state.peak);
  RC_ASSERT(decoded.violation == violation);
  RC_ASSERT(decoded.is_enforced == is_enforced);
  RC_ASSERT(decoded.stall_time == 1234ms);
  RC_ASSERT(std::ranges::all_of(text, [](char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; }));
}

TEST(UsageHistory, OutOfRangeValuesAreClampedAndFitTheMaximumLength) {
  const Bytes large{(std::int64_t{1} << 46) - 1};
  const MemoryUsage usage{.anon = large,
                          .shmem = large,
                          .other = large,
                          .active_cache = large,
                          .inactive_file = large,
                          .swap = large,
                          .swap_cached = Bytes::unlimited()};
  UsageHistory series;
  series.add_sample(-1s, {.usage = {.anon = {-5}}});
  series.add_sample(Duration{(std::int64_t{1} << 39) - 1}, {.usage = usage});
  ASSERT_EQ(series.get_bucket_count(), UsageHistory::max_bucket_count);
  const JobPolicy job_policy{.rule = std::string(500, 'r'),
                             .request = large,
                             .soft = large,
                             .hard = large,
                             .swap = large,
                             .grace = Duration::max(),
                             .pressure = {100},
                             .pressure_for = Duration::max()};
  const Violation violation{
      .time = Time::max(), .usage = usage, .duration = Duration::max(), .growth_per_minute = large};
  const std::string text = series.encode(
      job_policy, {.violation = violation, .peak = {.usage = usage, .possible = large}, .stall_time = Duration::max()},
      true, {});
  EXPECT_LE(text.size(), max_usage_history_length);
  EXPECT_EQ(UsageHistory::decode(text).value().job_policy.rule, std::string(64, 'r'));
}

TEST(UsageHistory, LongRunKeepsItsShapeInUnder700Characters) {
  UsageHistory series;
  for (Duration time{}; time < 18h; time += 10s)
    series.add_sample(time, {.usage = {.anon = time < 9h ? 1_GiB : 6_GiB}});
  EXPECT_LT(encode_series(series).size(), 700U);
  EXPECT_LE(sizeof(UsageHistory), 512U);
  ASSERT_EQ(series.get_bucket_count(), 62U);
  EXPECT_EQ(series.get_bucket(10).min_usage, 1_GiB);
  EXPECT_EQ(series.get_bucket(10).max_usage, 1_GiB);
  EXPECT_EQ(series.get_bucket(50).min_usage, 6_GiB);
}

TEST(UsageHistory, SuspensionAndDaemonDowntimeHaveNoMinimum) {
  UsageHistory series;
  const MemoryUsage usage{.anon = 1_GiB};
  series.add_sample(0s, {.usage = usage});
  series.add_sample(4s, {.usage = usage, .after_restart = true});
  series.add_sample(8s, {.usage = usage});
  series.add_sample(12s, {.usage = usage, .is_suspended = true});
  const auto get_minimum = [&](Duration time) {
    return series.get_bucket(time / series.get_bucket_duration()).min_usage;
  };
  EXPECT_EQ(get_minimum(2s), Bytes{});
  EXPECT_EQ(get_minimum(6s), 1_GiB);
  EXPECT_EQ(get_minimum(10s), Bytes{});
}

RC_GTEST_PROP(UsageHistory, TruncatedExtendedOrUnknownVersionTextIsRefused, ()) {
  const std::string text = encode_series(make_series(draw_samples()));
  const auto index = static_cast<std::size_t>(draw_integer(0, std::ssize(text) - 1));
  RC_ASSERT(!UsageHistory::decode(text.substr(0, index)));
  RC_ASSERT(!UsageHistory::decode(text + 'A'));
  RC_ASSERT(!UsageHistory::decode('2' + text.substr(1)));
  RC_ASSERT(!UsageHistory::decode(std::string{text}.replace(index, 1, "\"")));
}

}  // namespace
}  // namespace memwarden
// NOLINTEND(bugprone-unchecked-optional-access)
