// `memwarden status`: the daemon formats the JSON, and the client formats the table from that.
#include <algorithm>
#include <format>
#include <nlohmann/json.hpp>

#include "memwarden/snapshot.hpp"
#include "views/table.hpp"

namespace memwarden {
namespace {

using Json = nlohmann::ordered_json;

std::string dump_json(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json convert_limit(Bytes size) { return size.is_limited() ? Json(size.count) : Json(); }
Json convert_optional_text(std::string_view text) { return text.empty() ? Json() : Json(text); }
double convert_to_seconds(Duration duration) { return std::chrono::duration<double>{duration}.count(); }

// Assigns to the members of `json`, so that one object serves every job without new allocations.
void fill_job_json(Json& json, const Snapshot::Job& job) {
  const JobState& state = *job.state;
  const JobPolicy& job_policy = state.job_policy;
  const EnforcementState& enforcement = state.enforcement;
  json["id"] = state.identity.id;
  json["short_id"] = state.identity.short_id;
  json["owner"] = state.identity.owner;
  json["slot"] = state.identity.slot;
  json["rule"] = job_policy.rule;
  json["metric"] = get_name(job_policy.metric);
  json["enforce"] = get_name(job_policy.enforce);
  json["not_enforced"] = convert_optional_text(get_unenforced_reason(state));
  json["state"] = get_name(enforcement.phase);
  json["throttled"] = enforcement.throttled;
  json["suspended"] = state.is_suspended;
  json["overcommitted"] = state.is_overcommitted;
  json["overridden"] = state.policy_override != PolicyOverride{};
  json["killed_payload"] = convert_optional_text(job.last_payload_kill);
  json["need_bytes"] = enforcement.usage.get_usage(job_policy.metric).count;
  json["swap_bytes"] = enforcement.usage.swap.count;
  json["cache_bytes"] = enforcement.usage.get_cache().count;
  json["peak_bytes"] = get_peak(state).count;
  json["peak_at_least"] = is_peak_uncertain(enforcement.peak, job_policy.metric);
  json["stall_seconds"] = convert_to_seconds(enforcement.stall_time);
  json["grace_left_seconds"] =
      convert_to_seconds(std::max(job_policy.grace - enforcement.grace.get_level(), Duration{}));
  Json& limits = json["limits"];
  limits["request_bytes"] = convert_limit(job_policy.request);
  limits["soft_bytes"] = convert_limit(job_policy.soft);
  limits["hard_bytes"] = convert_limit(job_policy.hard);
  limits["swap_bytes"] = convert_limit(job_policy.swap);
}

std::string format_mib_cell(const Json& size) {
  return size.is_null() ? "-" : std::to_string(Bytes{size.get<std::int64_t>()}.to_mib());
}

std::string format_seconds(const Json& seconds) {
  return format_duration(
      std::chrono::round<std::chrono::seconds>(std::chrono::duration<double>{seconds.get<double>()}));
}

std::vector<std::string> format_job_row(const Json& job) {
  const auto get_text = [&](const char* key) {
    return job.value(key, Json()).is_string() ? escape_text(job.at(key).get<std::string>()) : "";
  };
  const Json& limits = job.at("limits");
  const bool is_observed = job.at("enforce") == "never";
  std::string state = get_text("state");
  if (is_observed) state = state == "grace" ? "over, observed" : "observed";
  for (const char* flag : {"throttled", "suspended", "overcommitted", "overridden"}) {
    if (job.value(flag, false)) state += std::format(", {}", flag);
  }
  std::string note = get_text("not_enforced");
  const auto add_note = [&](const std::string& text) { note += (note.empty() ? "" : "; ") + text; };
  if (job.value("stall_seconds", 0.0) >= 1) add_note("stalled for " + format_seconds(job.at("stall_seconds")));
  if (!get_text("killed_payload").empty()) add_note("killed the payload " + get_text("killed_payload"));
  return {get_text("short_id").empty() ? get_text("id") : get_text("short_id"),
          get_text("owner"),
          format_mib_cell(limits.at("request_bytes")),
          format_mib_cell(job.at("need_bytes")),
          (job.at("peak_at_least").get<bool>() ? ">=" : "") + format_mib_cell(job.at("peak_bytes")),
          format_mib_cell(limits.at("soft_bytes")),
          format_mib_cell(limits.at("hard_bytes")),
          state,
          is_observed ? "-" : format_seconds(job.at("grace_left_seconds")),
          get_text("rule"),
          note};
}

std::string format_node_summary(const Json& status) {
  const Json& node = status.at("node");
  const Json& pressure = node.at("pressure");
  std::string mode = status.at("enforcing").get<bool>() ? "Enforcing" : "Only observing (see `memwarden doctor`)";
  if (status.at("dry_run").get<bool>()) mode = "Dry run";
  std::string summary =
      std::format("{}. The node {}: {} of {} MiB available, {} in reserve, {} unaccounted; pressure {}.\n", mode,
                  node.at("short").get<bool>() ? "is SHORT" : "has room", format_mib_cell(node.at("available_bytes")),
                  format_mib_cell(node.at("total_bytes")), format_mib_cell(node.at("reserve_bytes")),
                  format_mib_cell(node.at("unaccounted_bytes")),
                  pressure.is_null() ? "unknown (no PSI)" : std::format("{:.1f}%", pressure.get<double>()));
  if (const Json overcommit = status.value("overcommit", Json()); !overcommit.is_null()) {
    summary +=
        std::format("Overcommit: {} MiB lent to {} jobs, and room for {} more. Evictions have lost {} of run time.\n",
                    format_mib_cell(overcommit.at("lent_bytes")), overcommit.at("jobs").dump(),
                    format_mib_cell(overcommit.at("room_bytes")), format_seconds(overcommit.at("lost_seconds")));
  }
  for (const Json& slot : status.value("unmonitored_slots", Json::array())) {
    summary += std::format("{} is running a job that has no matching cgroup (see `memwarden doctor`).\n",
                           escape_text(slot.get<std::string>()));
  }
  return summary;
}

}  // namespace

std::string format_status_json(const Snapshot& snapshot) {
  const NodeSample& node = snapshot.node;
  Json overcommit;
  if (snapshot.admission) {
    overcommit = {{"lent_bytes", snapshot.admission->lent.count},
                  {"room_bytes", snapshot.admission->room.count},
                  {"jobs", std::ranges::count_if(snapshot.jobs,
                                                 [](const Snapshot::Job& job) { return job.state->is_overcommitted; })},
                  {"lost_seconds", convert_to_seconds(snapshot.counters.evicted_run_time)}};
  }
  std::string text = dump_json({{"dry_run", snapshot.is_dry_run},
                                {"enforcing", snapshot.is_enforcing},
                                {"node",
                                 {{"total_bytes", node.total.count},
                                  {"available_bytes", node.available.count},
                                  {"reserve_bytes", snapshot.reserve.count},
                                  {"short", snapshot.level >= NodeMemoryLevel::below_reserve},
                                  {"pressure", snapshot.pressure ? Json(*snapshot.pressure) : Json()},
                                  {"unaccounted_bytes", node.unaccounted.count},
                                  {"swap_total_bytes", node.swap_total.count},
                                  {"swap_free_bytes", node.swap_free.count}}},
                                {"overcommit", overcommit},
                                {"unmonitored_slots", snapshot.unmonitored_slots}});
  // One job at a time, since a tree of them all would be the daemon's largest allocation.
  text.replace(text.size() - 1, 1, ",\"jobs\":[");
  Json job_json;
  for (const Snapshot::Job& job : snapshot.jobs) {
    fill_job_json(job_json, job);
    text += (&job == snapshot.jobs.data() ? "\n" : ",\n") + dump_json(job_json);
  }
  return text + "]}\n";
}

std::string format_status_table(std::string_view json) {
  const Json status = Json::parse(json);
  if (status.at("jobs").empty()) return format_node_summary(status) + "No jobs.\n";
  views::Table rows{{"JOB", "OWNER", "REQUEST", "NEED", "PEAK", "SOFT", "HARD", "STATE", "GRACE LEFT", "RULE", "NOTE"}};
  for (const Json& job : status.at("jobs")) rows.push_back(format_job_row(job));
  return format_node_summary(status) + "Sizes are MiB.\n\n" + views::format_table(rows, "<<>>>>><<<<");
}

}  // namespace memwarden
