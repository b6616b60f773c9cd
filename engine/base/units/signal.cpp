#include <array>
#include <csignal>
#include <cstring>
#include <format>
#include <optional>

#include "base/suggestion.hpp"
#include "base/text.hpp"
#include "memwarden/units.hpp"

namespace memwarden {
namespace {

// Returns nullopt for invalid numbers and for those that glibc reserves.
std::optional<std::string> find_signal_name(int signal) {
  if (const char* name = sigabbrev_np(signal)) return std::format("SIG{}", name);
  if (signal < SIGRTMIN || signal > SIGRTMAX) return std::nullopt;
  return signal == SIGRTMIN ? "SIGRTMIN" : std::format("SIGRTMIN+{}", signal - SIGRTMIN);
}

}  // namespace

text::ParseResult<int> parse_signal(std::string_view text) {
  const std::string word = text::to_lowercase(text::trim(text));
  for (int signal = 1; signal <= SIGRTMAX; ++signal) {
    const auto name = find_signal_name(signal).transform(text::to_lowercase);
    if (!name || (word != *name && "sig" + word != *name && word != std::to_string(signal))) continue;
    if (signal == SIGKILL || signal == SIGSTOP)
      return text::make_error(R"({} cannot be caught, so it cannot be a warning; use a signal such as "SIGUSR1")",
                              format_signal(signal));
    return signal;
  }
  constexpr std::array<std::string_view, 6> common_signals{"SIGUSR1", "SIGUSR2", "SIGTERM",
                                                           "SIGINT",  "SIGHUP",  "SIGXCPU"};
  return text::make_error("{} is not a signal; {}", text::quote_for_error(text),
                          text::format_suggestion(word, common_signals));
}

std::string format_signal(int signal) { return find_signal_name(signal).value_or(std::format("signal {}", signal)); }

}  // namespace memwarden
