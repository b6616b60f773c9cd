#include "pool/pool_explain.hpp"

#include <format>

#include "memwarden/record_views.hpp"
#include "pool/pool_source.hpp"
#include "pool/run_conversion.hpp"
#include "views/formatting.hpp"

namespace memwarden::pool {
namespace {

constexpr std::array job_status_names{"idle",     "running", "removed", "completed", "held", "transferring output",
                                      "suspended"};

// Without a history the policy and the peak's composition are unknown, so only the ad's own values are shown.
std::string format_job_summary(const JobAd& ad) {
  const JobObservation job = make_observation(ad);
  std::string text = std::format("Job {} ({})\n  owner {}, slot {}\n\n", ad.job.short_id, escape_text(ad.job.id),
                                 escape_text(ad.job.owner), escape_text(ad.job.slot));
  const auto add_field = [&](std::string_view label, std::string_view value) {
    text += std::format("{:<10}{}\n", label, value);
  };
  const std::string_view bound = job.completion == JobCompletion::completed ? "" : "at least ";
  add_field("Peak", job.peak > Bytes{} ? std::format("{}{}", bound, format_mib(job.peak)) : "unknown");
  add_field("Request", job.request.is_limited() ? format_mib(job.request) : "none");
  add_field("Status", job_status_names.at(std::to_underlying(ad.status) - 1));
  if (ad.memory_hold_reason) add_field("Reason", escape_text(*ad.memory_hold_reason));
  if (ad.earlier_memory_hold_reason) add_field("Earlier", escape_text(*ad.earlier_memory_hold_reason));
  const Bytes suggested = compute_advice({&job, 1}).request;
  add_field("Advice",
            std::format("Request {}{} (request_memory = {}).", bound, format_mib(suggested), suggested.to_mib()));
  add_field("Note", "There is no chart, because the job's ad has no readable usage history.");
  return text;
}

}  // namespace

void explain_pool_job(const std::string& job_id) {
  const PoolSource source;
  const std::optional<JobAd>& ad = source.find_job_ad(job_id);
  if (!ad || ad->history) {
    explain_job(source, job_id);
    return;
  }
  if (!ad->has_measurements()) {
    throw std::runtime_error{
        std::format("job {} has no measurements: it has not run on a node with memwarden, or its first update has not "
                    "reached the queue",
                    ad->job.short_id)};
  }
  views::write_output(format_job_summary(*ad));
  views::flush_output();
}

void explain_with_pool_fallback(const std::function<std::unique_ptr<views::RunSource>()>& open_record,
                                const std::string& job_id) {
  std::unique_ptr<views::RunSource> record_source;
  std::string record_error;
  try {
    record_source = open_record();
    if (record_source->find_runs(job_id).empty())
      record_error = std::format("no job \"{}\" in {}", escape_text(job_id), record_source->describe_coverage());
  } catch (const std::runtime_error& error) {
    record_error = error.what();
  }
  if (record_error.empty()) {
    explain_job(*record_source, job_id);
    return;
  }
  try {
    explain_pool_job(job_id);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error{std::format("{}\nmemwarden: {}", record_error, error.what())};
  }
}

}  // namespace memwarden::pool
