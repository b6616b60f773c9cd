// The text form of a usage history. Any job can write the attribute, so the decoder validates every field.
#include <algorithm>
#include <cmath>
#include <span>

#include "memwarden/usage_history.hpp"
#include "pool/usage_history_format.hpp"

namespace memwarden {
namespace {

using namespace history_format;

constexpr char format_version = '1';
constexpr std::size_t max_rule_length = 64;
constexpr std::int64_t max_signal = 64;
constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
constexpr std::int64_t radix = 64;
// A varint has five bits in each digit, least significant first. The sixth bit is set if another digit follows.
constexpr std::int64_t varint_radix = 32;
constexpr std::int64_t page_size = std::int64_t{1} << page_shift;

constexpr auto digit_values = [] {
  std::array<std::uint8_t, 256> values{};
  values.fill(radix);
  for (std::size_t index = 0; index < alphabet.size(); ++index)
    values.at(static_cast<unsigned char>(alphabet[index])) = static_cast<std::uint8_t>(index);
  return values;
}();

// Encoder and Decoder have the same methods, so that transfer_header() defines the layout for both.
class Encoder {
 public:
  std::string text{format_version};

  void transfer_digit(std::int64_t digit) { text += alphabet.at(digit); }
  void transfer_digit_pair(std::int64_t value) {
    transfer_digit(value / radix);
    transfer_digit(value % radix);
  }
  void transfer_number(auto number, auto maximum) {
    auto value = std::clamp<std::int64_t>(static_cast<std::int64_t>(number), 0, static_cast<std::int64_t>(maximum));
    for (; value >= varint_radix; value /= varint_radix) transfer_digit(varint_radix + value % varint_radix);
    transfer_digit(value);
  }
  void transfer_size(Bytes size) {
    const std::int64_t count = clamp_size(size).count;
    transfer_number(count % page_size == 0 ? count / page_size * 2 : count * 2 + 1, max_size.count * 2);
  }
  void transfer_duration(Duration duration) { transfer_number(duration.count(), max_duration.count()); }
};

class Decoder {
 public:
  explicit Decoder(std::string_view text) : remaining_(text) {}
  [[nodiscard]] bool is_complete() const { return is_valid_ && remaining_.empty(); }
  void require(bool condition) { is_valid_ &= condition; }

  void transfer_digit(std::uint8_t& digit) { digit = read_digit(); }
  void transfer_digit_pair(std::uint16_t& value) {
    const std::int64_t high_digit = read_digit();
    value = static_cast<std::uint16_t>(high_digit * radix + read_digit());
  }
  template <typename Number>
  void transfer_number(Number& number, auto maximum) {
    number = static_cast<Number>(read_varint(static_cast<std::int64_t>(maximum)));
  }
  void transfer_size(Bytes& size) {
    const std::int64_t value = read_varint(max_size.count * 2);
    size.count = value % 2 == 0 ? value / 2 * page_size : value / 2;
    require(size <= max_size);
  }
  void transfer_duration(Duration& duration) { duration = Duration{read_varint(max_duration.count())}; }

 private:
  std::uint8_t read_digit() {
    const std::uint8_t digit = remaining_.empty() ? radix : digit_values[static_cast<unsigned char>(remaining_[0])];
    if (digit == radix) {
      is_valid_ = false;
      return 0;
    }
    remaining_.remove_prefix(1);
    return digit;
  }

  // Zero if the value exceeds `maximum`.
  std::int64_t read_varint(std::int64_t maximum) {
    std::int64_t value = 0;
    for (std::int64_t weight = 1; weight <= max_size.count * 2; weight *= varint_radix) {
      const std::int64_t digit = read_digit();
      value += digit % varint_radix * weight;
      if (value > maximum) break;
      if (digit < varint_radix) return value;
    }
    is_valid_ = false;
    return 0;
  }

