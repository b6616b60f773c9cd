// Lossless delta encoding of a sequence of samples. docs/record.md specifies the layout.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "record/run.hpp"

namespace memwarden::record {

// Larger sizes are clamped to this, so that no sum or percentage of stored sizes can overflow.
inline constexpr Bytes max_stored_size{std::int64_t{1} << 50};

class ChunkEncoder {
 public:
  void append(const RecordedSample& recorded);
  [[nodiscard]] const std::string& get_bytes() const { return bytes_; }

 private:
  JobSample previous_;
  std::string bytes_;
};

// Appends the samples in `chunk` to `samples`. Returns false if `chunk` is corrupt, after appending its valid prefix.
[[nodiscard]] bool decode_chunk(std::string_view chunk, std::vector<RecordedSample>& samples);

}  // namespace memwarden::record
