#include "pool/run_conversion.hpp"

#include <algorithm>

#include "pool/hold_reason_parser.hpp"

namespace memwarden::pool {
namespace {

std::optional<ParsedHoldReason> parse_ad_hold_reason(const JobAd& ad) {
  return ad.memory_hold_reason.and_then(parse_hold_reason);
}

// For an ad with no history: the limit that the reason names, and no constraint where it names none.
JobPolicy infer_job_policy(Bytes request, const std::optional<ParsedHoldReason>& reason) {
  JobPolicy job_policy{.request = request, .soft = request, .grace = std::chrono::years{1}, .enforce = Enforce::always};
  if (!reason) return job_policy;
  if (reason->violation.usage.get_cache() > Bytes{}) job_policy.metric = Metric::total;
  job_policy.soft = reason->soft_limit.value_or(request);
  if (reason->violation.cause == ViolationType::grace_expired) job_policy.grace = reason->violation.duration;
  if (reason->violation.cause == ViolationType::hard_limit) job_policy.hard = reason->hard_limit.value_or(request);
  job_policy.soft = std::min(job_policy.soft, job_policy.hard);
  return job_policy;
}

// The history is updated less often than the peak attribute, and may predate the violation.
Peak get_latest_peak(const JobAd& ad, const std::optional<ParsedHoldReason>& reason, Metric metric) {
  Peak peak = ad.history ? ad.history->peak : Peak{};
  const auto is_higher = [&](Bytes size) { return size > peak.usage.get_usage(metric) + 1_MiB; };
  if (reason && is_higher(reason->violation.usage.get_usage(metric))) peak.usage = reason->violation.usage;
  if (ad.peak && is_higher(*ad.peak)) peak.usage.anon += *ad.peak - peak.usage.get_usage(metric);
  return peak;
}

std::optional<ExitCause> get_exit_cause(const JobAd& ad, const record::Run& run) {
  if (ad.is_running()) return std::nullopt;
  if (ad.status == JobStatus::completed) return ExitCause::exited;
  if (run.has_enforced_violation()) return ExitCause::terminated;
  return ad.memory_hold_reason ? ExitCause::oom_killed : ExitCause::exited;
}

void add_events(const JobAd& ad, record::Run& run) {
  if (ad.earlier_memory_hold_reason)
    run.events.push_back({.time = Time{}, .text = "An earlier run was held: " + *ad.earlier_memory_hold_reason});
  const Time end_time = run.progress.last_sample_time;
  if (ad.status == JobStatus::removed) {
    run.events.push_back({.time = end_time, .text = "The job was removed."});
  } else if (ad.status != JobStatus::completed && run.progress.exit_cause == ExitCause::exited) {
    run.events.push_back(
        {.time = end_time, .text = "HTCondor held or requeued the job, for a cause other than memory."});
  }
}

// A bucket's maximums may come from different samples and are rounded up, so their sum is capped at the exact peak.
MemoryUsage get_max_usage(const UsageBucket& bucket, Metric metric, Bytes peak) {
  MemoryUsage usage{.anon = std::min(bucket.max_usage, peak)};
  const Bytes cache_limit = peak - usage.anon;
  const bool counts_active_cache = metric == Metric::working_set || metric == Metric::total;
  usage.active_cache = counts_active_cache ? std::min(bucket.max_active_cache, cache_limit) : bucket.max_active_cache;
  usage.inactive_file =
      (metric == Metric::total ? std::min(bucket.max_cache, cache_limit) : bucket.max_cache) - usage.active_cache;
  return usage;
}

// The request whose soft limit is `peak`, where the soft limit is a share of less than all of the request.
Bytes compute_required_request(const JobPolicy& job_policy, Bytes peak) {
  if (job_policy.soft_is_fixed || job_policy.soft >= job_policy.request || !job_policy.request.is_limited())
    return peak;
  constexpr std::int64_t max_percent = 10'000;
  return peak.scale_percent(
      std::min(job_policy.request.count * 100 / std::max(job_policy.soft, 1_MiB).count, max_percent));
}

}  // namespace

record::Run make_run(const JobAd& ad) {
  const std::optional<ParsedHoldReason> reason = parse_ad_hold_reason(ad);
  record::Run run;
  run.node_name = ad.job.slot.substr(ad.job.slot.rfind('@') + 1);
  run.cluster_label = ad.cluster_label;
  run.is_coarse = true;
  run.status = ad.is_running() ? record::RunStatus::running : record::RunStatus::finished;

