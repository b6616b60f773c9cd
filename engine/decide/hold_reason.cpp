// The hold reason, and the suggested request.
#include <algorithm>
#include <array>
#include <bit>
#include <format>

#include "memwarden/enforcement.hpp"

namespace memwarden {
namespace {

// A growing job is expected to grow for this much longer, but at most to double.
constexpr std::int64_t growth_horizon_minutes = 10;

std::string format_limit(const JobPolicy& job_policy, Bytes limit, std::string_view kind) {
  const std::string request = std::format("its {} request", format_mib(job_policy.request));
  const std::string swap = job_policy.swap > Bytes{} ? std::format(" and {} of swap", format_mib(job_policy.swap)) : "";
  if (limit == job_policy.request) return request + swap;
  return std::format("the {} {} limit{} for {}", format_mib(limit), kind, swap, request);
}

std::string format_cause(const JobPolicy& job_policy, const Violation& violation) {
  const std::string duration = violation.duration > Duration{} ? " for " + format_duration(violation.duration) : "";
  const std::string request = format_mib(job_policy.request);
  switch (violation.cause) {
    case ViolationType::grace_expired:
      return std::format(" and was over {}{}", format_limit(job_policy, job_policy.soft, "soft"), duration);
    case ViolationType::hard_limit:
      return std::format(", over {}", format_limit(job_policy, job_policy.hard, "hard"));
    case ViolationType::node_short:
      return std::format(" when the node was short of memory, and was the job furthest over its request ({})", request);
    case ViolationType::thrashing:
      return std::format(", over its {} request, and was thrashing{}: stalled on re-reading its own pages", request,
                         duration);
    case ViolationType::evicted:
      return std::format(", within its {} request, and was evicted because the node was short of memory", request);
  }
  std::unreachable();
}

// The node guard and the thrashing test use unreclaimable memory, whichever metric the limits count.
Metric get_violation_metric(const JobPolicy& job_policy, const Violation& violation) {
  const bool is_by_metric =
      violation.cause == ViolationType::grace_expired || violation.cause == ViolationType::hard_limit;
  return is_by_metric ? job_policy.metric : Metric::unreclaimable;
}

// Rounds up a usage just over a limit, so that it is never printed as equal to the limit.
MemoryUsage get_reported_usage(const JobPolicy& job_policy, const Violation& violation) {
  MemoryUsage usage = violation.usage;
  const Bytes exact = usage.get_usage(get_violation_metric(job_policy, violation));
  const auto prints_as_equal = [&](Bytes limit) { return (limit + job_policy.swap).to_mib() == exact.to_mib(); };
  if (std::ranges::any_of(std::array{job_policy.request, job_policy.soft, job_policy.hard}, prints_as_equal)) {
    usage.anon += exact.round_up(1_MiB) - exact;
  }
  return usage;
}

}  // namespace

std::string_view get_name(ViolationType cause) {
  constexpr std::array names{"grace", "hard-limit", "node-short", "thrashing", "evicted"};
  return names.at(std::to_underlying(cause));
}

Bytes suggest_request(Bytes peak) {
  const auto unit = std::bit_floor(static_cast<std::uint64_t>(std::max(peak / 8, 1_MiB).count));
  return std::max(peak.scale_percent(125), 1_MiB).round_up({static_cast<std::int64_t>(unit)});
}

Bytes suggest_request(const JobPolicy& job_policy, Bytes peak) {
  if (job_policy.soft >= job_policy.request || !job_policy.request.is_limited() || job_policy.soft_is_fixed) {
    return suggest_request(peak);
  }
  const double scale =
      static_cast<double>(job_policy.request.count) / static_cast<double>(std::max(job_policy.soft, 1_MiB).count);
  const double scaled =
      std::min(static_cast<double>(peak.count) * scale, static_cast<double>(Bytes::unlimited().count));
  return suggest_request({static_cast<std::int64_t>(scaled)});
}

Bytes suggest_request(const JobPolicy& job_policy, const Violation& violation) {
  const Bytes usage = get_reported_usage(job_policy, violation).get_usage(get_violation_metric(job_policy, violation));
  const Bytes growth = std::min(usage, violation.growth_per_minute) * growth_horizon_minutes;
  return suggest_request(job_policy, usage + std::min(usage, growth));
}

Bytes suggest_request(const JobPolicy& job_policy, const EnforcementState& state) {
  if (state.violation && state.violation->cause != ViolationType::evicted) {
    return suggest_request(job_policy, *state.violation);
  }
  return suggest_request(job_policy, std::max(state.peak.usage.get_usage(job_policy.metric), state.working_set_peak));
}

std::string format_usage_parts(const MemoryUsage& usage, Metric metric) {
  struct Part {
    std::string_view name;
    Bytes size;
    std::int64_t mib = size.count >> 20;
  };
  std::array parts{
      Part{.name = "heap", .size = usage.anon}, Part{.name = "shared memory", .size = usage.shmem},
      Part{.name = "other", .size = metric == Metric::anon ? Bytes{} : usage.other},
      Part{.name = "file cache", .size = get_excess(usage.get_resident_usage(metric), usage.get_unreclaimable())},
      Part{.name = "in swap", .size = usage.swap}};
  // Largest remainder rounding.
  std::int64_t missing_mib = usage.get_usage(metric).to_mib();
  for (const Part& part : parts) missing_mib -= part.mib;
  for (; missing_mib > 0; --missing_mib) {
    ++std::ranges::max_element(parts, {}, [](const Part& part) { return part.size - 1_MiB * part.mib; })->mib;
  }

  std::string text;
  for (const Part& part : parts) {
    if (text.empty() || part.mib > 0) text += std::format("{}{} {}", text.empty() ? "" : ", ", part.mib, part.name);
  }
  if (metric == Metric::total) return text;
  return text + (metric == Metric::working_set ? "; idle cache not counted" : "; cache not counted");
}

std::string format_hold_reason(const JobPolicy& job_policy, const Violation& violation) {
  const Metric metric = get_violation_metric(job_policy, violation);
  const MemoryUsage usage = get_reported_usage(job_policy, violation);
  const std::string rule = job_policy.rule.empty() ? "" : std::format(" (rule '{}')", job_policy.rule);
  // execute-point.conf parses the start of this text.
  std::string reason = std::format("Used {}{} ({}){}{}.", violation.is_lower_bound ? "at least " : "",
                                   format_mib(usage.get_usage(metric)), format_usage_parts(usage, metric),
                                   format_cause(job_policy, violation), rule);
  if (violation.cause == ViolationType::evicted) return reason;
  if (violation.growth_per_minute >= 1_MiB) {
    const bool is_fast = violation.growth_per_minute >= 600_MiB;
    reason += std::format(" It was still growing by {} a {}.",
                          format_mib(violation.growth_per_minute / (is_fast ? 60 : 1)), is_fast ? "second" : "minute");
  }
  const bool is_fixed_limit = (violation.cause == ViolationType::grace_expired && job_policy.soft_is_fixed) ||
                              (violation.cause == ViolationType::hard_limit && job_policy.hard_is_fixed);
  return std::format("{} Request at least {} of memory{}.", reason, format_mib(suggest_request(job_policy, violation)),
                     is_fixed_limit ? ", at a site that allows it: this limit does not rise with the request" : "");
}

}  // namespace memwarden
