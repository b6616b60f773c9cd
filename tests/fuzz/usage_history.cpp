// Any text is refused or decodes to a history that round-trips, can be formatted, and accepts further samples.
#include "memwarden/usage_history.hpp"

#include "fuzz.hpp"

void memwarden::fuzz(const std::string& text) {
  std::optional<DecodedHistory> history = UsageHistory::decode(text);
  if (!history) return;
  const EnforcementState state{
      .violation = history->violation, .peak = history->peak, .stall_time = history->stall_time};
  const auto encode = [&] { return history->series.encode(history->job_policy, state, history->is_enforced, {}); };

  const std::optional<DecodedHistory> copy = UsageHistory::decode(encode());
  require(copy && copy->series == history->series && copy->job_policy == history->job_policy &&
              copy->peak == history->peak && copy->violation == history->violation,
          "a decoded history round-trips");
  if (history->violation)
    require(!format_hold_reason(history->job_policy, *history->violation).empty(), "a violation has a hold reason");

  history->series.add_sample(history->series.get_duration() * 3, {.usage = history->peak.usage});
  require(UsageHistory::restore(encode()) == history->series, "a restored series accepts a sample");
}
