#pragma once

#include <expected>
#include <ostream>
#include <stdexcept>
#include <string>
#include <string_view>

#include "memwarden/policy.hpp"

namespace memwarden {

inline void PrintTo(Bytes size, std::ostream* out) { *out << size.count << " B"; }
inline void PrintTo(const Policy& policy, std::ostream* out) { *out << format_policy(policy); }

// Throws the error, which fails the test and prints the message.
template <typename Value>
Value get_value(const std::expected<Value, std::string>& result) {
  if (!result) throw std::invalid_argument{result.error()};
  return *result;
}

template <typename Value>
std::string get_error(const std::expected<Value, std::string>& result) {
  return result.error_or("no error");
}

inline Policy parse_valid_policy(std::string_view toml) { return get_value(parse_policy(toml, "p.toml")); }

}  // namespace memwarden
