// Format version 1 is JSON. An absent key keeps its default, so adding a key needs no new version.
#include "daemon/saved_job.hpp"

#include <nlohmann/json.hpp>

namespace memwarden {
namespace {

using Json = nlohmann::json;

constexpr int format_version = 1;
constexpr int max_nesting_depth = 8;

template <typename Value, typename Plain>
concept Is = std::same_as<std::remove_const_t<Value>, Plain>;

// These keys are the stored format, and must never change.
void visit_keys(Is<Limits> auto& limits, auto&& visit) {
  visit("high", limits.high);
  visit("max", limits.max);
  visit("swap", limits.swap);
  visit("frozen", limits.frozen);
}

void visit_keys(Is<MemoryUsage> auto& usage, auto&& visit) {
  visit("heap", usage.anon);
  visit("shared", usage.shmem);
  visit("other", usage.other);
  visit("warm_cache", usage.active_cache);
  visit("cold_cache", usage.inactive_file);
  visit("swap", usage.swap);
  visit("swap_copies", usage.swap_cached);
}

void visit_keys(Is<Peak> auto& peak, auto&& visit) {
  visit("usage", peak.usage);
  visit("possible", peak.possible);
}

void visit_keys(Is<PeakTrend> auto& trend, auto&& visit) {
  visit("first_sample_time", trend.first_sample_time);
  visit("older_time", trend.older_time);
  visit("newer_time", trend.newer_time);
  visit("older_peak", trend.older_peak);
  visit("newer_peak", trend.newer_peak);
}

void visit_keys(Is<Violation> auto& violation, auto&& visit) {
  visit("cause", violation.cause);
  visit("at", violation.time);
  visit("usage", violation.usage);
  visit("at_least", violation.is_lower_bound);
  visit("lasted", violation.duration);
  visit("growth_per_minute", violation.growth_per_minute);
}

void visit_keys(Is<ThresholdFlags> auto& flags, auto&& visit) {
  visit("over_soft", flags.over_soft);
  visit("over_hard", flags.over_hard);
  visit("thrashing", flags.thrashing);
  visit("failing_to_swap", flags.is_swap_out_pending);
  visit("suspended", flags.is_suspended);
}

void visit_keys(Is<EnforcementState> auto& state, auto&& visit) {
  visit("phase", state.phase);
  visit("deadline", state.deadline);
  visit("verdict", state.violation);
  visit("seen_at", state.last_sample_time);
  visit("usage", state.usage);
  visit("standing", state.flags);
  visit("grace", state.grace);
  visit("thrash", state.thrash);
  visit("failed_to_swap_for", state.swap_out_stall);
  visit("peak", state.peak);
  visit("stall_time", state.stall_time);
  visit("unreclaimable_peak", state.unreclaimable_peak);
  visit("working_set_peak", state.working_set_peak);
  visit("trend", state.trend);
  visit("tripwire", state.memory_high);
  visit("tripwire_needed_at", state.memory_high_needed_time);
  visit("throttled", state.throttled);
  visit("frozen", state.is_frozen);
  visit("peak_rose_at", state.last_peak_time);
  visit("notable_peak", state.last_significant_peak);
  visit("warned_at", state.last_warning_time);
}

void visit_keys(Is<JobIdentity> auto& identity, auto&& visit) {
  visit("id", identity.id);
  visit("short_id", identity.short_id);
  visit("run", identity.run);
  visit("owner", identity.owner);
  visit("group", identity.group);
  visit("universe", identity.universe);
  visit("slot", identity.slot);
  visit("request", identity.request);
  visit("warn_signal", identity.warn_signal);
  visit("cpus", identity.cpus);
  visit("gpus", identity.gpus);
  visit("wants_guaranteed", identity.wants_guaranteed);
  visit("attributes", identity.attributes);
}

void visit_keys(Is<PolicyOverride> auto& policy_override, auto&& visit) {
  visit("grace", policy_override.grace);
  visit("soft", policy_override.soft);
  visit("hard", policy_override.hard);
}

void visit_keys(Is<SourceState> auto& state, auto&& visit) {
  visit("hold_stage", state.hold_stage);
  visit("hold_deadline", state.hold_deadline);
  visit("schedd_hold_armed", state.is_schedd_hold_armed);
  visit("usage_history", state.usage_history);
}

void visit_keys(Is<CounterSnapshot> auto& counters, auto&& visit) {
  visit("usage", counters.usage);
  visit("peak", counters.peak);
  visit("faults", counters.pgfault);
  visit("huge_faults", counters.thp_fault_alloc);
  visit("stolen", counters.pgsteal);
}

void visit_keys(Is<SavedCgroup> auto& cgroup, auto&& visit) {
  visit("path", cgroup.path);
  visit("inode", cgroup.inode);
  visit("role", cgroup.role);
  visit("own", cgroup.original_limits);
  visit("bookmark", cgroup.counters);
}

void visit_keys(Is<SavedJob> auto& job, auto&& visit) {
  visit("run", job.state.run);
  visit("identity", job.state.identity);
  visit("watch", job.state.mode);
  visit("state", job.state.enforcement);
  visit("override", job.state.policy_override);
  visit("overcommitted", job.state.is_overcommitted);
  visit("hold_accepted", job.state.is_hold_accepted);
  visit("source", job.source_state);
  visit("cgroups", job.cgroups);
  visit("oom_kills_before", job.initial_oom_kills);
  visit("systemd_unit", job.is_systemd_unit);
  visit("limits_changed", job.has_changed_limits);
  visit("ceiling", job.fallback_memory_max);
  visit("bridged", job.is_restored);
}

constexpr auto get_last_value(Phase /*type*/) { return Phase::oom_killing; }
constexpr auto get_last_value(ViolationType /*type*/) { return ViolationType::evicted; }
constexpr auto get_last_value(EnforcementMode /*type*/) { return EnforcementMode::identification_timed_out; }
constexpr auto get_last_value(CgroupRole /*type*/) { return CgroupRole::container; }

// JSON is UTF-8 and a cgroup's name is any bytes, so text is stored as if it were Latin-1.
std::string encode_latin1(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) {
    if (byte >= 0x80) text += static_cast<char>(0xC0U | (byte >> 6U));
    text += static_cast<char>(byte >= 0x80 ? byte & 0xBFU : byte);
  }
  return text;
}

std::string decode_latin1(std::string_view text) {
  std::string bytes;
  for (unsigned lead = 0; const unsigned char byte : text) {
    if (byte >= 0xC0) {
      lead = byte;
    } else {
      bytes += static_cast<char>(byte >= 0x80 ? (lead << 6U) | (byte & 0x3FU) : byte);
    }
  }
  return bytes;
}

// Appends to a string, since building a tree for each save was the largest part of the daemon's own CPU time.
class JsonWriter {
 public:
  template <typename Value>
  void write_member(std::string_view key, const Value& value) {
    text_.append("\"").append(key).append("\":");
    write_value(value);
    text_ += ',';
  }

