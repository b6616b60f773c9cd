#include "record/sample_codec.hpp"

#include <algorithm>
#include <array>

namespace memwarden::record {
namespace {

// The bits of a sample's header. The common ones are lowest, so that most headers take one byte.
constexpr std::uint64_t follows_omitted_bit = 1;
constexpr std::uint64_t first_size_bit = 2;  // and the next seven, in the order of get_size_fields
constexpr std::uint64_t conditions_bit = 1U << 9U;
constexpr std::uint64_t byte_unit_bit = 1U << 10U;
constexpr std::uint64_t cannot_terminate_bit = 1U << 11U;
constexpr std::uint64_t carried_grace_bit = 1U << 12U;  // since format 2
constexpr std::uint64_t swap_cached_bit = 1U << 13U;    // since format 2
constexpr std::uint64_t header_limit = 1U << 14U;

// A constant of the format, not the page size. Deltas that are not multiples of it are stored in bytes.
constexpr std::int64_t size_unit = 4096;
constexpr Duration max_stored_time{std::int64_t{1} << 50};

constexpr std::size_t size_field_count = 9;

std::array<Bytes*, size_field_count> get_size_fields(JobSample& sample) {
  MemoryUsage& usage = sample.usage;
  return {&usage.anon,  &usage.other, &usage.active_cache, &usage.inactive_file, &sample.spike, &sample.possible_spike,
          &usage.shmem, &usage.swap,  &usage.swap_cached};
}

constexpr std::uint64_t get_size_bit(std::size_t index) {
  return index + 1 < size_field_count ? first_size_bit << index : swap_cached_bit;
}

std::uint64_t pack_conditions(const JobSample& sample) {
  const auto shift_field = [](auto value, unsigned shift) { return static_cast<std::uint64_t>(value) << shift; };
  return shift_field(sample.swap_free, 0) | shift_field(sample.node_level, 1) | shift_field(sample.node_action, 3) |
         shift_field(sample.after_restart, 5) | shift_field(sample.has_swap_refaults, 6) |
         shift_field(sample.has_file_refaults, 7) | shift_field(sample.stall_percent, 8) |
         shift_field(sample.is_suspended, 16);
}

void unpack_conditions(JobSample& sample, std::uint64_t bits) {
  sample.swap_free = (bits & 1U) != 0;
  sample.node_level = static_cast<NodeMemoryLevel>(bits >> 1U & 3U);
  sample.node_action = static_cast<NodeAction>(bits >> 3U & 3U);
  sample.after_restart = (bits >> 5U & 1U) != 0;
  sample.has_swap_refaults = (bits >> 6U & 1U) != 0;
  sample.has_file_refaults = (bits >> 7U & 1U) != 0;
  sample.stall_percent = static_cast<std::uint8_t>(bits >> 8U);
  sample.is_suspended = (bits >> 16U & 1U) != 0;
}

void append_varint(std::string& bytes, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7U) bytes.push_back(static_cast<char>(value | 0x80U));
  bytes.push_back(static_cast<char>(value));
}

void append_zigzag(std::string& bytes, std::int64_t value) {
  append_varint(bytes, value < 0 ? -2 * value - 1 : 2 * value);
}

// After an error, reads return arbitrary values and is_corrupt() stays true.
class VarintReader {
 public:
  explicit VarintReader(std::string_view bytes) : next_(bytes.begin()), end_(bytes.end()) {}
  [[nodiscard]] bool is_at_end() const { return next_ == end_; }
  [[nodiscard]] bool is_corrupt() const { return is_corrupt_; }
  void require(bool condition) {
    if (!condition) [[unlikely]]
      is_corrupt_ = true;
  }

  std::uint64_t read_varint() {
    std::uint64_t value = 0;
#pragma GCC unroll 8
    for (unsigned shift = 0; shift < 56; shift += 7) {
      if (next_ == end_) break;
      const std::uint64_t byte = static_cast<unsigned char>(*next_++);
      value |= (byte & 0x7fU) << shift;
      if (byte < 0x80) return value;
    }
    is_corrupt_ = true;
    return 0;
  }