  RunDescription& description = run.description;
  description.start.wall = ad.start_time;
  description.job = ad.job;
  description.job_policy = ad.history ? ad.history->job_policy : infer_job_policy(ad.job.request, reason);
  description.is_enforced = ad.history && ad.history->is_enforced;
  run.progress.last_sample_time =
      Time{std::max(ad.duration, ad.history ? ad.history->series.get_duration() : Duration{})};
  run.progress.peak = get_latest_peak(ad, reason, description.job_policy.metric);
  run.progress.stall_time = ad.history ? ad.history->stall_time : Duration{};

  if (ad.history && ad.history->violation) {
    run.violation_record = {.violation = *ad.history->violation,
                            .job_policy = description.job_policy,
                            .is_enforced = description.is_enforced};
  } else if (reason) {
    run.violation_record = {.violation = reason->violation, .job_policy = description.job_policy, .is_enforced = true};
    run.violation_record->violation.time = run.progress.last_sample_time;
  }
  run.progress.exit_cause = get_exit_cause(ad, run);
  add_events(ad, run);
  return run;
}

void add_samples(const JobAd& ad, SeriesDetail detail, record::Run& run) {
  const auto add_sample = [&](Time time, const MemoryUsage& usage) {
    run.samples.push_back({.sample = {.time = time, .usage = usage}});
  };
  const Time end_time = run.progress.last_sample_time;
  if (!ad.history) {
    add_sample(end_time, run.progress.peak.usage);
    return;
  }

  const UsageHistory& series = ad.history->series;
  const Metric metric = run.get_job_policy().metric;
  const Bytes excluded_usage = metric == Metric::anon ? series.get_max_other_usage() : Bytes{};
  const bool has_minimums = detail == SeriesDetail::maximums_and_minimums;
  run.samples.reserve(series.get_bucket_count() * (has_minimums ? 3 : 1) + 1);
  Time interval_start;
  MemoryUsage max_usage;
  for (std::size_t index = 0; index < series.get_bucket_count(); ++index) {
    const UsageBucket bucket = series.get_bucket(index);
    const Time interval_end = std::min(interval_start + series.get_bucket_duration(), Time{series.get_duration()});
    const MemoryUsage min_usage{.anon = std::min(get_excess(bucket.min_usage, excluded_usage), run.get_peak())};
    max_usage = get_max_usage(bucket, metric, run.get_peak());
    if (has_minimums) add_sample(interval_start, min_usage);
    add_sample(interval_end, max_usage);
    if (has_minimums) add_sample(interval_end, min_usage);
    interval_start = interval_end;
  }
  // After the history's last update, only a new peak is known.
  const bool has_later_peak = run.progress.peak.usage != ad.history->peak.usage;
  if (has_later_peak || end_time > interval_start)
    add_sample(end_time, has_later_peak ? run.progress.peak.usage : max_usage);
}

JobObservation make_observation(const JobAd& ad) {
  const record::Run run = make_run(ad);
  const JobPolicy& job_policy = run.get_job_policy();
  JobObservation job{.completion = JobCompletion::incomplete,
                     .request = job_policy.request,
                     .peak = run.get_peak(),
                     .required_request = compute_required_request(job_policy, run.get_peak()),
                     .duration = run.get_duration()};
  if (ad.status == JobStatus::completed) {
    job.completion = JobCompletion::completed;
  } else if (run.progress.exit_cause == ExitCause::oom_killed) {
    // The kernel stopped it at its request, and nothing says how much more it needed.
    job.completion = JobCompletion::stopped_for_memory;
    job.required_request =
        std::max(suggest_request(job_policy, job.peak), job.request.is_limited() ? job.request * 2 : Bytes{});
  } else if (run.violation_record && run.violation_record->is_enforced &&
             run.violation_record->violation.cause != ViolationType::evicted) {
    // The node's suggestion allows for how fast the job was growing.
    job.completion = JobCompletion::stopped_for_memory;
    const Bytes suggested_in_reason = parse_ad_hold_reason(ad).value_or({}).suggested_request.value_or(Bytes{});
    job.required_request =
        std::max({suggest_request(job_policy, job.peak), ad.suggested_request.value_or(Bytes{}), suggested_in_reason});
  }
  return job;
}

}  // namespace memwarden::pool
