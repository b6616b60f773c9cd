// Arbitrary bytes decode without a crash, and the decoded samples round-trip.
#include "fuzz.hpp"
#include "record/sample_codec.hpp"

void memwarden::fuzz(const std::string& text) {
  std::vector<record::RecordedSample> samples;
  std::ignore = record::decode_chunk(text, samples);

  record::ChunkEncoder encoder;
  for (const record::RecordedSample& sample : samples) encoder.append(sample);
  std::vector<record::RecordedSample> decoded;
  require(record::decode_chunk(encoder.get_bytes(), decoded) && decoded == samples, "samples round-trip");
}
