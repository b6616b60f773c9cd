// Invalid policies, with the location and message of each error.
#include <gtest/gtest.h>

#include <format>
#include <initializer_list>

#include "unit/policy/support.hpp"

namespace memwarden {
namespace {

using namespace std::string_literals;

struct ErrorCase {
  std::string toml;
  std::string_view location, message;
};

// The header, if any, is line 1.
void expect_errors(const std::string& header, std::initializer_list<ErrorCase> cases) {
  for (const auto& [toml, location, message] : cases) {
    const std::string error = get_error(parse_policy(header + toml, "p.toml"));
    EXPECT_TRUE(error.starts_with(std::format("p.toml:{}: ", location)) && error.contains(message) &&
                !error.contains('\n'))
        << toml.substr(0, 80) << "\n actual: " << error << "\n expected: " << location << ": " << message;
  }
}

std::string repeat_text(std::string_view fragment, int count) {
  std::string text;
  for (int index = 0; index < count; ++index) text += fragment;
  return text;
}

// NOLINTBEGIN(modernize-use-designated-initializers): these are tables, with one case to a line.

TEST(PolicyError, SuggestsTheNearestKeyword) {
  expect_errors("[default]\n", {
                                   {"sfot = '1%'", "2:1", R"(unknown key "sfot" in [default]; did you mean "soft"?)"},
                                   {"grace_period = '1s'", "2:1", R"(did you mean "grace"?)"},
                                   {"during-grace = 'allow'", "2:1", R"(did you mean "during_grace"?)"},
                                   {"HARD = '2G'", "2:1", R"(did you mean "hard"?)"},
                                   {"zzz = 1\naaa = 1", "2:1", R"(use "metric", "soft", "grace")"},
                                   {"enforce = 'when_node_short'", "2:11", R"(did you mean "when-node-short"?)"},
                                   {"metric = 'rss'", "2:10", R"("anon", "working-set" or "total")"},
                                   {"[defaults]", "2:2", R"(unknown table "defaults"; did you mean "default"?)"},
                                   {"[[rules]]", "2:3", R"(did you mean "rule"?)"},
                               });
}

TEST(PolicyError, NamesTheTableOfAMisplacedKey) {
  expect_errors("", {
                        {"soft = '110%'", "1:1", "outside any table; it belongs in [default]"},
                        {"sofft = '110%'", "1:1", R"(did you mean "soft"?)"},
                        {"[default]\nhold_by = 'schedd'", "2:1", "it belongs in [htcondor]"},
                        {"[[rule]]\nowner = 'a'", "2:1", "it belongs in a rule's match"},
                        {"[rule]\nname = 'a'", "1:1", "[[rule]], in double brackets"},
                        {"rule = [1]", "1:9", "[[rule]], in double brackets"},
                        {"[[default]]", "1:1", "single brackets"},
                        {"[node]\n[node]", "2:1", "redefine"},
                    });
}

TEST(PolicyError, BadValue) {
  expect_errors("[default]\n", {
                                   {"soft = '4096'", "2:8", "no unit"},
                                   {"soft = 4096", "2:8", "no unit"},
                                   {"grace = 30", "2:9", "no unit"},
                                   {"soft = '1,5GiB'", "2:8", "comma"},
                                   {"soft = 0", "2:8", "a limit of 0"},
                                   {"soft = '0%'", "2:8", "a limit of 0"},
                                   {"hard = '0 GB'", "2:8", "a limit of 0"},
                                   {"soft = 'none'", "2:8", R"(enforce = "never")"},
                                   {"hard = 'unlimited'", "2:8", R"(use "none")"},
                                   {"swap = 'none'", "2:8", "0 for no swap"},
                                   {"soft = '99999999999999999999G'", "2:8", "too large"},
                                   {"soft = 99999999999999999999", "2:28", "not representable"},
                                   {"grace = '-5s'", "2:9", "negative"},
                                   {"warn_signal = 'SIGKILL'", "2:15", "cannot be caught"},
                                   {"enforce = true", "2:11", "wrong type"},
                                   {"metric = 1", "2:10", "not a number"},
                                   {"soft = ['1G']", "2:8", "not a list"},
                                   {"victim = 'pilot'", "2:10", R"(use "job" or "payload")"},
                                   {"guaranteed = 1", "2:14", "expected true or false"},
                               });
}

TEST(PolicyError, BadSetting) {
  expect_errors("", {
                        {"[jobs]\nsource = 'cgroups'", "2:10", "needs a root"},
                        {"[jobs]\nroot = 'jobs'", "2:8", "not an absolute path"},
                        {"[jobs]\nroot = \"/a\\u0000b\"", "2:8", "control character"},
                        {"[node]\nreserve = '100%'", "2:11", "under 100%"},
                        {"[node]\npressure = '0%'", "2:12", "above 0 and up to 100"},
                        {"[node]\npressure = '101%'", "2:12", "above 0 and up to 100"},
                        {"[node]\npressure = 25", "2:12", R"(such as "25%")"},
                        {"[node]\npressure_for = 0", "2:16", "above 0"},
                        {"[record]\npath = '/var/lib/'", "2:8", "is a directory"},
                        {"[record]\nmax_size = '1k'", "2:12", "the minimum is 1 MiB"},
                        {"[record]\npath = '/a'\nmetrics = '/a'", "3:11", "same file"},
                    });
}

TEST(PolicyError, HardBelowSoft) {
  expect_errors("[default]\n",
                {
                    {"soft = '2G'\nhard = '1G'", "3:8", "hard (1 GiB) is below soft (2 GiB)"},
                    {"soft = '150% + 1G'", "2:8", "the inherited hard (150%) is below soft (150% + 1 GiB)"},
                    {"soft = '100% + 2G'\nhard = '100% + 1G'", "3:8", "is below soft (100% + 2 GiB)"},
                    {"soft = '100% + 2G'\nhard = '2G'", "3:8", "is below soft (100% + 2 GiB)"},
                    {"hard = '90%'", "2:8", "below the inherited soft (100%)"},
                    {"soft = '200%'", "2:8", "the inherited hard (150%) is below soft (200%); set hard"},
                    {"hard = '120%'\n[[rule]]\nsoft = '130%'", "4:8", "the inherited hard (120%)"},
                });
}

TEST(PolicyError, BadRule) {
  expect_errors("[[rule]]\n", {
                                  {"match.id = '1'", "1:1", "no name"},
                                  {R"(name = "a\tb")", "2:8", "control character"},
                                  {R"(name = "a\u0085b")", "2:8", "control character"},
                                  {R"(name = "a\u202Eb")", "2:8", "control character"},
                                  {R"(name = "a\u2066b")", "2:8", "control character"},
                                  {R"(match.group = ["cms\u200B"])", "2:16", "invisible character"},
                                  {"name = ''", "2:8", "empty"},
                                  {"name = 'a'", "1:1", "no condition to match"},
                                  {"name = 'a'\nmatch = {}", "3:9", "no condition to match"},
                                  {"match = 'cms*'", "2:9", "expected a table"},
                                  {"match = { onwer = 'a' }", "2:11", R"(did you mean "owner"?)"},
                                  {"match.owner = ['a', ['b']]", "2:21", "not a list"},
                                  {"match.owner = []", "2:15", "an empty list"},
                                  {"match.owner = ['a', 'b@site']", "2:21", "without @domain"},
                                  {"match.id = 12.0", "2:12", "not a number"},
                                  {"match.owner = 'a@site'", "2:15", "without @domain"},
                                  {"match.group = 'cms|atlas'", "2:15", "one glob"},
                                  {"match.universe = 'vanila'", "2:18", R"(did you mean "vanilla"?)"},
                                  {"name='a'\nmatch.id='1'\n[[rule]]\nname='a'\nmatch.id='2'", "5:6", "on line 2"},
                              });
}

TEST(PolicyError, BadComparison) {
  expect_errors("[[rule]]\n[rule.match]\n", {
                                                {"request = '< 4096'", "3:11", "no unit"},
                                                {"request = 4096", "3:11", "no unit"},
                                                {"request = '< 50%'", "3:11", "is a percentage"},
                                                {"request = '2G < 4G'", "3:11", "not a comparison"},
                                                {"request = '> 1G, < 4G'", "3:11", "&& joins two"},
                                                {"cpus = '=> 8'", "3:8", "the operators are"},
                                                {"cpus = '!= 8'", "3:8", "the operators are"},
                                                {"cpus = '> 1 &&'", "3:8", "not a comparison"},
                                                {"cpus = '1-8'", "3:8", "not a non-negative integer"},
                                                {"cpus = 1.5", "3:8", "not a non-negative integer"},
                                                {"cpus = '> 99999999999999999999'", "3:8", "too large"},
                                                {"cpus = [1, 8]", "3:8", "not a list"},
                                                {"gpus = true", "3:8", "not a boolean"},
                                            });
}

TEST(PolicyError, BadAttribute) {
  expect_errors("[[rule]]\n[rule.match.attributes]\n", {
                                                           {"'+VO' = 'a'", "3:1", "not a ClassAd attribute name"},
                                                           {"'a b' = 'a'", "3:1", "not a ClassAd attribute name"},
                                                           {"2a = 'a'", "3:1", "not a ClassAd attribute name"},
                                                           {"True = 'a'", "3:1", "reserved word"},
                                                           {"MY.VO = 'a'", "3:1", "without MY."},
                                                           {"VO = 'a'\nvo = 'b'", "4:1", "duplicate"},
                                                           {"VO = 1.5", "3:6", "not a number"},
                                                           {"VO = []", "3:6", "an empty list"},
                                                           {"VO = '>= 8'", "3:6", "is a comparison"},
                                                           {"VO = '!= cms'", "3:6", "is a comparison"},
                                                           {"VO = 'cms|atlas'", "3:6", "not a glob"},
                                                           {"VO = '\"cms\"'", "3:6", "without their quotes"},
                                                           {"VO = 'cms '", "3:6", "ends with a space"},
                                                       });
}

TEST(PolicyError, BadSyntax) {
  expect_errors("[default]\n", {
                                   {"soft = 110%", "2:8", R"(needs quotes: write "110%")"},
                                   {"grace = 10s # short\r\n", "2:9", R"(needs quotes: write "10s")"},
                                   {"match = { group = cms*, id = '1' }", "2:19", R"(write "cms*")"},
                                   {"match = { cpus = >= 8 }", "2:18", R"(write ">= 8")"},
                                   {"match.owner = ['a', bob]", "2:21", "needs quotes"},
                                   {"soft = 2'\u3001'", "2:9", "expected digit"},
                                   {"soft =\n", "2:7", "expected value"},
                                   {"soft = \"110%\nhard = \"2G\"", "2:8", "closing quote"},
                                   {"soft = 110%\"", "2:12", "opening or closing quote"},
                                   {"soft = “110%”", "2:8", "curly quotes"},
                                   {"soft = \"é110%”", "2:8", "curly quotes"},
                                   {"\u00a0soft = '1G'", "2:1", "no-break space"},
                                   {"[@node]", "2:2", "expected bare key"},
                                   {"[[\n", "2:3", "expected bare key"},
                                   {"soft = \"\"\"\\\né\"\"\"", "2:11", "on one line"},
                                   {"rule = [ # a list\n 1979-05-27T ]", "3:2", "needs quotes"},
                                   {"soft = [1,}]", "2:11", "could not determine value type"},
                                   {"match = { id = }", "2:16", "expected value"},
                                   {"soft: '1G'", "2:5", "expected '='"},
                                   {"soft = '1G'\nsoft = '2G'", "3:8", "redefine"},
                               });
}

TEST(PolicyError, OtherEncodings) {
  expect_errors("", {
                        {"\xff\xfe[\0n\0"s, "1:1", "UTF-16"},
                        {"[\0n\0"s, "1:2", "UTF-16"},
                        {"[node]\n# caf\xe9\n", "2:5", "invalid utf-8"},
                        {"# old Mac\r[node]\r", "1:11", R"(expected '\n' after '\r')"},
                    });
}

TEST(PolicyError, InputExceedsALimit) {
  expect_errors("", {
                        {repeat_text("a.", 200'000) + "a = 1", "1:32", "the limit is 16 parts"},
                        {"[" + repeat_text("'a'.", 200'000) + "a]", "1:65", "the limit is 16 parts"},
                        {"a = '''x''''\n" + repeat_text("a.", 200'000) + "a = 1", "2:32", "the limit is 16 parts"},
                        {"a = " + repeat_text("[", 200'000), "1:21", "depth of 16"},
                        {repeat_text("a={", 200'000), "1:51", "depth of 16"},
                        {repeat_text("#\n", 600'000), "1:1", "the limit is 1 MiB"},
                        {"jobs.root = '" + repeat_text("/a", 600) + "'", "1:13", "the limit is 1024 bytes"},
                    });
}

// NOLINTEND(modernize-use-designated-initializers)

}  // namespace
}  // namespace memwarden
