// The result of a system call.
#pragma once

#include <expected>
#include <string>
#include <system_error>

namespace memwarden {

template <typename Value>
using Result = std::expected<Value, std::errc>;

// Any other error is transient, and the call must be retried.
constexpr bool is_removed(std::errc error) {
  return error == std::errc::no_such_file_or_directory || error == std::errc::no_such_device;
}

inline std::string format_error(std::errc error) { return std::make_error_code(error).message(); }

}  // namespace memwarden
