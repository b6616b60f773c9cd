// The site's policy, and its resolution to the limits of one job.
#pragma once

#include <cstdint>
#include <expected>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memwarden/units.hpp"

namespace memwarden {

enum class Metric : std::uint8_t { unreclaimable, anon, working_set, total };
enum class Enforce : std::uint8_t { always, when_node_short, never };
enum class DuringGrace : std::uint8_t { allow, throttle };
enum class Source : std::uint8_t { htcondor, cgroups };
enum class HoldBy : std::uint8_t { startd, schedd, starter };
enum class Victim : std::uint8_t { job, payload };
enum class LastResort : std::uint8_t { none, evict };

// The value's keyword in the policy file.
std::string_view get_name(Metric metric);
std::string_view get_name(Enforce enforce);
std::string_view get_name(Victim victim);

// At least one glob must match. An empty list is an absent condition.
using GlobList = std::vector<std::string>;

enum class ComparisonOperator : std::uint8_t { less_equal, greater_equal, equal, less, greater };

struct Comparison {
  ComparisonOperator comparison_operator = ComparisonOperator::equal;
  std::int64_t operand = 0;  // bytes or a count
  friend bool operator==(const Comparison&, const Comparison&) = default;
};

// Every comparison must be true. An empty list is an absent condition.
using ComparisonList = std::vector<Comparison>;

struct AttributeMatch {
  std::string name;  // a ClassAd identifier, as written in the policy
  GlobList globs;
  friend bool operator==(const AttributeMatch&, const AttributeMatch&) = default;
};

// A job matches if it satisfies every condition. `id` is matched against JobIdentity::id and JobIdentity::short_id.
struct Match {
  GlobList owner, group, universe, id;
  ComparisonList request, cpus, gpus;
  std::vector<AttributeMatch> attributes;
  friend bool operator==(const Match&, const Match&) = default;
};

struct Rule {
  std::string name;  // empty for [default]
  Match match;
  Metric metric = Metric::unreclaimable;
  Amount soft = Percent{100};
  Duration grace = std::chrono::minutes{2};
  Amount hard = Percent{150};  // "none" is Bytes::unlimited()
  Amount swap = Percent{0};
  Enforce enforce = Enforce::always;
  DuringGrace during_grace = DuringGrace::allow;
  std::optional<int> warn_signal;
  Victim victim = Victim::job;
  bool guaranteed = false;
  friend bool operator==(const Rule&, const Rule&) = default;
};

struct JobsSettings {
  Source source = Source::htcondor;
  std::filesystem::path root;  // required for cgroups; for htcondor, empty means auto-detection
  friend bool operator==(const JobsSettings&, const JobsSettings&) = default;
};

struct NodeSettings {
  std::optional<Amount> reserve;  // of the node's memory; "auto" is nullopt
  Percent pressure{25};           // the memory stall time that triggers the node guard and counts as thrashing
  Duration pressure_for = std::chrono::seconds{20};  // how long a job may thrash
  LastResort last_resort = LastResort::none;
  Duration warmup = std::chrono::minutes{5};  // how long admission control counts a new job at its request
  friend bool operator==(const NodeSettings&, const NodeSettings&) = default;
};

struct RecordSettings {
  std::filesystem::path path = "/var/lib/memwarden/record.db";
  Duration retention = std::chrono::days{35};
  Bytes max_size = 1_GiB;
  std::filesystem::path metrics = "/var/lib/memwarden/memwarden.prom";  // "none" is empty
  friend bool operator==(const RecordSettings&, const RecordSettings&) = default;
};

struct Policy {
  Rule defaults;
  std::vector<Rule> rules;  // each includes the values inherited from [default]
  JobsSettings jobs;
  HoldBy hold_by = HoldBy::startd;
  NodeSettings node;
  RecordSettings record;
  friend bool operator==(const Policy&, const Policy&) = default;
};

inline constexpr std::string_view default_policy_path = "/etc/memwarden/policy.toml";

// An error is one line: "file:line:column: cause".
std::expected<Policy, std::string> parse_policy(std::string_view text, std::string_view file_name);
// Reads `path`, then policy.d/*.toml in its directory. Without `path`, reads default_policy_path if it exists.
std::expected<Policy, std::string> load_policy(const std::optional<std::filesystem::path>& path);
// Like load_policy, but an empty file or drop-in, which a failed deployment leaves, is an error.
std::expected<Policy, std::string> reload_policy(const std::optional<std::filesystem::path>& path);
// The `check` command. Prints the policy to stdout, and errors and warnings to stderr. Returns the exit status.
int run_check(const std::optional<std::filesystem::path>& path, bool is_quiet, bool is_reload);
// Canonical TOML that parses to the same policy.
std::string format_policy(const Policy& policy);
// 12 hexadecimal digits that depend only on format_policy(policy).
std::string compute_policy_hash(const Policy& policy);
// The job attributes that any rule matches on, as first written. Unique, ignoring case.
std::vector<std::string> get_matched_attribute_names(const Policy& policy);
// Accepts exactly the values of the `hard` key. "none" is Bytes::unlimited().
std::expected<Amount, std::string> parse_limit_amount(std::string_view text);

struct JobIdentity {
  std::string id;        // HTCondor's GlobalJobId, or the cgroup's name
  std::string short_id;  // cluster.proc; empty outside HTCondor
  int run = 0;           // NumShadowStarts
  std::string owner, group, universe, slot;
  Bytes request = Bytes::unlimited();
  std::optional<int> warn_signal;  // +MemwardenWarnSignal
  int cpus = 0, gpus = 0;          // of the slot
  bool wants_guaranteed = false;   // +MemwardenGuaranteed
  // The values of the job attributes that the policy matches on, by lower-case name. Strings have no quotes.
  std::map<std::string, std::string> attributes;
  friend bool operator==(const JobIdentity&, const JobIdentity&) = default;
};

// A rule applied to one job's request.
struct JobPolicy {
  std::string rule;  // empty for [default]
  Metric metric = Metric::unreclaimable;
  Bytes request = Bytes::unlimited();
  Bytes soft = Bytes::unlimited();
  Bytes hard = Bytes::unlimited();  // never below soft
  Bytes swap;
  Duration grace{};
  Enforce enforce = Enforce::never;
  DuringGrace during_grace = DuringGrace::allow;
  std::optional<int> warn_signal;
  Percent pressure;
  Duration pressure_for{};
  bool soft_is_fixed = false;  // a size, independent of the request
  bool hard_is_fixed = false;
  Victim victim = Victim::job;
  bool guaranteed = false;  // must not run on overcommitted memory
  friend bool operator==(const JobPolicy&, const JobPolicy&) = default;
};

// Replaces keys of the matching rule, for one job.
struct PolicyOverride {
  std::optional<Duration> grace;
  std::optional<Amount> soft, hard;
  friend bool operator==(const PolicyOverride&, const PolicyOverride&) = default;
};

// If the job has no request, a soft limit that is a size replaces it; otherwise the job is only observed.
// An overridden hard limit lowers the soft limit if necessary, unless that is overridden too.
JobPolicy resolve_job_policy(const Policy& policy, const JobIdentity& job, const PolicyOverride& policy_override = {});

}  // namespace memwarden
