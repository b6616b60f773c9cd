// JSON serialization of values that contain untrusted text.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace memwarden::views {

// Invalid UTF-8 becomes U+FFFD. The result is ASCII with no '<', so it is also safe inside an HTML script element.
std::string format_json(const nlohmann::ordered_json& json);

}  // namespace memwarden::views