  // Returns `value` plus the next signed delta, in multiples of `unit`. The sum must be within [minimum, maximum].
  [[gnu::always_inline]] std::int64_t add_delta(std::int64_t value, std::int64_t unit, std::int64_t minimum,
                                                std::int64_t maximum) {
    const std::uint64_t zigzag = read_varint();
    std::int64_t delta = 0;
    require(!__builtin_mul_overflow(static_cast<std::int64_t>(zigzag >> 1U ^ -(zigzag & 1U)), unit, &delta) &&
            !__builtin_add_overflow(value, delta, &value) && value >= minimum && value <= maximum);
    return value;
  }

 private:
  std::string_view::const_iterator next_, end_;
  bool is_corrupt_ = false;
};

}  // namespace

void ChunkEncoder::append(const RecordedSample& recorded) {
  JobSample sample = recorded.sample;
  const auto sizes = get_size_fields(sample);
  const auto previous_sizes = get_size_fields(previous_);
  std::array<std::int64_t, size_field_count> deltas{};
  std::uint64_t header =
      (recorded.follows_omitted ? follows_omitted_bit : 0) | (recorded.can_terminate ? 0 : cannot_terminate_bit);
  for (std::size_t index = 0; index < size_field_count; ++index) {
    Bytes& size = *sizes.at(index);
    size = std::clamp(size, Bytes{}, max_stored_size);
    deltas.at(index) = (size - *previous_sizes.at(index)).count;
    if (deltas.at(index) != 0) header |= get_size_bit(index);
    if (deltas.at(index) % size_unit != 0) header |= byte_unit_bit;
  }
  if (pack_conditions(sample) != pack_conditions(previous_)) header |= conditions_bit;
  if (sample.carried_grace > Duration{}) header |= carried_grace_bit;

  append_varint(bytes_, header);
  append_zigzag(bytes_, (sample.time - previous_.time).count());
  for (const std::int64_t delta : deltas)
    if (delta != 0) append_zigzag(bytes_, (header & byte_unit_bit) != 0 ? delta : delta / size_unit);
  if ((header & conditions_bit) != 0) append_varint(bytes_, pack_conditions(sample));
  if ((header & carried_grace_bit) != 0) append_zigzag(bytes_, std::min(sample.carried_grace, max_stored_time).count());
  previous_ = sample;
}

bool decode_chunk(std::string_view chunk, std::vector<RecordedSample>& samples) {
  constexpr std::int64_t max_time = max_stored_time.count();
  VarintReader reader(chunk);
  RecordedSample recorded;
  JobSample& sample = recorded.sample;
  const auto sizes = get_size_fields(sample);
  while (!reader.is_at_end()) {
    const std::uint64_t header = reader.read_varint();
    reader.require(header < header_limit);
    sample.time = Time{Duration{reader.add_delta(sample.time.time_since_epoch().count(), 1, -max_time, max_time)}};
    const std::int64_t unit = (header & byte_unit_bit) != 0 ? 1 : size_unit;
#pragma GCC unroll 9
    for (std::size_t index = 0; index < size_field_count; ++index)
      if ((header & get_size_bit(index)) != 0)
        sizes[index]->count = reader.add_delta(sizes[index]->count, unit, 0, max_stored_size.count);
    if ((header & conditions_bit) != 0) unpack_conditions(sample, reader.read_varint());
    sample.carried_grace = Duration{(header & carried_grace_bit) != 0 ? reader.add_delta(0, 1, 0, max_time) : 0};
    if (reader.is_corrupt()) return false;
    recorded.follows_omitted = (header & follows_omitted_bit) != 0;
    recorded.can_terminate = (header & cannot_terminate_bit) == 0;
    samples.push_back(recorded);
  }
  return true;
}

}  // namespace memwarden::record
