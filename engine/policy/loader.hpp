// Reads a policy file and its drop-ins.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "policy/parser.hpp"

namespace memwarden {

enum class EmptyFileHandling : std::uint8_t { warn, reject };

// Appends a message to `warnings` for each file that is empty or ignored.
text::ParseResult<ParsedPolicy> load_policy_files(const std::optional<std::filesystem::path>& path,
                                                  EmptyFileHandling empty_file_handling,
                                                  std::vector<std::string>& warnings);

}  // namespace memwarden
