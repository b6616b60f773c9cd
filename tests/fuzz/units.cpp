// Every parsed unit is in range and round-trips through its formatter. Every error is one printable line.
#include "memwarden/units.hpp"

#include <csignal>

#include "fuzz.hpp"

namespace {

using namespace memwarden;

template <typename Value>
void check_result(const std::expected<Value, std::string>& result, const char* property, auto predicate) {
  require(!result || predicate(*result), property);
  require(result || (!result.error().empty() && escape_text(result.error()) == result.error()), "an error is one line");
}

}  // namespace

void memwarden::fuzz(const std::string& text) {
  check_result(parse_size(text), "a size is an amount under 1 PiB", [&](Bytes bytes) {
    return bytes >= Bytes{} && bytes < 1024_GiB * 1024 && parse_amount(text) == Amount{bytes};
  });
  check_result(parse_amount(text), "an amount resolves in range and round-trips", [](const Amount& amount) {
    const Bytes resolved = resolve_amount(amount, 1000_GiB * 1024);
    return resolved >= Bytes{} && resolved <= Bytes::unlimited() && parse_amount(format_exact(amount)) == amount;
  });
  check_result(parse_duration(text), "a duration round-trips, and so does its rounded form", [](Duration duration) {
    const auto rounded = parse_duration(format_duration(duration));
    return duration >= Duration{} && parse_duration(format_exact(duration)) == duration && rounded &&
           std::chrono::abs(*rounded - duration) <= duration / 20;
  });
  check_result(parse_signal(text), "a signal can be caught and round-trips", [](int signal) {
    return signal != SIGKILL && signal != SIGSTOP && parse_signal(format_signal(signal)) == signal;
  });
}
