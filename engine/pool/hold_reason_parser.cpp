#include "pool/hold_reason_parser.hpp"

#include <algorithm>
#include <charconv>

namespace memwarden::pool {
namespace {

// The text after the first `marker`, or nothing.
std::string_view get_text_after(std::string_view text, std::string_view marker) {
  const std::size_t index = text.find(marker);
  return index == std::string_view::npos ? std::string_view{} : text.substr(index + marker.size());
}

std::optional<Bytes> parse_leading_mib(std::string_view text) {
  constexpr std::uint32_t max_mib = 1U << 26U;
  std::uint32_t mib = 0;
  if (std::from_chars(text.begin(), text.end(), mib).ec != std::errc{} || mib > max_mib) return std::nullopt;
  return 1_MiB * mib;
}

// The number that directly precedes the first `label`, as MiB.
std::optional<Bytes> parse_mib_before(std::string_view text, std::string_view label) {
  const std::size_t label_index = text.find(label);
  if (label_index == std::string_view::npos) return std::nullopt;
  text = text.substr(0, label_index);
  return parse_leading_mib(text.substr(text.find_last_not_of("0123456789") + 1));
}

ViolationType parse_cause(std::string_view text) {
  if (text.contains("evicted")) return ViolationType::evicted;
  if (text.contains("thrashing")) return ViolationType::thrashing;
  if (text.contains("short of memory")) return ViolationType::node_short;
  return text.contains("was over") ? ViolationType::grace_expired : ViolationType::hard_limit;
}

// The duration in the last " for 2 min 30 s" of `sentence`, or zero.
Duration parse_violation_duration(std::string_view sentence) {
  constexpr std::string_view marker = " for ";
  const std::size_t index = sentence.rfind(marker);
  if (index == std::string_view::npos) return {};
  sentence.remove_prefix(index + marker.size());
  return parse_duration(sentence.substr(0, sentence.find_first_of(":,"))).value_or(Duration{});
}

Bytes parse_growth_per_minute(std::string_view text) {
  const std::string_view rate = get_text_after(text, "still growing by ");
  return parse_leading_mib(rate).value_or(Bytes{}) * (rate.contains("MiB a second") ? 60 : 1);
}

}  // namespace

std::optional<ParsedHoldReason> parse_hold_reason(std::string_view reason) {
  // The starter and the shadow may add a prefix.
  const std::string_view text = get_text_after(reason, "Used ");
  const std::string_view sentence = text.substr(0, std::min(text.find(" (rule '"), text.find(". ")));
  const std::optional<Bytes> total = parse_mib_before(sentence, " MiB (");
  if (!total || !sentence.contains(" heap")) return std::nullopt;

  const auto parse_part = [&](std::string_view label) { return parse_mib_before(sentence, label).value_or(Bytes{}); };
  MemoryUsage usage{.shmem = parse_part(" shared memory"),
                    .other = parse_part(" other"),
                    .active_cache = parse_part(" file cache"),
                    .swap = parse_part(" in swap")};
  usage.anon = get_excess(*total, usage.get_usage(Metric::total));
  return ParsedHoldReason{.violation = {.cause = parse_cause(sentence),
                                        .usage = usage,
                                        .is_lower_bound = sentence.starts_with("at least"),
                                        .duration = parse_violation_duration(sentence),
                                        .growth_per_minute = parse_growth_per_minute(text)},
                          .soft_limit = parse_mib_before(sentence, " MiB soft limit"),
                          .hard_limit = parse_mib_before(sentence, " MiB hard limit"),
                          .suggested_request = parse_leading_mib(get_text_after(text, "Request at least "))};
}

}  // namespace memwarden::pool
