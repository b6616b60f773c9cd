#include "batch/htcondor/classad.hpp"

#include <nlohmann/json.hpp>

#include "base/file.hpp"
#include "base/text.hpp"

namespace memwarden {

std::optional<std::vector<ClassAd>> parse_json_ads(std::string_view text) {
  // A job's attribute may be any bytes, and one invalid sequence must not hide every slot of the node.
  nlohmann::json json = nlohmann::json::parse(text, nullptr, false);
  if (json.is_discarded()) {
    std::string ascii{text};
    std::ranges::replace_if(ascii, [](unsigned char byte) { return byte >= 0x80; }, '?');
    json = nlohmann::json::parse(ascii, nullptr, false);
  }
  if (!json.is_array()) return std::nullopt;
  std::vector<ClassAd> ads;
  for (const nlohmann::json& object : json) {
    if (!object.is_object()) return std::nullopt;
    ClassAd& ad = ads.emplace_back();
    for (const auto& [name, value] : object.items()) {
      if (value.is_null() || value.is_structured()) continue;
      ad.emplace(text::to_lowercase(name), value.is_string() ? value.get<std::string>() : value.dump());
    }
  }
  return ads;
}

ClassAd parse_ad_file(std::string_view text) {
  ClassAd ad;
  for (const std::string_view line : split(text, "\n")) {
    const std::size_t separator = line.find(" = ");
    if (separator == std::string_view::npos) continue;
    std::string_view value = line.substr(separator + 3);
    if (value.size() >= 2 && value.starts_with('"') && value.ends_with('"')) value = value.substr(1, value.size() - 2);
    if (value != "undefined") ad.emplace(text::to_lowercase(line.substr(0, separator)), value);
  }
  return ad;
}

std::string_view get_attribute(const ClassAd& ad, std::string_view name) {
  const auto found = ad.find(name);
  return found == ad.end() ? std::string_view{} : found->second;
}

// The old and the new syntax read backslashes differently, so none is written: what would need one is replaced.
std::string quote(std::string_view text, char mark) {
  std::string literal{mark};
  for (const char character : text) {
    const bool is_quote = character == '"' || character == mark;
    const bool is_plain = static_cast<unsigned char>(character) >= ' ' && character != '\x7f' && character != '\\';
    const char replacement = is_quote && mark == '"' ? '\'' : '?';
    literal += is_plain && !is_quote ? character : replacement;
  }
  return literal + mark;
}

}  // namespace memwarden