  std::string_view remaining_;
  bool is_valid_ = true;
};

// NOLINTBEGIN(misc-const-correctness): Decoder writes the variables that Encoder only reads
void transfer_flag(auto& codec, bool& flag) { codec.transfer_number(flag, true); }

void transfer_limit(auto& codec, Bytes& limit) {
  bool is_limited = limit.is_limited();
  transfer_flag(codec, is_limited);
  if (is_limited) {
    codec.transfer_size(limit);
  } else {
    limit = Bytes::unlimited();
  }
}

void transfer_usage(auto& codec, MemoryUsage& usage) {
  for (Bytes* size : {&usage.anon, &usage.shmem, &usage.other, &usage.active_cache, &usage.inactive_file, &usage.swap,
                      &usage.swap_cached})
    codec.transfer_size(*size);
}

void transfer_job_policy(auto& codec, JobPolicy& job_policy) {
  std::size_t rule_length = std::min(job_policy.rule.size(), max_rule_length);
  codec.transfer_number(rule_length, max_rule_length);
  job_policy.rule.resize(rule_length);
  for (char& character : job_policy.rule) {
    auto byte = static_cast<unsigned char>(character);
    codec.transfer_number(byte, 255);
    character = static_cast<char>(byte);
  }
  codec.transfer_number(job_policy.metric, Metric::total);
  for (Bytes* limit : {&job_policy.request, &job_policy.soft, &job_policy.hard, &job_policy.swap})
    transfer_limit(codec, *limit);
  codec.transfer_duration(job_policy.grace);
  codec.transfer_number(job_policy.enforce, Enforce::never);
  codec.transfer_number(job_policy.during_grace, DuringGrace::throttle);
  int warn_signal = job_policy.warn_signal.value_or(0);
  codec.transfer_number(warn_signal, max_signal);
  job_policy.warn_signal = warn_signal == 0 ? std::nullopt : std::optional{warn_signal};
  std::int64_t pressure_thousandths = std::llround(job_policy.pressure.value * 1000);
  codec.transfer_number(pressure_thousandths, 100'000);
  job_policy.pressure.value = static_cast<double>(pressure_thousandths) / 1000;
  codec.transfer_duration(job_policy.pressure_for);
  transfer_flag(codec, job_policy.soft_is_fixed);
  transfer_flag(codec, job_policy.hard_is_fixed);
  codec.transfer_number(job_policy.victim, Victim::payload);
  transfer_flag(codec, job_policy.guaranteed);
}

void transfer_violation(auto& codec, Violation& violation) {
  codec.transfer_number(violation.cause, ViolationType::evicted);
  Duration since_start = violation.time.time_since_epoch();
  codec.transfer_duration(since_start);
  violation.time = Time{since_start};
  transfer_usage(codec, violation.usage);
  transfer_flag(codec, violation.is_lower_bound);
  codec.transfer_duration(violation.duration);
  codec.transfer_size(violation.growth_per_minute);
}

// NOLINTEND(misc-const-correctness)

// Everything in `history` but its series.
void transfer_header(auto& codec, DecodedHistory& history) {
  transfer_job_policy(codec, history.job_policy);
  transfer_flag(codec, history.is_enforced);
  transfer_usage(codec, history.peak.usage);
  codec.transfer_size(history.peak.possible);
  codec.transfer_duration(history.stall_time);
  bool has_violation = history.violation.has_value();
  transfer_flag(codec, has_violation);
  if (has_violation) transfer_violation(codec, history.violation ? *history.violation : history.violation.emplace());
}

void transfer_bucket(auto& codec, auto& bucket) {
  codec.transfer_digit_pair(bucket.min_usage);
  codec.transfer_digit_pair(bucket.max_usage);
  codec.transfer_digit(bucket.max_active_cache);
  codec.transfer_digit(bucket.max_cache);
}

}  // namespace

void UsageHistory::transfer_series(auto& codec) {
  codec.transfer_size(max_other_usage_);
  codec.transfer_duration(duration_);
  codec.transfer_number(usage_shift_, max_usage_shift);
  codec.transfer_number(cache_shift_, max_cache_shift);
  transfer_bucket(codec, last_sample_);
  for (PackedBucket& bucket : std::span{buckets_}.first(get_bucket_count())) transfer_bucket(codec, bucket);
}

std::string UsageHistory::encode(const JobPolicy& job_policy, const EnforcementState& state, bool is_enforced,
                                 Time start_time) const {
  DecodedHistory history{.series = *this,
                         .job_policy = job_policy,
                         .is_enforced = is_enforced,
                         .peak = state.peak,
                         .stall_time = state.stall_time,
                         .violation = state.violation};
  if (history.violation) history.violation->time -= start_time.time_since_epoch();
  Encoder encoder;
  transfer_header(encoder, history);
  history.series.transfer_series(encoder);
  return std::move(encoder.text);
}

std::optional<DecodedHistory> UsageHistory::decode(std::string_view encoded) {
  std::optional<DecodedHistory> history;
  if (!encoded.starts_with(format_version) || encoded.size() > max_usage_history_length) return history;
  Decoder decoder{encoded.substr(1)};
  transfer_header(decoder, history.emplace());
  history->series.transfer_series(decoder);
  decoder.require(history->job_policy.soft <= history->job_policy.hard);
  const auto is_ordered = [](const PackedBucket& bucket) {
    return bucket.min_usage <= bucket.max_usage && bucket.max_active_cache <= bucket.max_cache;
  };
  decoder.require(is_ordered(history->series.last_sample_) &&
                  std::ranges::all_of(history->series.buckets_, is_ordered));
  if (!decoder.is_complete()) history.reset();
  return history;
}

std::optional<UsageHistory> UsageHistory::restore(std::string_view encoded) {
  return decode(encoded).transform([](const DecodedHistory& history) { return history.series; });
}

}  // namespace memwarden
