#include "pool/job_query.hpp"

#include <algorithm>
#include <format>
#include <sstream>
#include <unordered_set>

#include "base/text.hpp"

namespace memwarden::pool {
namespace {

// The history is ordered by when jobs left the queue, and a spooled job stays there for up to 10 days after it ends.
constexpr std::chrono::days max_history_disorder{10};

std::int64_t to_unix_seconds(WallTime time) {
  return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
}

std::vector<std::string> make_job_command(std::vector<std::string> command, const JobQuery& query) {
  if (!query.job_or_cluster_id.empty()) command.push_back(query.job_or_cluster_id);
  std::vector<std::string> constraints = query.constraints;
  if (query.since)
    constraints.push_back(std::format("JobStatus == 2 || EnteredCurrentStatus >= {}", to_unix_seconds(*query.since)));
  std::string conjunction;
  for (const std::string& constraint : constraints)
    conjunction += std::format("{}({})", conjunction.empty() ? "" : " && ", constraint);
  if (!conjunction.empty()) command.insert(command.end(), {"-constraint", conjunction});
  if (query.stops_at_first_match) command.insert(command.end(), {"-limit", "1"});
  return command;
}

}  // namespace

bool is_job_or_cluster_id(std::string_view text) {
  const auto is_int = [](std::string_view digits) {
    return !digits.empty() && digits.size() <= 9 && digits.find_first_not_of("0123456789") == std::string_view::npos;
  };
  const std::size_t dot_index = text.find('.');
  return is_int(text.substr(0, dot_index)) &&
         (dot_index == std::string_view::npos || is_int(text.substr(dot_index + 1)));
}

WallTime parse_since(const std::string& text, WallTime now) {
  for (const char* date_format : {"%F", "%F %R", "%F %T", "%FT%R", "%FT%T"}) {
    std::istringstream input{text};
    std::chrono::sys_seconds time;
    if (input >> std::chrono::parse(date_format, time) && input.peek() == std::istringstream::traits_type::eof())
      return time;
  }
  if (const auto duration = parse_duration(text)) return now - *duration;
  throw std::runtime_error{std::format(
      R"(--since: {} is neither a duration such as "7 days" nor a UTC date such as 2027-01-05 or 2027-01-05T14:30)",
      text::quote_for_error(text))};
}

WallTime get_current_wall_time() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

void for_each_job_ad(const JobQuery& query, const std::function<void(const JobAd&)>& visit) {
  const std::vector<std::string> projection = make_job_projection(query.matched_attribute_names);
  const WallTime now = get_current_wall_time();
  // A job that leaves the queue between the two commands is in the output of both.
  std::unordered_set<std::string> queued_ids;
  const auto read_job_ads = [&](std::vector<std::string> command, bool is_queue) {
    read_ads(make_job_command(std::move(command), query), projection, [&](AdRow row) {
      const std::optional<JobAd> ad = parse_job_ad(row, query.matched_attribute_names, now);
      if (ad && (is_queue ? queued_ids.insert(ad->job.id).second : !queued_ids.contains(ad->job.id))) visit(*ad);
      return ad.has_value();
    });
  };

  read_job_ads({"condor_q", "-allusers"}, /*is_queue=*/true);
  if (query.stops_at_first_match && !queued_ids.empty()) return;
  std::vector<std::string> history_command{"condor_history"};
  if (query.since) {
    const std::int64_t scan_end = to_unix_seconds(*query.since - max_history_disorder);
    history_command.insert(history_command.end(), {"-since", std::format("EnteredCurrentStatus < {}", scan_end)});
  }
  read_job_ads(std::move(history_command), /*is_queue=*/false);
}

}  // namespace memwarden::pool
