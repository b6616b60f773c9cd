// The series. usage_history_codec.cpp converts it to and from text.
#include "memwarden/usage_history.hpp"

#include <algorithm>
#include <bit>

#include "pool/usage_history_format.hpp"

namespace memwarden {
namespace {

using namespace history_format;

// log2 of the bucket duration in milliseconds: the smallest for which the buckets cover `duration`.
int get_time_shift(Duration duration) {
  constexpr int min_time_shift = 8;
  const auto per_bucket = static_cast<std::uint64_t>(duration.count()) / UsageHistory::max_bucket_count;
  return std::max<int>(min_time_shift, std::bit_width(per_bucket));
}

std::int64_t quantize_down(Bytes size, int shift) { return clamp_size(size).count >> (page_shift + shift); }

std::int64_t quantize_up(Bytes size, int shift) {
  return (clamp_size(size).count + (std::int64_t{1} << (page_shift + shift)) - 1) >> (page_shift + shift);
}

template <typename Code>
void halve_rounding_up(Code& code) {
  code = static_cast<Code>((code + 1) / 2);
}

}  // namespace

void UsageHistory::PackedBucket::merge(const PackedBucket& other) {
  min_usage = std::min(min_usage, other.min_usage);
  max_usage = std::max(max_usage, other.max_usage);
  max_active_cache = std::max(max_active_cache, other.max_active_cache);
  max_cache = std::max(max_cache, other.max_cache);
}

// Doubles the units, and rescales the stored values, until `sample` is within their range.
UsageHistory::PackedBucket UsageHistory::pack_sample(const JobSample& sample) {
  const auto rescale_all = [&](auto rescale_bucket) {
    std::ranges::for_each(buckets_, rescale_bucket);
    rescale_bucket(last_sample_);
  };
  const Bytes usage = sample.usage.get_usage(Metric::unreclaimable);
  for (; quantize_up(usage + sample.spike, usage_shift_) > max_usage_code; ++usage_shift_) {
    rescale_all([](PackedBucket& bucket) {
      bucket.min_usage /= 2;
      halve_rounding_up(bucket.max_usage);
    });
  }
  for (; quantize_up(sample.usage.get_cache(), cache_shift_) > max_cache_code; ++cache_shift_) {
    rescale_all([](PackedBucket& bucket) {
      halve_rounding_up(bucket.max_active_cache);
      halve_rounding_up(bucket.max_cache);
    });
  }
  return {.min_usage = static_cast<std::uint16_t>(sample.is_suspended ? 0 : quantize_down(usage, usage_shift_)),
          .max_usage = static_cast<std::uint16_t>(quantize_up(usage, usage_shift_)),
          .max_active_cache = static_cast<std::uint8_t>(quantize_up(sample.usage.active_cache, cache_shift_)),
          .max_cache = static_cast<std::uint8_t>(quantize_up(sample.usage.get_cache(), cache_shift_))};
}

void UsageHistory::add_sample(Duration since_start, const JobSample& sample) {
  const PackedBucket packed = pack_sample(sample);
  since_start = std::clamp(since_start, duration_, max_duration);
  const int time_shift = get_time_shift(since_start);
  std::size_t last_index = get_bucket_count() - 1;
  for (int shift = get_time_shift(duration_); shift < time_shift; ++shift, last_index /= 2) {
    for (std::size_t index = 0; index <= last_index; ++index) {
      const PackedBucket bucket = std::exchange(buckets_.at(index), {});
      if (index % 2 == 0) buckets_.at(index / 2) = bucket;
      buckets_.at(index / 2).merge(bucket);
    }
  }

  // Enforcement charges the interval between two samples according to both, so each bucket that it overlaps does too.
  PackedBucket interval = last_sample_;
  interval.min_usage = sample.after_restart ? std::uint16_t{0} : std::min(interval.min_usage, packed.min_usage);
  const auto sample_index = static_cast<std::size_t>(since_start.count() >> time_shift);
  buckets_.at(last_index).merge(interval);
  for (std::size_t index = last_index + 1; index <= sample_index; ++index) buckets_.at(index) = interval;

  PackedBucket with_spike = packed;
  with_spike.max_usage = static_cast<std::uint16_t>(
      quantize_up(sample.usage.get_usage(Metric::unreclaimable) + sample.spike, usage_shift_));
  buckets_.at(sample_index).merge(with_spike);
  last_sample_ = packed;
  duration_ = since_start;
  max_other_usage_ = std::max(max_other_usage_, clamp_size(sample.usage.other));
}

Duration UsageHistory::get_bucket_duration() const { return Duration{std::int64_t{1} << get_time_shift(duration_)}; }

std::size_t UsageHistory::get_bucket_count() const {
  return static_cast<std::size_t>(duration_.count() >> get_time_shift(duration_)) + 1;
}

UsageBucket UsageHistory::get_bucket(std::size_t index) const {
  const auto unpack = [](std::int64_t code, int shift) { return Bytes{code << (page_shift + shift)}; };
  const PackedBucket& bucket = buckets_.at(index);
  return {.min_usage = unpack(bucket.min_usage, usage_shift_),
          .max_usage = unpack(bucket.max_usage, usage_shift_),
          .max_active_cache = unpack(bucket.max_active_cache, cache_shift_),
          .max_cache = unpack(bucket.max_cache, cache_shift_)};
}

}  // namespace memwarden
