// Kernel files of "key value" lines. Keys are found by exact name, since kernels add and move them.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "memwarden/counters.hpp"

namespace memwarden {

struct KeyBinding {
  KeyBinding(std::string_view key, std::int64_t* destination) : name(key), value(destination) {}

  std::string_view name;
  std::int64_t* value;  // unchanged if the key is absent
};

// A key may end in a colon, as in /proc/meminfo.
void read_keys(std::string_view text, std::initializer_list<KeyBinding> bindings);
std::optional<std::int64_t> read_key(std::string_view text, std::string_view name);

MemoryStat parse_memory_stat(std::string_view text);
// A number of bytes, or "max".
std::optional<Bytes> parse_limit(std::string_view text);
// The share of the last ten seconds in which all of a group's tasks stalled, from a PSI file.
std::optional<double> parse_full_pressure(std::string_view text);

}  // namespace memwarden
