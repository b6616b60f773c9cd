#include "record/sample_codec.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace memwarden::record {
namespace {

using namespace std::chrono_literals;

std::vector<RecordedSample> make_varied_samples() {
  const MemoryUsage unaligned{.anon = {1},
                              .shmem = {2},
                              .other = {3},
                              .active_cache = {4},
                              .inactive_file = {5},
                              .swap = {6},
                              .swap_cached = {4}};
  return {{.sample = {.time = Time{400h}, .usage = {.anon = 3_GiB, .inactive_file = 12_KiB}, .swap_free = true}},
          {.sample = {.time = Time{401h}, .usage = unaligned, .spike = {7}, .possible_spike = {8}},
           .follows_omitted = true},
          {.sample =
               {.time = Time{1ms}, .stall_percent = 100, .has_swap_refaults = true, .node_action = NodeAction::evict}},
          {.sample = {.has_file_refaults = true, .after_restart = true, .node_level = NodeMemoryLevel::critical}},
          {.sample = {.is_suspended = true, .carried_grace = 90s}},
          {.sample = {.stall_percent = 255, .is_suspended = true}},
          {.sample = {.usage = {.anon = max_stored_size}}, .can_terminate = false}};
}

std::string encode_samples(const std::vector<RecordedSample>& samples) {
  ChunkEncoder encoder;
  for (const RecordedSample& sample : samples) encoder.append(sample);
  return encoder.get_bytes();
}

TEST(SampleCodec, RoundTripsEveryField) {
  std::vector<RecordedSample> decoded;
  ASSERT_TRUE(decode_chunk(encode_samples(make_varied_samples()), decoded));
  EXPECT_EQ(decoded, make_varied_samples());
}

TEST(SampleCodec, EncodesASmallDeltaInFiveBytes) {
  const RecordedSample first{.sample = {.time = Time{400h}, .usage = {.anon = 3_GiB, .other = 9_MiB}}};
  RecordedSample second = first;
  second.sample.time += 1s;
  second.sample.usage.anon += 20_MiB;
  EXPECT_EQ(encode_samples({first, second}).size() - encode_samples({first}).size(), 5);
}

TEST(SampleCodec, RoundTripsDeltasOfAnyPageSize) {
  for (const Bytes page_size : {1_KiB, 4_KiB, 16_KiB, 64_KiB}) {
    std::vector<RecordedSample> samples;
    for (const int page_count : {3, 1000, 7})
      samples.push_back({.sample = {.usage = {.anon = page_size * page_count}}});
    std::vector<RecordedSample> decoded;
    EXPECT_TRUE(decode_chunk(encode_samples(samples), decoded));
    EXPECT_EQ(decoded, samples);
  }
}

TEST(SampleCodec, ClampsOutOfRangeSizes) {
  std::vector<RecordedSample> decoded;
  ASSERT_TRUE(
      decode_chunk(encode_samples({{.sample = {.usage = {.anon = {-5}}, .spike = Bytes::unlimited()}}}), decoded));
  EXPECT_EQ(decoded.at(0).sample, JobSample{.spike = max_stored_size});
}

TEST(SampleCodec, DecodesOnlyCompleteSamplesOfATruncatedChunk) {
  const std::string chunk = encode_samples(make_varied_samples());
  std::size_t accepted_count = 0;
  for (std::size_t length = 1; length <= chunk.size(); ++length) {
    std::vector<RecordedSample> decoded;
    accepted_count += decode_chunk(chunk.substr(0, length), decoded) ? 1 : 0;
    EXPECT_TRUE(std::ranges::starts_with(make_varied_samples(), decoded));
  }
  EXPECT_EQ(accepted_count, make_varied_samples().size());
}

TEST(SampleCodec, RejectsInvalidInput) {
  std::vector<RecordedSample> decoded;
  EXPECT_FALSE(decode_chunk(std::string(20, '\xff'), decoded));
  EXPECT_FALSE(decode_chunk("\x02\x02\x01", decoded)) << "negative anon";
  EXPECT_FALSE(decode_chunk("\x80\x80\x01\x02", decoded)) << "an unknown header bit";
  EXPECT_TRUE(decoded.empty());
}

}  // namespace
}  // namespace memwarden::record
