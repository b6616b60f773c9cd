// The part of the ClassAd language that memwarden reads and writes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace memwarden {

// Values as text: strings without quotes, and expressions as HTCondor prints them. Names are in lower case.
using ClassAd = std::map<std::string, std::string, std::less<>>;

// The output of `condor_status -json`. Empty if it is malformed or truncated.
std::optional<std::vector<ClassAd>> parse_json_ads(std::string_view text);
// The "Name = value" lines of a file that the starter writes.
ClassAd parse_ad_file(std::string_view text);
// Empty if the attribute is absent or undefined.
std::string_view get_attribute(const ClassAd& ad, std::string_view name);

// A string literal on one line, or with `mark` '\'' an attribute name.
std::string quote(std::string_view text, char mark = '"');

}  // namespace memwarden
