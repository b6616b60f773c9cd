#include "policy/parser.hpp"

#include <map>
#include <vector>

#include "base/suggestion.hpp"
#include "policy/match_parser.hpp"
#include "policy/schema.hpp"
#include "policy/toml_reader.hpp"

namespace memwarden {
namespace toml_reader {
namespace {

using schema::NameList;
using text::quote_for_error;

const toml::table& get_single_table(const toml::node& node, std::string_view name) {
  if (const auto* table = node.as_table()) return *table;
  throw_error(node, "{0} must be one table, not {1}: write [{0}], in single brackets, on a line of its own", name,
              get_type_name(node));
}

[[noreturn]] void throw_unknown_table(const toml::key& key, const toml::node& value) {
  const bool is_header = value.is_table() || value.is_array_of_tables();
  const std::string name = quote_for_error(key.str());
  if (const auto parent = schema::find_parent_table(key.str()))
    throw_error(key, "{} is {}; it belongs in {}", name, is_header ? "not a top-level table" : "outside any table",
                *parent);
  if (!is_header)
    throw_error(key, "unknown key {} outside any table; begin with a table such as [default], and there, {}", name,
                text::format_suggestion(key.str(), schema::append_names({}, schema::get_rule_keys())));
  throw_error(
      key, "unknown table {}; {}", name,
      text::format_suggestion(key.str(), schema::append_names({"default", "rule"}, schema::get_settings_tables())));
}

// True if `hard` is below `soft` for every request. resolve_job_policy handles limits that cross.
bool is_always_below(const Amount& hard, const Amount& soft) {
  const PercentWithMargin hard_terms = split_amount(hard);
  const PercentWithMargin soft_terms = split_amount(soft);
  return hard_terms != soft_terms && hard_terms.percent <= soft_terms.percent && hard_terms.margin <= soft_terms.margin;
}

class PolicyBuilder {
 public:
  ParsedPolicy build(std::span<const toml::table> documents) && {
    for (const toml::table& document : documents) read_settings(document);
    check_limit_order(policy_.defaults, "default");
    // Last, because a rule inherits the final [default], whichever file sets it.
    for (const toml::table& document : documents)
      if (const toml::node* rules = document.get("rule")) read_rules(*rules);
    check_settings_consistency();
    return {.policy = std::move(policy_), .locations = std::move(locations_)};
  }

 private:
  template <typename Settings>
  void read_value(const toml::node& node, std::string_view table_path, const schema::Key<Settings>& key,
                  Settings& settings) {
    const std::string example = node.is_string() ? "" : key.format(Settings{}).value_or("");
    get_value_or_throw(key.parse(read_scalar(node, key.name, key.type, example), settings), node, key.name);
    locations_[make_key_path(table_path, key.name)] = get_location(node.source());
  }

  // `other_names` are the keys of `table` that the caller reads.
  template <typename Settings>
  void read_keys(const toml::table& table, std::string_view header, std::string_view table_path,
                 schema::KeyList<Settings> keys, Settings& settings, const NameList& other_names = {}) {
    for (const auto& [key, value] : get_entries_in_file_order(table)) {
      if (const auto* schema_key = schema::find_by_name(keys, key->str()))
        read_value(*value, table_path, *schema_key, settings);
      else if (!std::ranges::contains(other_names, key->str()))
        throw_unknown_key(*key, header, schema::append_names(other_names, keys));
    }
  }

  void read_settings(const toml::table& document) {
    for (const auto& [key, value] : get_entries_in_file_order(document)) {
      const std::string_view name = key->str();
      const std::string header = std::format("[{}]", name);
      if (name == "default")
        read_keys(get_single_table(*value, name), header, name, schema::get_rule_keys(), policy_.defaults);
      else if (const auto* table = schema::find_by_name(schema::get_settings_tables(), name))
        read_keys(get_single_table(*value, name), header, name, table->keys, policy_);
      else if (name != "rule")
        throw_unknown_table(*key, *value);
    }
  }

  void read_rules(const toml::node& node) {
    constexpr std::string_view message = "begin each rule with [[rule]], in double brackets";
    if (!node.is_array()) throw_error(node, "{}", message);
    for (const toml::node& element : *node.as_array()) {
      if (!element.is_table()) throw_error(element, "{}", message);
      read_rule(*element.as_table());
    }
  }

