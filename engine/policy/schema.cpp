#include "policy/schema.hpp"

#include <array>
#include <cstddef>

#include "base/suggestion.hpp"
#include "policy/match_schema.hpp"
#include "policy/value_parsers.hpp"

namespace memwarden {
namespace {

using schema::Key;
using schema::ValueType;
using OptionalText = std::optional<std::string>;

// Indexed by the enumerator's value.
template <typename Enum>
constexpr std::array<std::string_view, 0> keywords;
template <>
constexpr auto keywords<Metric> = std::to_array<std::string_view>({"unreclaimable", "anon", "working-set", "total"});
template <>
constexpr auto keywords<Enforce> = std::to_array<std::string_view>({"always", "when-node-short", "never"});
template <>
constexpr auto keywords<DuringGrace> = std::to_array<std::string_view>({"allow", "throttle"});
template <>
constexpr auto keywords<Source> = std::to_array<std::string_view>({"htcondor", "cgroups"});
template <>
constexpr auto keywords<HoldBy> = std::to_array<std::string_view>({"startd", "schedd", "starter"});
template <>
constexpr auto keywords<Victim> = std::to_array<std::string_view>({"job", "payload"});
template <>
constexpr auto keywords<LastResort> = std::to_array<std::string_view>({"none", "evict"});
template <>
constexpr auto keywords<bool> = std::to_array<std::string_view>({"false", "true"});

template <typename Enum>
text::ParseResult<Enum> parse_keyword(std::string_view text) {
  for (std::size_t index = 0; index < keywords<Enum>.size(); ++index)
    if (text::is_keyword(text, keywords<Enum>.at(index))) return static_cast<Enum>(index);
  return text::make_error("unknown value {}; {}", text::quote_for_error(text),
                          text::format_suggestion(text, keywords<Enum>));
}

template <typename Enum>
std::string_view format_keyword(Enum value) {
  return keywords<Enum>.at(static_cast<std::size_t>(value));
}

constexpr auto format_quantity = [](const auto& quantity) { return format_exact(quantity); };
std::string format_rule_name(const std::string& name) { return name; }
std::string format_signal_or_none(std::optional<int> signal) { return signal ? format_signal(*signal) : "none"; }
std::string format_amount_or_auto(const std::optional<Amount>& amount) {
  return amount ? format_exact(*amount) : "auto";
}
std::string format_path_or_none(const std::filesystem::path& path) { return path.empty() ? "none" : path.string(); }
OptionalText format_path_if_set(const std::filesystem::path& path) {
  return path.empty() ? OptionalText{} : path.string();
}

// `members` is the chain of member pointers from Settings to the value.
template <typename Settings, auto parse, auto format, auto... members>
constexpr Key<Settings> make_key(std::string_view name, ValueType type = ValueType::string) {
  return {
      .name = name,
      .type = type,
      .parse =
          [](std::string_view text, Settings& settings) {
            return parse(text).transform([&](const auto& value) { (settings.*....*members) = value; });
          },
      .format = [](const Settings& settings) { return OptionalText{format((settings.*....*members))}; },
  };
}

template <typename Settings, auto parse, auto format, auto... members>
constexpr Key<Settings> make_quantity_key(std::string_view name) {
  return make_key<Settings, parse, format, members...>(name, ValueType::quantity);
}

template <typename Settings, typename Enum, auto... members>
constexpr Key<Settings> make_keyword_key(std::string_view name, ValueType type = ValueType::string) {
  return make_key<Settings, parse_keyword<Enum>, format_keyword<Enum>, members...>(name, type);
}

constexpr std::array rule_keys{
    make_keyword_key<Rule, Metric, &Rule::metric>("metric"),
    make_quantity_key<Rule, parse_soft_limit, format_quantity, &Rule::soft>("soft"),
    make_quantity_key<Rule, parse_duration, format_quantity, &Rule::grace>("grace"),
    make_quantity_key<Rule, parse_limit_amount, format_quantity, &Rule::hard>("hard"),
    make_quantity_key<Rule, parse_swap_allowance, format_quantity, &Rule::swap>("swap"),
    make_keyword_key<Rule, Enforce, &Rule::enforce>("enforce"),
    make_keyword_key<Rule, DuringGrace, &Rule::during_grace>("during_grace"),
    make_quantity_key<Rule, parse_signal_or_none, format_signal_or_none, &Rule::warn_signal>("warn_signal"),
    make_keyword_key<Rule, Victim, &Rule::victim>("victim"),
    make_keyword_key<Rule, bool, &Rule::guaranteed>("guaranteed", ValueType::boolean),
};

constexpr auto rule_name_key = make_key<Rule, parse_rule_name, format_rule_name, &Rule::name>("name");

constexpr std::array jobs_keys{
    make_keyword_key<Policy, Source, &Policy::jobs, &JobsSettings::source>("source"),
    make_key<Policy, parse_directory_path, format_path_if_set, &Policy::jobs, &JobsSettings::root>("root"),
};

constexpr std::array htcondor_keys{make_keyword_key<Policy, HoldBy, &Policy::hold_by>("hold_by")};

template <auto parse, auto format, auto member>
constexpr auto make_node_key = make_quantity_key<Policy, parse, format, &Policy::node, member>;

constexpr std::array node_keys{
    make_node_key<parse_reserve, format_amount_or_auto, &NodeSettings::reserve>("reserve"),
    make_node_key<parse_pressure_threshold, format_quantity, &NodeSettings::pressure>("pressure"),
    make_node_key<parse_positive_duration, format_quantity, &NodeSettings::pressure_for>("pressure_for"),
    make_keyword_key<Policy, LastResort, &Policy::node, &NodeSettings::last_resort>("last_resort"),
    make_node_key<parse_duration, format_quantity, &NodeSettings::warmup>("warmup"),
};

template <auto parse, auto format, auto member>
constexpr auto make_record_key = make_key<Policy, parse, format, &Policy::record, member>;

constexpr std::array record_keys{
    make_record_key<parse_file_path, format_path_if_set, &RecordSettings::path>("path", ValueType::string),
    make_record_key<parse_positive_duration, format_quantity, &RecordSettings::retention>("retention",
                                                                                          ValueType::quantity),
    make_record_key<parse_record_size, format_quantity, &RecordSettings::max_size>("max_size", ValueType::quantity),
    make_record_key<parse_file_path_or_none, format_path_or_none, &RecordSettings::metrics>("metrics",
                                                                                            ValueType::string),
};

constexpr std::array settings_tables{
    schema::Table{.name = "jobs", .keys = jobs_keys},
    schema::Table{.name = "htcondor", .keys = htcondor_keys},
    schema::Table{.name = "node", .keys = node_keys},
    schema::Table{.name = "record", .keys = record_keys},
};

}  // namespace

std::string_view get_name(Metric metric) { return format_keyword(metric); }
std::string_view get_name(Enforce enforce) { return format_keyword(enforce); }
std::string_view get_name(Victim victim) { return format_keyword(victim); }

schema::KeyList<Rule> schema::get_rule_keys() { return rule_keys; }
const Key<Rule>& schema::get_rule_name_key() { return rule_name_key; }
std::span<const schema::Table> schema::get_settings_tables() { return settings_tables; }

OptionalText schema::find_parent_table(std::string_view key_name) {
  if (find_by_name(get_rule_keys(), key_name) != nullptr) return "[default] or a [[rule]]";
  if (key_name == "name" || key_name == "match") return "a [[rule]]";
  if (std::ranges::contains(get_match_key_names(), key_name)) return "a rule's match = { ... }";
  for (const auto& table : settings_tables)
    if (find_by_name(table.keys, key_name) != nullptr) return std::format("[{}]", table.name);
  return std::nullopt;
}

}  // namespace memwarden
