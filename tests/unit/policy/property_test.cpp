#include <csignal>
#include <format>

#include "unit/policy/support.hpp"
#include "unit/property.hpp"

namespace memwarden {
namespace {

Bytes draw_size() { return draw_one_of({Bytes{1}, 1_KiB, 1_MiB, 1_GiB}) * draw_integer(1, 500'000); }
Percent draw_percent(std::int64_t maximum) {
  return {static_cast<double>(draw_integer(1, maximum)) / draw_one_of({1.0, 3.0, 10.0, 1e9})};
}
Amount draw_amount() {
  return draw_one_of<Amount>(
      {draw_size(), draw_percent(100'000), PercentWithMargin{.percent = draw_percent(1000), .margin = draw_size()}});
}
Duration draw_duration() { return Duration{draw_integer(1, 3000) * draw_one_of({1, 1000, 61'001, 86'400'000})}; }

std::string draw_special_text() {
  std::string text = "x";
  for (auto remaining = draw_integer(0, 8); remaining > 0; --remaining)
    text += draw_one_of({"\"", "\\", "'", "#", "“", "é", "[", ".", "=", "*"});
  return text;
}

Comparison draw_comparison(std::int64_t operand) {
  using enum ComparisonOperator;
  return {.comparison_operator = draw_one_of({less, less_equal, equal, greater_equal, greater}), .operand = operand};
}

Rule draw_rule() {
  Rule rule{
      .metric = draw_one_of({Metric::unreclaimable, Metric::anon, Metric::working_set, Metric::total}),
      .soft = draw_amount(),
      .grace = draw_bool() ? draw_duration() : Duration{},
      .hard = draw_bool() ? draw_amount() : Bytes::unlimited(),
      .swap = draw_bool() ? draw_amount() : Percent{},
      .enforce = draw_one_of({Enforce::always, Enforce::when_node_short, Enforce::never}),
      .during_grace = draw_one_of({DuringGrace::allow, DuringGrace::throttle}),
      .warn_signal = draw_one_of<std::optional<int>>({std::nullopt, SIGUSR1, SIGTERM, SIGRTMAX}),
      .victim = draw_one_of({Victim::job, Victim::payload}),
      .guaranteed = draw_bool(),
  };
  const PercentWithMargin soft = split_amount(rule.soft);
  const PercentWithMargin hard = split_amount(rule.hard);
  if (hard.percent <= soft.percent && hard.margin <= soft.margin) std::swap(rule.soft, rule.hard);
  return rule;
}

Policy draw_policy() {
  Policy policy{
      .defaults = draw_rule(),
      .hold_by = draw_one_of({HoldBy::startd, HoldBy::schedd, HoldBy::starter}),
      .node = {.reserve = draw_one_of<std::optional<Amount>>({std::nullopt, draw_size(), draw_percent(99)}),
               .pressure = draw_percent(100),
               .pressure_for = draw_duration(),
               .last_resort = draw_one_of({LastResort::none, LastResort::evict}),
               .warmup = draw_duration()},
      .record = {.path = "/record/" + draw_special_text(),
                 .retention = draw_duration(),
                 .max_size = 1_MiB + draw_size(),
                 .metrics = draw_bool() ? "/metrics/" + draw_special_text() : ""},
  };
  if (draw_bool())
    policy.jobs = {.source = draw_one_of({Source::htcondor, Source::cgroups}), .root = "/" + draw_special_text()};
  for (auto remaining = draw_integer(0, 4); remaining > 0; --remaining) {
    Rule rule = draw_bool() ? draw_rule() : policy.defaults;
    rule.name = std::format("{}{}", remaining, draw_special_text());
    rule.match.id = {draw_bool() ? draw_special_text() : "*"};
    if (draw_bool()) rule.match.owner = {draw_special_text(), draw_special_text()};
    if (draw_bool()) rule.match.group = {draw_special_text()};
    if (draw_bool()) rule.match.universe = {"v*"};
    if (draw_bool()) rule.match.request = {draw_comparison(draw_size().count), draw_comparison(draw_size().count)};
    if (draw_bool()) rule.match.cpus = {draw_comparison(draw_integer(0, 256))};
    if (draw_bool()) rule.match.gpus = {draw_comparison(draw_integer(0, 8))};
    if (draw_bool())
      rule.match.attributes = {{.name = "Z", .globs = {draw_special_text(), "1"}}, {.name = "a_1", .globs = {""}}};
    policy.rules.push_back(rule);
  }
  return policy;
}

RC_GTEST_PROP(FormatPolicy, ParsesBackToTheSamePolicy, ()) {
  const Policy policy = draw_policy();
  RC_LOG() << format_policy(policy);
  RC_ASSERT(parse_valid_policy(format_policy(policy)) == policy);
}

RC_GTEST_PROP(ResolveJobPolicy, OrdersLimitsAndEnforcesOnlyWithARequest, ()) {
  const JobPolicy job_policy =
      resolve_job_policy(draw_policy(), {.request = draw_bool() ? draw_size() : Bytes::unlimited()});
  RC_ASSERT(job_policy.soft.count <= job_policy.hard.count);
  RC_ASSERT(job_policy.hard.count <= Bytes::unlimited().count);
  RC_ASSERT(job_policy.swap.count >= 0);
  RC_ASSERT(job_policy.request.is_limited() || job_policy.enforce == Enforce::never);
}

RC_GTEST_PROP(EscapeText, IsOneLineThatNeedsNoMoreEscapes, (const std::string& text)) {
  const std::string escaped = escape_text(text);
  RC_ASSERT(!escaped.contains('\n') && !escaped.contains('\x1b'));
  RC_ASSERT(escape_text(escaped) == escaped);
}

}  // namespace
}  // namespace memwarden
