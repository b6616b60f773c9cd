#include <gtest/gtest.h>

#include <csignal>
#include <initializer_list>
#include <utility>

#include "unit/policy/support.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;
template <typename Left, typename Right>
using Pairs = std::initializer_list<std::pair<Left, Right>>;

void expect_parse_errors(auto parse, Pairs<std::string, std::string_view> cases) {
  for (const auto& [text, message] : cases) {
    const std::string error = get_error(parse(text));
    EXPECT_TRUE(error.contains(message)) << text << ": " << error;
  }
}

TEST(Size, IsBinaryInEverySpelling) {
  for (const auto* text : {"4 GB", "4g", "4GiB", "4Gi", " 4 gib ", "4096M", "4.0 G", "4\u00a0GB", "4294967296 bytes"})
    EXPECT_EQ(get_value(parse_size(text)), 4_GiB) << text;
  EXPECT_EQ(get_value(parse_size("1.5GiB")), 1536_MiB);
  EXPECT_EQ(get_value(parse_size("1.125 GiB")), 1152_MiB);
  EXPECT_EQ(get_value(parse_size(".5k")), Bytes{512});
  EXPECT_EQ(get_value(parse_size("1023 TiB")), 1024_GiB * 1023);
  EXPECT_EQ(get_value(parse_size("0")), Bytes{});
}

TEST(Size, ErrorNamesTheCause) {
  expect_parse_errors(parse_size, {{"4096", "no unit"},
                                   {"1,5GiB", "comma"},
                                   {"1.500 MB", "may mean 1.5 or 1500"},
                                   {"-1G", "negative"},
                                   {"", "not a number"},
                                   {"GiB", "not a number"},
                                   {"1.2.3G", "not a number"},
                                   {"inf G", "not a number"},
                                   {"4 Gigs", "unknown unit \"gigs\""},
                                   {"1G 512M", "one number and one unit"},
                                   {"1e3 MB", "one number and one unit"},
                                   {"50%", "is a percentage"},
                                   {"1 PiB", "under 1 PiB"},
                                   {"1024 TiB", "under 1 PiB"},
                                   {"99999999999999999999999 GiB", "too large"},
                                   {std::string(400, '9') + "G", "too many digits"}});
}

TEST(Amount, IsASizeOrAPercentage) {
  EXPECT_EQ(get_value(parse_amount("110 %")), Amount{Percent{110}});
  EXPECT_EQ(get_value(parse_amount("12.5%")), Amount{Percent{12.5}});
  EXPECT_EQ(get_value(parse_amount("8g")), Amount{8_GiB});
  expect_parse_errors(parse_amount, {{"110", "no unit"}, {"100001%", "too large"}, {"110%%", "unknown unit"}});
}

TEST(Amount, IsAPercentageWithAMargin) {
  const Amount expected = PercentWithMargin{.percent = {100}, .margin = 512_MiB};
  for (const auto* text : {"100% + 512 MiB", "100%+512m", " 0.5G + 100 % "})
    EXPECT_EQ(get_value(parse_amount(text)), expected) << text;
  EXPECT_EQ(format_exact(expected), "100% + 512 MiB");
  EXPECT_EQ(get_value(parse_amount("100% + 0")), Amount{Percent{100}});
  expect_parse_errors(parse_amount, {{"100% + 512", "no unit"},
                                     {"100% - 1G", "negative margin"},
                                     {"100% + -1G", "negative"},
                                     {"100% + 1.500 MB", "may mean"},
                                     {"100% 512M", "one number and one unit"},
                                     {"100 + 1G", "one percentage plus one size"},
                                     {"1G + 1G", "one percentage plus one size"},
                                     {"100% + 10%", "one percentage plus one size"},
                                     {"100% + 1G + 1G", "one percentage plus one size"},
                                     {"100% +", "one percentage plus one size"},
                                     {"+512M", "one percentage plus one size"}});
}

TEST(LimitAmount, RoundTripsNoneAndRejectsZero) {
  EXPECT_EQ(get_value(parse_limit_amount(format_exact(Bytes::unlimited()))), Amount{Bytes::unlimited()});
  expect_parse_errors(parse_limit_amount, {{"0", "a limit of 0"}, {"0% + 0", "a limit of 0"}, {"max", "not a limit"}});
}