  std::string finish() && {
    close_scope('}');
    return std::move(text_);
  }

 private:
  void close_scope(char bracket) { text_.back() == ',' ? void(text_.back() = bracket) : text_.push_back(bracket); }

  void write_value(bool value) { text_ += value ? "true" : "false"; }
  void write_value(const std::string& value) { text_ += value.empty() ? "\"\"" : Json(encode_latin1(value)).dump(); }
  void write_value(Bytes size) { write_value(size.count); }
  void write_value(Duration duration) { write_value(duration.count()); }
  void write_value(LeakyBucket bucket) { write_value(bucket.get_level()); }
  void write_value(const Amount& amount) { write_value(format_exact(amount)); }
  void write_value(const std::pair<const std::string, std::string>& entry) {
    write_value(std::array{entry.first, entry.second});
  }

  template <typename Value>
  void write_value(const Value& value) {
    if constexpr (std::is_integral_v<Value>) {
      text_ += std::to_string(value);
    } else if constexpr (std::is_enum_v<Value>) {
      write_value(std::to_underlying(value));
    } else if constexpr (requires { value.time_since_epoch(); }) {
      write_value(value.time_since_epoch());
    } else if constexpr (requires { value.has_value(); }) {
      value ? write_value(*value) : void(text_ += "null");
    } else if constexpr (std::ranges::range<Value>) {
      text_ += '[';
      for (const auto& element : value) {
        write_value(element);
        text_ += ',';
      }
      close_scope(']');
    } else {
      text_ += '{';
      visit_keys(value, [this](std::string_view key, const auto& member) { this->write_member(key, member); });
      close_scope('}');
    }
  }

  std::string text_ = "{";
};

struct JsonReader {
  static std::int64_t read_bounded(const Json& json, std::int64_t max_value) {
    const auto number = json.is_number_integer() ? json.get<std::int64_t>() : -1;
    if (number < 0 || number > max_value) throw std::out_of_range{"a number is out of range"};
    return number;
  }

