#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <format>

#include "unit/policy/support.hpp"
#include "unit/policy/temporary_directory.hpp"

namespace memwarden {
namespace {

using namespace std::literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

// As `memwarden check /dev/stdin` or `check <(...)` would read it.
std::expected<Policy, std::string> load_from_pipe(std::string_view content) {
  std::array<int, 2> descriptors{};
  EXPECT_EQ(pipe(descriptors.data()), 0);
  EXPECT_EQ(write(descriptors[1], content.data(), content.size()), std::ssize(content));
  close(descriptors[1]);
  auto policy = load_policy(std::format("/proc/self/fd/{}", descriptors[0]));
  close(descriptors[0]);
  return policy;
}

TEST(Load, ReadsAPipe) { EXPECT_EQ(get_value(load_from_pipe("htcondor.hold_by = 'schedd'")).hold_by, HoldBy::schedd); }

TEST(Load, RejectsAnEmptyPipe) { EXPECT_TRUE(get_error(load_from_pipe("")).ends_with("the pipe is empty")); }

TEST(Load, RejectsAMissingExplicitPath) {
  EXPECT_EQ(get_error(load_policy("/no/such.toml")),
            "/no/such.toml: cannot read the policy: No such file or directory");
}

TEST(Load, RejectsADirectory) { EXPECT_EQ(get_error(load_policy("/")), "/: cannot read the policy: Is a directory"); }

TEST(Load, StopsReadingAnEndlessFile) {
  EXPECT_EQ(get_error(load_policy("/dev/zero")), "/dev/zero:1:1: the file is too large: the limit is 1 MiB");
}

using DropIn = PolicyDirectoryTest;

TEST_F(DropIn, LaterKeysWinAndRulesAreAppendedInNameOrder) {
  write_file("policy.toml", "default = { grace = '1s', soft = '110%' }\nrule = [{ name = 'main', match.cpus = 1 }]");
  write_file("policy.d/9.toml", "default.grace = '9s'\nrule = [{ name = '9', match.cpus = 9 }]");
  write_file("policy.d/10.toml",
             "default.grace = '10s'\nnode.warmup = '1s'\nrule = [{ name = '10', match.cpus = 10 }]");
  EXPECT_EQ(get_value(load_policy(main_path)), parse_valid_policy(R"(
    default = { grace = "9s", soft = "110%" }
    node.warmup = "1s"
    rule = [{ name = "main", match.cpus = 1 }, { name = "10", match.cpus = 10 }, { name = "9", match.cpus = 9 }])"));
}

TEST_F(DropIn, OnlyVisibleTomlFilesAreRead) {
  write_file("policy.toml", "# defaults");
  for (const auto* name :
       {"policy.d/.hidden.toml", "policy.d/a.toml~", "policy.d/a.toml.rpmsave", "policy.d/old/a.toml"})
    write_file(name, "invalid");
  EXPECT_EQ(get_value(reload_policy(main_path)), Policy{});
}

TEST_F(DropIn, ConsistencyIsCheckedAfterMerging) {
  write_file("policy.toml", "default.soft = '200%'\njobs.source = 'cgroups'");
  write_file("policy.d/a.toml", "default.hard = '300%'\njobs.root = '/jobs'");
  EXPECT_EQ(get_value(load_policy(main_path)).defaults.hard, Amount{Percent{300}});
  write_file("policy.d/b.toml", "default.soft = '400%'");
  EXPECT_THAT(get_error(load_policy(main_path)), AllOf(StartsWith(get_path("policy.d/a.toml:1:16: hard (300%)")),
                                                       HasSubstr(get_path("policy.d/b.toml:1"))));
}

TEST_F(DropIn, ErrorNamesItsFile) {
  write_file("policy.toml", "[[rule]]\nname = 'a'\nmatch.cpus = 1");
  for (const auto* content :
       {"\n[nodes]", "\n[node", "\n\u00a0", "[node]\nwarmup = 5", "[[rule]]\nname = 'a'\nmatch.cpus = 2"}) {
    write_file("policy.d/a.toml", content);
    EXPECT_THAT(get_error(load_policy(main_path)), StartsWith(get_path("policy.d/a.toml:2:"))) << content;
  }
  EXPECT_THAT(get_error(load_policy(main_path)), HasSubstr("line 2 of " + main_path.string()));
}

TEST_F(DropIn, DanglingSymlinkIsAnError) {
  write_file("policy.toml", "# defaults");
  std::filesystem::create_symlink("missing", directory / "policy.d");
  EXPECT_THAT(get_error(load_policy(main_path)), StartsWith(get_path("policy.d: cannot read the drop-in directory")));
  std::filesystem::create_directory(directory / "missing");
  std::filesystem::create_symlink("missing", directory / "policy.d/a.toml");
  EXPECT_THAT(get_error(load_policy(main_path)), StartsWith(get_path("policy.d/a.toml: cannot read the policy")));
}

TEST_F(DropIn, SizeLimitAppliesToAllFilesTogether) {
  write_file("policy.toml", std::string(600'000, '#'));
  write_file("policy.d/a.toml", std::string(600'000, '#'));
  EXPECT_EQ(get_error(load_policy(main_path)),
            get_path("policy.d/a.toml:1:1: the policy files together are too large: the limit is 1 MiB"));
}

TEST_F(DropIn, DirectoryOfAnotherUserIsRejectedInAWorldWritableParent) {
  if (geteuid() != 0) GTEST_SKIP() << "chown needs root";
  write_file("policy.toml", "# defaults");
  write_file("policy.d/a.toml", "default.grace = '1s'");
  ASSERT_EQ(chown(get_path("policy.d").c_str(), 12345, 12345), 0);
  EXPECT_EQ(get_value(load_policy(main_path)).defaults.grace, 1s);
  std::filesystem::permissions(directory, std::filesystem::perms::all);
  EXPECT_THAT(get_error(load_policy(main_path)), HasSubstr("another user owns it"));
}

using Reload = PolicyDirectoryTest;

TEST_F(Reload, RejectsAnEmptyFileOrDropIn) {
  for (const std::string name : {"policy.toml", "policy.d/a.toml"}) {
    for (const auto content : {""sv, " \r\n\t"sv, "\0\0\0\n"sv, "\ufeff"sv}) {
      write_file(name, content);
      EXPECT_THAT(get_error(reload_policy(main_path)), StartsWith(get_path(name) + ": the file is empty"));
    }
    write_file(name, "");
    EXPECT_EQ(get_value(load_policy(main_path)), Policy{});
    write_file(name, "# intentionally empty");
    EXPECT_EQ(get_value(reload_policy(main_path)), Policy{});
  }
}

}  // namespace
}  // namespace memwarden
