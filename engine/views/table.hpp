// Plain-text tables.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace memwarden::views {

using Table = std::vector<std::vector<std::string>>;

// Pads each column to its widest cell, after two spaces. `alignment` has '<' or '>' for each column.
std::string format_table(const Table& rows, std::string_view alignment);

}  // namespace memwarden::views