  template <typename Value>
  static void read_member(const Json& object, std::string_view key, Value& value) {
    if (const auto found = object.find(key); found != object.end()) read_value(*found, value);
  }

  static void read_value(const Json& json, std::string& text) { text = decode_latin1(json.get<std::string>()); }
  static void read_value(const Json& json, Bytes& size) {
    size.count = read_bounded(json, (Bytes::unlimited() * 4).count);
  }
  static void read_value(const Json& json, Duration& duration) {
    duration = Duration{read_bounded(json, std::int64_t{1} << 48U)};
  }
  static void read_value(const Json& json, LeakyBucket& bucket) {
    bucket.tenths_of_ms = read_bounded(json, std::int64_t{1} << 48U) * 10;
  }
  static void read_value(const Json& json, Amount& amount) {
    amount = parse_limit_amount(json.get<std::string>()).value();
  }

  static void read_value(const Json& json, std::map<std::string, std::string>& entries) {
    for (const Json& entry : json) read_value(entry.at(1), entries[decode_latin1(entry.at(0).get<std::string>())]);
  }

  static void read_value(const Json& json, std::vector<SavedCgroup>& cgroups) {
    for (const Json& element : json) read_value(element, cgroups.emplace_back());
  }

  template <typename Value>
  static void read_value(const Json& json, Value& value) {
    if constexpr (std::is_integral_v<Value>) {
      json.get_to(value);
    } else if constexpr (std::is_enum_v<Value>) {
      value = static_cast<Value>(read_bounded(json, std::to_underlying(get_last_value(value))));
    } else if constexpr (requires { value.time_since_epoch(); }) {
      Duration since_epoch{};
      read_value(json, since_epoch);
      value = Value{since_epoch};
    } else if constexpr (requires { value.has_value(); }) {
      if (!json.is_null()) read_value(json, value.emplace());
    } else {
      if (!json.is_object()) throw std::invalid_argument{"an object is expected"};
      visit_keys(value, [&](std::string_view key, auto& member) { read_member(json, key, member); });
    }
  }
};

// Derives the keys that release 0.1.0 did not write.
void fill_absent_keys(const Json& json, SavedJob& job) {
  if (json.contains("hold_accepted")) return;
  EnforcementState& state = job.state.enforcement;
  state.is_frozen =
      !job.is_restored && (state.phase == Phase::awaiting_hold || state.throttled || state.flags.over_hard);
  state.unreclaimable_peak = state.peak.usage;
  job.state.is_hold_accepted = state.phase == Phase::vacating || state.phase == Phase::killed;
  for (SavedCgroup& cgroup : std::span{job.cgroups}.subspan(1)) {
    cgroup.role = cgroup.path.ends_with("/sshd.slice") ? CgroupRole::ssh_session : CgroupRole::container;
  }
}

}  // namespace

std::string serialize_saved_job(const SavedJob& job) {
  JsonWriter writer;
  writer.write_member("version", format_version);
  writer.write_member("started", job.state.start.value_or(RunStart{}).wall);
  writer.write_member("started_monotonic", job.state.start.value_or(RunStart{}).monotonic);
  visit_keys(job, [&](std::string_view key, const auto& member) { writer.write_member(key, member); });
  return std::move(writer).finish();
}

std::expected<SavedJob, std::string> parse_saved_job(std::string_view text) try {
  const auto validate = [](int depth, auto /*event*/, const Json& value) {
    // An integer beyond 64 bits is parsed as a float, which the library would convert unchecked.
    if (value.is_number_float()) throw std::out_of_range{"a number is out of range"};
    return depth <= max_nesting_depth ? true : throw std::out_of_range{"it is nested too deeply"};
  };
  const Json json = Json::parse(text, validate);
  if (json.at("version") != format_version)
    return std::unexpected{"it has format version " + json.at("version").dump()};
  SavedJob job;
  JsonReader::read_value(json, job);
  RunStart start;
  JsonReader::read_member(json, "started", start.wall);
  JsonReader::read_member(json, "started_monotonic", start.monotonic);
  if (start.wall != WallTime{}) job.state.start = start;
  if (job.cgroups.empty()) return std::unexpected{"it names no cgroup"};
  if (is_terminating(job.state.enforcement.phase) && !job.state.enforcement.violation) {
    return std::unexpected{"the job is terminating without a violation"};
  }
  fill_absent_keys(json, job);
  return job;
} catch (const std::exception& error) {
  return std::unexpected{error.what()};
}

}  // namespace memwarden