  void read_rule(const toml::table& table) {
    const std::string rule_path = make_rule_path(policy_.rules.size());
    Rule rule = policy_.defaults;
    locations_[rule_path] = get_location(table.source());
    read_keys(table, "[[rule]]", rule_path, schema::get_rule_keys(), rule, {"name", "match"});
    check_limit_order(rule, rule_path);

    const toml::node* match = table.get("match");
    if (match != nullptr) rule.match = read_match(*match);

    const toml::node* name = table.get("name");
    if (name == nullptr)
      throw_error(table, R"(this rule has no name; add one for its hold reasons, as in name = "cms")");
    read_value(*name, rule_path, schema::get_rule_name_key(), rule);

    if (rule.match == Match{})
      throw_error(match != nullptr ? *match : table,
                  "rule {} has no condition to match; add one, as in {}, or use [default] for all jobs",
                  quote_for_error(rule.name), match_example);
    if (const auto [first, is_new] = rule_name_locations_.emplace(rule.name, get_location(name->source())); !is_new)
      throw_error(*name, "the rule on line {} of {} is already named {}; names must be unique", first->second.line,
                  first->second.file_name, quote_for_error(rule.name));
    policy_.rules.push_back(std::move(rule));
  }

  [[nodiscard]] const SourceLocation* find_location(std::string_view table_path, std::string_view key_name) const {
    const auto iterator = locations_.find(make_key_path(table_path, key_name));
    return iterator == locations_.end() ? nullptr : &iterator->second;
  }

  [[noreturn]] void throw_key_error(std::string_view table_path, std::string_view key_name,
                                    std::string_view message) const {
    throw PolicyError{format_diagnostic(locations_.at(make_key_path(table_path, key_name)), message)};
  }

  void check_limit_order(const Rule& rule, std::string_view table_path) const {
    if (!is_always_below(rule.hard, rule.soft)) return;
    const std::string soft = format_exact(rule.soft);
    const std::string hard = format_exact(rule.hard);
    if (find_location(table_path, "hard") == nullptr)
      throw_key_error(
          table_path, "soft",
          std::format(R"(the inherited hard ({0}) is below soft ({1}); set hard here too, to {1} or more, or "none")",
                      hard, soft));
    const SourceLocation* soft_location = find_location(table_path, "soft");
    throw_key_error(table_path, "hard",
                    std::format("hard ({}) is below {}; raise hard or lower soft", hard,
                                soft_location != nullptr
                                    ? std::format("soft ({}) from {}", soft, format_file_and_line(*soft_location))
                                    : std::format("the inherited soft ({})", soft)));
  }

  void check_settings_consistency() const {
    if (policy_.jobs.source == Source::cgroups && policy_.jobs.root.empty())
      throw_key_error("jobs", "source", R"(source = "cgroups" needs a root, as in root = "/sys/fs/cgroup/jobs")");
    if (policy_.record.metrics == policy_.record.path)
      throw_key_error("record", find_location("record", "metrics") != nullptr ? "metrics" : "path",
                      "path and metrics are the same file; the metrics would overwrite the record");
  }

  Policy policy_;
  SourceMap locations_;
  std::map<std::string, SourceLocation> rule_name_locations_;
};

}  // namespace
}  // namespace toml_reader

text::ParseResult<ParsedPolicy> parse_policy_files(std::span<const SourceFile> files) {
  try {
    std::vector<toml::table> documents;
    std::size_t total_bytes = 0;
    for (const SourceFile& file : files) {
      total_bytes += file.content.size();
      if (total_bytes > max_policy_bytes)
        return std::unexpected{format_diagnostic(
            {.file_name = file.name},
            std::format("the {} too large: the limit is {} MiB",
                        documents.empty() ? "file is" : "policy files together are", max_policy_bytes >> 20U))};
      documents.push_back(toml_reader::parse_document(file));
    }
    return toml_reader::PolicyBuilder{}.build(documents);
  } catch (const toml_reader::PolicyError& error) {
    return std::unexpected{error.what()};
  }
}

text::ParseResult<Policy> parse_policy(std::string_view text, std::string_view file_name) {
  const SourceFile file{.name = std::string{file_name}, .content = std::string{text}};
  return parse_policy_files({&file, 1}).transform([](ParsedPolicy parsed) { return std::move(parsed.policy); });
}

}  // namespace memwarden
