// Logs one line for each event to stderr. Every line passes through escape_text.
#pragma once

#include <cstdint>
#include <format>
#include <functional>
#include <string_view>
#include <utility>

namespace memwarden::log {

enum class Level : std::uint8_t { info, warning, error };

void write(Level level, std::string_view line);

// While an instance exists, a background thread writes the lines, so that a slow journal cannot block the caller.
class InBackground {
 public:
  InBackground();
  InBackground(const InBackground&) = delete;
  InBackground& operator=(const InBackground&) = delete;
  ~InBackground();
};

// Drops the lines below `level`.
void set_threshold(Level level);
// Sends the lines to `handler` instead of stderr, until it is called with an empty one. Not thread-safe.
void set_handler(std::function<void(std::string_view line)> handler);

template <typename... Args>
void info(std::format_string<Args...> format, Args&&... args) {
  write(Level::info, std::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void warning(std::format_string<Args...> format, Args&&... args) {
  write(Level::warning, std::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void error(std::format_string<Args...> format, Args&&... args) {
  write(Level::error, std::format(format, std::forward<Args>(args)...));
}

}  // namespace memwarden::log
