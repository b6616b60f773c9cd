#include "pool/job_ad.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "base/text.hpp"

namespace memwarden::pool {
namespace {

using std::chrono::seconds;

constexpr auto job_attribute_names = std::to_array<std::string_view>({"GlobalJobId",
                                                                      "ClusterId",
                                                                      "ProcId",
                                                                      "Owner",
                                                                      "JobStatus",
                                                                      "LastJobStatus",
                                                                      "EnteredCurrentStatus",
                                                                      "NumShadowStarts",
                                                                      "JobUniverse",
                                                                      "WantDocker",
                                                                      "WantContainer",
                                                                      "AccountingGroup",
                                                                      "JobBatchName",
                                                                      "RemoteHost",
                                                                      "LastRemoteHost",
                                                                      "MemoryProvisioned",
                                                                      "RequestMemory",
                                                                      "RequestCpus",
                                                                      "RequestGPUs",
                                                                      "MemwardenGuaranteed",
                                                                      "JobCurrentStartDate",
                                                                      "JobCurrentStartExecutingDate",
                                                                      "LastRemoteWallClockTime",
                                                                      "HoldReasonCode",
                                                                      "HoldReasonSubCode",
                                                                      "HoldReason",
                                                                      "LastHoldReasonCode",
                                                                      "LastHoldReasonSubCode",
                                                                      "LastHoldReason",
                                                                      "ChirpMemwardenPeakMB",
                                                                      "ChirpMemwardenSuggestedMB",
                                                                      "ChirpMemwardenState",
                                                                      "ChirpMemwardenHoldReason",
                                                                      "ChirpMemwardenHistory"});

// Converts an attribute name to its index in a row at compile time.
struct JobColumn {
  consteval JobColumn(const char* name)
      : index(std::ranges::find(job_attribute_names, name) - job_attribute_names.begin()) {
    if (index == job_attribute_names.size()) throw std::logic_error{"the attribute is not in job_attribute_names"};
  }
  std::size_t index;
};

struct JobRow {
  AdRow values;
  const AdValue& operator[](JobColumn column) const { return values[column.index]; }
};

std::optional<Bytes> parse_mib_value(const AdValue& value) {
  constexpr std::int64_t max_mib = std::int64_t{1} << 26;
  return value.parse_number(max_mib).transform([](std::int64_t mib) { return 1_MiB * mib; });
}

int parse_count_value(const AdValue& value) {
  return static_cast<int>(value.parse_number(std::numeric_limits<int>::max()).value_or(0));
}

std::string parse_universe(const JobRow& row) {
  if (row["WantDocker"].parse_bool() == true) return "docker";
  if (row["WantContainer"].parse_bool() == true) return "container";
  switch (parse_count_value(row["JobUniverse"])) {
    case 10:
      return "java";
    case 11:
      return "parallel";
    case 13:
      return "vm";
    default:
      return "vanilla";
  }
}

// AccountingGroup is "group.user", and either part may contain dots.
std::string parse_group(const JobRow& row, const std::string& owner) {
  std::string group = row["AccountingGroup"].parse_string().value_or("");
  group = group.substr(0, group.rfind('@'));
  return group.substr(0, group.ends_with('.' + owner) ? group.size() - owner.size() - 1 : group.rfind('.'));
}

void parse_identity(const JobRow& row, JobIdentity& job) {
  job.run = parse_count_value(row["NumShadowStarts"]);
  job.owner = row["Owner"].parse_string().value_or("");
  job.group = parse_group(row, job.owner);
  job.universe = parse_universe(row);
  job.slot =
      row["RemoteHost"].parse_string().or_else([&] { return row["LastRemoteHost"].parse_string(); }).value_or("");
  const Bytes request =
      parse_mib_value(row["MemoryProvisioned"]).value_or(parse_mib_value(row["RequestMemory"]).value_or(Bytes{}));
  if (request > Bytes{}) job.request = request;
  job.cpus = parse_count_value(row["RequestCpus"]);
  job.gpus = parse_count_value(row["RequestGPUs"]);
  job.wants_guaranteed = row["MemwardenGuaranteed"].parse_bool().value_or(false);
}

// The run is timed from the end of input transfer, as its history is.
void parse_times(const JobRow& row, WallTime now, JobAd& ad) {
  const std::int64_t status_date =
      row["EnteredCurrentStatus"].parse_number().value_or(now.time_since_epoch() / seconds{1});
  const WallTime activation_time{seconds{row["JobCurrentStartDate"].parse_number().value_or(status_date)}};
  const WallTime execution_time{seconds{row["JobCurrentStartExecutingDate"].parse_number().value_or(0)}};
  ad.start_time = std::max(activation_time, execution_time);
  const WallTime end_time =
      ad.is_running() ? now : activation_time + seconds{row["LastRemoteWallClockTime"].parse_number().value_or(0)};
  ad.duration = std::max(end_time - ad.start_time, Duration{});
}

std::optional<std::string> parse_memory_hold(const AdValue& code, const AdValue& subcode, const AdValue& reason) {
  constexpr int startd_hold_code = 21;
  constexpr int schedd_hold_code = 26;
  constexpr int starter_hold_code = 34;
  constexpr int memory_subcode = 102;
  const int hold_code = parse_count_value(code);
  if (hold_code != startd_hold_code && hold_code != schedd_hold_code && hold_code != starter_hold_code)
    return std::nullopt;
  std::string text = reason.parse_string().value_or("");
  // HTCondor 23 gives the starter's memory hold no subcode.
  if (parse_count_value(subcode) == memory_subcode || (hold_code == starter_hold_code && text.contains("memory")))
    return text;
  return std::nullopt;
}

// Releasing or removing a held job renames its Hold* attributes to LastHold*.
void parse_holds(const JobRow& row, JobAd& ad) {
  const bool has_just_left_hold = (ad.status == JobStatus::idle || ad.status == JobStatus::removed) &&
                                  row["LastJobStatus"].parse_number() == std::to_underlying(JobStatus::held);
  (has_just_left_hold ? ad.memory_hold_reason : ad.earlier_memory_hold_reason) =
      parse_memory_hold(row["LastHoldReasonCode"], row["LastHoldReasonSubCode"], row["LastHoldReason"]);
  if (ad.status == JobStatus::held)
    ad.memory_hold_reason = parse_memory_hold(row["HoldReasonCode"], row["HoldReasonSubCode"], row["HoldReason"]);
}

void parse_measurements(const JobRow& row, JobAd& ad) {
  if (const auto text = row["ChirpMemwardenHistory"].parse_string()) ad.history = UsageHistory::decode(*text);
  // After a retry in a larger slot, the attributes describe the earlier run until the first update of the new one.
  if (ad.history && ad.earlier_memory_hold_reason && ad.history->job_policy.request < ad.job.request) {
    ad.history.reset();
    return;
  }
  ad.peak = parse_mib_value(row["ChirpMemwardenPeakMB"]);
  ad.suggested_request = parse_mib_value(row["ChirpMemwardenSuggestedMB"]);
  // Unlike the reason, the state is overwritten by each new run.
  if (!ad.memory_hold_reason && ad.status != JobStatus::completed &&
      row["ChirpMemwardenState"].parse_string() == "ending")
    ad.memory_hold_reason = row["ChirpMemwardenHoldReason"].parse_string();
}

}  // namespace

std::vector<std::string> make_job_projection(std::span<const std::string> matched_attribute_names) {
  std::vector<std::string> names(job_attribute_names.begin(), job_attribute_names.end());
  names.append_range(matched_attribute_names);
  return names;
}

std::optional<JobAd> parse_job_ad(AdRow row, std::span<const std::string> matched_attribute_names, WallTime now) {
  std::optional<JobAd> ad;
  if (row.size() != job_attribute_names.size() + matched_attribute_names.size()) return ad;
  const JobRow job_row{row};
  auto global_id = job_row["GlobalJobId"].parse_string();
  const auto cluster_id = job_row["ClusterId"].parse_number();
  const auto proc_id = job_row["ProcId"].parse_number();
  const auto status = job_row["JobStatus"].parse_number(std::to_underlying(JobStatus::suspended)).value_or(0);
  if (!global_id || !cluster_id || !proc_id || status == 0) return ad;

  ad.emplace();
  ad->job.id = std::move(*global_id);
  ad->job.short_id = std::to_string(*cluster_id) + '.' + std::to_string(*proc_id);
  ad->cluster_label = job_row["JobBatchName"].parse_string().value_or("");
  if (ad->cluster_label.empty()) ad->cluster_label = std::to_string(*cluster_id);
  ad->status = static_cast<JobStatus>(status);
  parse_identity(job_row, ad->job);
  for (std::size_t index = 0; index < matched_attribute_names.size(); ++index) {
    if (auto value = row[job_attribute_names.size() + index].to_text())
      ad->job.attributes.emplace(text::to_lowercase(matched_attribute_names[index]), std::move(*value));
  }
  parse_times(job_row, now, *ad);
  parse_holds(job_row, *ad);
  parse_measurements(job_row, *ad);
  return ad;
}

}  // namespace memwarden::pool