TEST(Amount, ResolvesAgainstABaseSize) {
  EXPECT_EQ(resolve_amount(Percent{110}, 200_MiB), 220_MiB);
  EXPECT_EQ(resolve_amount(1_GiB, 200_MiB), 1_GiB);
  EXPECT_EQ(resolve_amount(Percent{1}, Bytes::unlimited()), Bytes::unlimited());
  EXPECT_EQ(resolve_amount(Percent{0}, Bytes::unlimited()), Bytes{});
  EXPECT_EQ(resolve_amount(Percent{100'000}, 1024_GiB * 1023), Bytes::unlimited());
}

TEST(Duration, AddsItsParts) {
  for (const auto* text : {"90s", "1m30s", "1 min 30 s", "1.5 minutes", "90 SEC", "90000ms"})
    EXPECT_EQ(get_value(parse_duration(text)), 90s) << text;
  EXPECT_EQ(get_value(parse_duration("2w 1d 2h")), days{15} + 2h);
  EXPECT_EQ(get_value(parse_duration("0")), 0s);
}

TEST(Duration, ErrorNamesTheCause) {
  expect_parse_errors(parse_duration, {{"90", "no unit"},
                                       {"1m30", "no unit"},
                                       {"-5s", "negative"},
                                       {"1,5m", "comma"},
                                       {"", "not a number"},
                                       {"3 months", "unknown unit \"months\""},
                                       {"30s1m", "largest first"},
                                       {"3651d", "too long"},
                                       {"99999999999999999999999s", "too long"}});
}

TEST(Duration, IsFormattedInAtMostTwoUnits) {
  for (const auto& [duration, expected] : Pairs<Duration, std::string_view>{{0s, "0 s"},
                                                                            {250ms, "250 ms"},
                                                                            {1500ms, "1.5 s"},
                                                                            {3012ms, "3 s"},
                                                                            {10400ms, "10 s"},
                                                                            {59900ms, "1 min"},
                                                                            {150s, "2 min 30 s"},
                                                                            {3h + 5min + 10s, "3 h 5 min"},
                                                                            {25h, "1 day 1 h"},
                                                                            {days{30}, "30 days"}})
    EXPECT_EQ(format_duration(duration), expected);
}

TEST(Signal, IsANameOrANumber) {
  for (const auto* text : {"SIGUSR1", "usr1", "sigusr1", "10"}) EXPECT_EQ(get_value(parse_signal(text)), SIGUSR1);
  EXPECT_EQ(get_value(parse_signal("SIGRTMIN+2")), SIGRTMIN + 2);
  EXPECT_EQ(format_signal(SIGTERM), "SIGTERM");
  expect_parse_errors(parse_signal, {{"KILL", "cannot be caught"},
                                     {"19", "SIGSTOP cannot be caught"},
                                     {"0", "not a signal"},
                                     {"32", "not a signal"},
                                     {"65", "not a signal"},
                                     {"SIGUSER2", "did you mean \"SIGUSR2\""}});
}

TEST(FormatMib, IsWholeOrUnlimited) {
  EXPECT_EQ(format_mib(304_MiB + 100_KiB), "304 MiB");
  EXPECT_EQ(format_mib(8_GiB), "8192 MiB");
  EXPECT_EQ(format_mib(Bytes::unlimited()), "unlimited");
}

TEST(EscapeText, EscapesOnlyUnprintableCharacters) {
  EXPECT_EQ(escape_text("zoë 中 😀 \"a\""), "zoë 中 😀 \"a\"");
  EXPECT_EQ(escape_text("a\nb\x1b[2J\x7f"), R"(a\nb\u{1b}[2J\u{7f})");
  EXPECT_EQ(escape_text("\u009b\u2028"), R"(\u{9b}\u{2028})");
  // NOLINTNEXTLINE(misc-misleading-bidirectional): the input under test
  EXPECT_EQ(escape_text("\u202e"), R"(\u{202e})");
  EXPECT_EQ(escape_text(R"(C:\new \" it's \)"), R"(C:\new \" it's \)");
  EXPECT_EQ(escape_text("\xff\xc0\xaf\xed\xa0\x80\xe4\xb8"), R"(\x{ff}\x{c0}\x{af}\x{ed}\x{a0}\x{80}\x{e4}\x{b8})");
}

}  // namespace
}  // namespace memwarden
