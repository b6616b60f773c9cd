// The inverse of format_hold_reason. A job that the startd holds usually loses its last attribute updates, so its
// HoldReason is then the only account of the violation.
#pragma once

#include <optional>
#include <string_view>

#include "memwarden/enforcement.hpp"

namespace memwarden::pool {

// Sizes have the text's resolution of 1 MiB.
struct ParsedHoldReason {
  Violation violation;  // without its time
  std::optional<Bytes> soft_limit, hard_limit, suggested_request;
};

// std::nullopt if memwarden did not write `reason`.
std::optional<ParsedHoldReason> parse_hold_reason(std::string_view reason);

}  // namespace memwarden::pool
