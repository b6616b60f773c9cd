#include "views/table.hpp"

#include <algorithm>
#include <format>

namespace memwarden::views {

std::string format_table(const Table& rows, std::string_view alignment) {
  constexpr std::size_t max_column_width = 40;  // one long cell must not pad every other row
  std::vector<std::size_t> widths(alignment.size());
  for (const auto& row : rows)
    for (std::size_t column = 0; column < row.size(); ++column)
      widths.at(column) = std::max(widths.at(column), std::min(row[column].size(), max_column_width));

  std::string text;
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column)
      text += alignment[column] == '>' ? std::format("  {:>{}}", row[column], widths[column])
                                       : std::format("  {:<{}}", row[column], widths[column]);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace memwarden::views
