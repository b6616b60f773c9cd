// Blocking calls to systemd.
#pragma once

#include <expected>
#include <string>

#include "memwarden/units.hpp"

namespace memwarden {

std::expected<void, std::string> set_unit_memory_max(const std::string& unit, Bytes limit);
// Asks the caller's own service manager to move it into a new scope whose subtree it may manage.
std::expected<void, std::string> start_delegated_scope(const std::string& unit);

}  // namespace memwarden
