// JSON output of the pool commands.
#pragma once

#include <nlohmann/json.hpp>

namespace memwarden::pool {

using Json = nlohmann::ordered_json;

// ASCII only. Invalid UTF-8 from an ad becomes U+FFFD.
inline std::string format_json(const Json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

}  // namespace memwarden::pool
