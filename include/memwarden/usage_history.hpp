// A job's usage as a time series of bounded size, and its encoding in the job attribute ChirpMemwardenHistory.
// docs/pool.md gives the format.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "memwarden/enforcement.hpp"

namespace memwarden {

inline constexpr std::string_view usage_history_attribute = "ChirpMemwardenHistory";
// HTCondor refuses a delayed chirp update of more than 993 characters. A typical history has 300 to 500.
inline constexpr std::size_t max_usage_history_length = 900;

// Bounds on the samples of one time interval. Usage is that of Metric::unreclaimable.
struct UsageBucket {
  Bytes min_usage;  // zero if grace did not run throughout: the job was suspended, or was not monitored
  Bytes max_usage;  // includes spikes
  Bytes max_active_cache;
  Bytes max_cache;
};

struct DecodedHistory;

// The bucket duration doubles when the buckets run out, and a size unit doubles when a value exceeds its range.
class UsageHistory {
 public:
  static constexpr std::size_t max_bucket_count = 64;

  // Does not allocate. A `since_start` before that of the previous sample counts as equal to it.
  void add_sample(Duration since_start, const JobSample& sample);

  // The text has only letters, digits, '-' and '_'. `start_time` is the origin of `since_start`.
  [[nodiscard]] std::string encode(const JobPolicy& job_policy, const EnforcementState& state, bool is_enforced,
                                   Time start_time) const;
  // std::nullopt if `encoded` is malformed or has an unknown version.
  static std::optional<DecodedHistory> decode(std::string_view encoded);
  // The series alone, without loss, for use after a daemon restart.
  static std::optional<UsageHistory> restore(std::string_view encoded);

  // From the start to the last sample.
  [[nodiscard]] Duration get_duration() const { return duration_; }
  [[nodiscard]] Duration get_bucket_duration() const;
  [[nodiscard]] std::size_t get_bucket_count() const;
  [[nodiscard]] UsageBucket get_bucket(std::size_t index) const;
  // The maximum of MemoryUsage::other, which the buckets include and Metric::anon excludes.
  [[nodiscard]] Bytes get_max_other_usage() const { return max_other_usage_; }

  friend bool operator==(const UsageHistory&, const UsageHistory&) = default;

 private:
  // In multiples of 2^usage_shift_ and 2^cache_shift_ pages. Minimums are rounded down and maximums up.
  struct PackedBucket {
    std::uint16_t min_usage = 0, max_usage = 0;
    std::uint8_t max_active_cache = 0, max_cache = 0;

    void merge(const PackedBucket& other);
    friend bool operator==(const PackedBucket&, const PackedBucket&) = default;
  };

  PackedBucket pack_sample(const JobSample& sample);
  void transfer_series(auto& codec);

  std::array<PackedBucket, max_bucket_count> buckets_{};
  PackedBucket last_sample_;
  std::uint8_t usage_shift_ = 0, cache_shift_ = 0;
  Duration duration_{};
  Bytes max_other_usage_;
};

struct DecodedHistory {
  UsageHistory series;
  JobPolicy job_policy;  // `rule` is truncated to 64 bytes
  bool is_enforced = false;
  Peak peak;
  Duration stall_time{};
  std::optional<Violation> violation;  // its `time` counts from Time{}, the start of the run
};

}  // namespace memwarden
