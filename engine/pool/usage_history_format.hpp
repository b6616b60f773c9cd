// The value ranges of an encoded usage history. The encoder clamps to them and the decoder refuses anything else, so
// no sum or percentage of decoded values can overflow.
#pragma once

#include <algorithm>

#include "memwarden/units.hpp"

namespace memwarden::history_format {

inline constexpr int page_shift = 12;
inline constexpr Bytes max_size{std::int64_t{1} << 46};         // 64 TiB
inline constexpr Duration max_duration{std::int64_t{1} << 39};  // 17 years
inline constexpr int max_usage_code = 4095;                     // two characters
inline constexpr int max_cache_code = 63;                       // one character
// The smallest shifts at which max_size has a code.
inline constexpr int max_usage_shift = 23;
inline constexpr int max_cache_shift = 29;

constexpr Bytes clamp_size(Bytes size) { return std::clamp(size, Bytes{}, max_size); }
constexpr Duration clamp_duration(Duration duration) { return std::clamp(duration, Duration{}, max_duration); }

}  // namespace memwarden::history_format
