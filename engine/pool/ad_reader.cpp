#include "pool/ad_reader.hpp"

#include <algorithm>
#include <charconv>
#include <format>
#include <iostream>

#include "base/text.hpp"
#include "pool/subprocess_reader.hpp"

namespace memwarden::pool {

// The tools print strings in old ClassAd syntax, whose only escape is \". Since every quote inside a string is escaped,
// a string that contains a newline cannot imitate a row that has strings of its own.
std::optional<std::string> AdValue::parse_string() const {
  if (text_.size() < 2 || !text_.starts_with('"') || !text_.ends_with('"')) return std::nullopt;
  std::string_view remaining = text_.substr(1, text_.size() - 2);
  std::string value;
  for (std::size_t index = remaining.find('"'); index != std::string_view::npos; index = remaining.find('"')) {
    if (index == 0 || remaining[index - 1] != '\\') return std::nullopt;
    value.append(remaining.substr(0, index - 1)).push_back('"');
    remaining.remove_prefix(index + 1);
  }
  value += remaining;
  return value;
}

std::optional<std::int64_t> AdValue::parse_number(std::int64_t maximum) const {
  double number = 0;
  const auto [end, error] = std::from_chars(text_.begin(), text_.end(), number);
  const bool is_in_range = number >= 0 && number <= static_cast<double>(maximum);
  if (error != std::errc{} || end != text_.end() || !is_in_range) return std::nullopt;
  return static_cast<std::int64_t>(number);
}

std::optional<bool> AdValue::parse_bool() const {
  if (text_ != "true" && text_ != "false") return std::nullopt;
  return text_ == "true";
}

std::optional<std::string> AdValue::to_text() const {
  if (text_.empty() || text_ == "undefined" || text_ == "error") return std::nullopt;
  return parse_string().value_or(std::string{text_});
}

void split_ad_row(std::string_view line, std::vector<AdValue>& values) {
  values.clear();
  for (std::size_t index = line.find('\t'); index != std::string_view::npos; index = line.find('\t')) {
    values.emplace_back(line.substr(0, index));
    line.remove_prefix(index + 1);
  }
  values.emplace_back(line);
}

void read_ads(std::vector<std::string> command, std::span<const std::string> attribute_names,
              const std::function<bool(AdRow)>& visit_row) {
  const std::string program = command.front();
  command.emplace_back("-af:tV");
  command.append_range(attribute_names);
  std::vector<AdValue> values;
  std::int64_t invalid_row_count = 0;
  std::string first_invalid_row;
  read_command_lines(std::move(command), [&](std::string_view line) {
    if (line.empty()) return;
    split_ad_row(line, values);
    if (values.size() == attribute_names.size() && line.size() < max_line_length && visit_row(values)) return;
    if (invalid_row_count++ == 0) first_invalid_row = text::quote_for_error(line);
  });
  if (invalid_row_count > 0) {
    std::cerr << std::format("memwarden: warning: skipped malformed lines from {}: {}, the first being {}\n", program,
                             invalid_row_count, first_invalid_row);
  }
}

std::string quote_ad_string(std::string_view text, std::string_view description) {
  const auto is_unsafe = [](unsigned char byte) { return byte == '"' || byte == '\\' || byte < ' '; };
  if (std::ranges::any_of(text, is_unsafe)) {
    throw std::runtime_error{std::format("{} {} must not contain a quote, a backslash or a control character",
                                         description, text::quote_for_error(text))};
  }
  return std::format(R"("{}")", text);
}

}  // namespace memwarden::pool
