// A job ad's memory-related attributes, typed. Every one may be absent, of the wrong type, or forged by the job.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "memwarden/usage_history.hpp"
#include "pool/ad_reader.hpp"

namespace memwarden::pool {

// The values of HTCondor's JobStatus.
enum class JobStatus : std::uint8_t { idle = 1, running, removed, completed, held, transferring_output, suspended };

// Describes the job's latest run.
struct JobAd {
  JobIdentity job;  // `request` is the size of that run's slot
  std::string cluster_label;
  JobStatus status = JobStatus::idle;
  WallTime start_time;
  Duration duration{};

  std::optional<DecodedHistory> history;
  std::optional<Bytes> peak, suggested_request;
  // HTCondor's text, if a memory hold ended the latest run. memwarden's own, if it requested a hold that has not come.
  std::optional<std::string> memory_hold_reason;
  // HTCondor's text, if a memory hold ended an earlier run.
  std::optional<std::string> earlier_memory_hold_reason;

  [[nodiscard]] bool is_running() const {
    return status == JobStatus::running || status == JobStatus::transferring_output || status == JobStatus::suspended;
  }
  [[nodiscard]] bool has_measurements() const { return history || peak || memory_hold_reason; }
};

// The attributes that parse_job_ad expects, in order. They end with `matched_attribute_names`.
std::vector<std::string> make_job_projection(std::span<const std::string> matched_attribute_names);

// std::nullopt if the row lacks the job's id or status. `now` is the end of a run that is in progress.
std::optional<JobAd> parse_job_ad(AdRow row, std::span<const std::string> matched_attribute_names, WallTime now);

}  // namespace memwarden::pool
