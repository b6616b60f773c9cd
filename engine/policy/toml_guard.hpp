// Bounds the depth of dotted keys, which overflow the stack in toml++ 3.3: a reload parses inside the daemon.
// The same scan reports unmatched quotes, invalid escapes and misplaced non-ASCII characters.
#pragma once

#include "base/text.hpp"
#include "policy/source.hpp"

namespace memwarden {

// The error is a formatted diagnostic.
text::ParseResult<void> check_toml_safety(const SourceFile& file);

}  // namespace memwarden
