// Streams the output of a child process.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace memwarden::pool {

// A longer line is passed on truncated, so that memory use is bounded.
inline constexpr std::size_t max_line_length = std::size_t{1} << 20U;

// Runs `arguments` from PATH without a shell, and calls `visit_line` with each line of its stdout, without the newline.
// Throws std::runtime_error, with the command's stderr, if it cannot start or does not exit with status 0.
void read_command_lines(std::vector<std::string> arguments, const std::function<void(std::string_view)>& visit_line);

}  // namespace memwarden::pool
