#include "views/json_text.hpp"

#include <nlohmann/json.hpp>
#include <ranges>

namespace memwarden::views {

std::string format_json(const nlohmann::ordered_json& json) {
  std::string text = json.dump(-1, ' ', true, nlohmann::ordered_json::error_handler_t::replace);
  if (!text.contains('<')) return text;
  return text | std::views::split('<') | std::views::join_with(std::string_view{"\\u003c"}) |
         std::ranges::to<std::string>();
}

}  // namespace memwarden::views
