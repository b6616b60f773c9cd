#include <gmock/gmock.h>

#include "unit/policy/support.hpp"
#include "unit/policy/temporary_directory.hpp"

namespace memwarden {
namespace {

using testing::ContainsRegex;
using testing::StartsWith;

class CheckCommand : public PolicyDirectoryTest {
 protected:
  int run_and_capture(bool is_quiet = false, bool is_reload = false) {
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    const int status = run_check(main_path, is_quiet, is_reload);
    output = testing::internal::GetCapturedStdout();
    errors = testing::internal::GetCapturedStderr();
    return status;
  }

  std::string output, errors;
};

TEST_F(CheckCommand, PrintsTheLocationOfEachValueAsAComment) {
  write_file("policy.toml", "[default]\nsoft = '110%'\ngrace = '1m'");
  write_file("policy.d/a\nb.toml", "[default]\ngrace = '3m'\n[[rule]]\nname = 'r'\nmatch.cpus = 8\nhard = '2G'");
  ASSERT_EQ(run_and_capture(), 0);
  EXPECT_THAT(output, ContainsRegex("\nsoft = \"110%\" +# [^\n]*/policy.toml:2\n"));
  EXPECT_THAT(output, ContainsRegex("\ngrace = \"3m\" +# [^\n]*/policy.d/a\\\\nb.toml:2\n"));
  EXPECT_THAT(output, ContainsRegex("\nhard = \"150%\" +# built-in\n"));
  EXPECT_THAT(output, ContainsRegex("\nhard = \"2 GiB\" +# [^\n]*b.toml:6\n"));
  EXPECT_EQ(parse_valid_policy(output), get_value(load_policy(main_path)));
  EXPECT_EQ(errors, "");
}

TEST_F(CheckCommand, PrintsAnErrorAndFails) {
  write_file("policy.toml", "[default]\ngarce = '1m'");
  EXPECT_EQ(run_and_capture(), 1);
  EXPECT_EQ(output, "");
  EXPECT_THAT(errors, StartsWith(get_path("policy.toml:2:1: unknown key")));
}

TEST_F(CheckCommand, WarnsOfAnUnreachableRuleEvenWhenQuiet) {
  write_file("policy.toml", "[[rule]]\nname = 'all'\nmatch.group = 'cms*'");
  write_file("policy.d/a.toml", "\n[[rule]]\nname = 'prod'\nmatch.group = 'cms.prod'");
  EXPECT_EQ(run_and_capture(/*is_quiet=*/true), 0);
  EXPECT_EQ(output, "");
  EXPECT_EQ(errors,
            get_path("policy.d/a.toml") +
                ":2:1: warning: rule \"prod\" can never match: the earlier rule \"all\" matches all of its jobs\n");
}

TEST_F(CheckCommand, EmptyFileIsAWarningButFailsAReload) {
  write_file("policy.toml", "");
  EXPECT_EQ(run_and_capture(), 0);
  EXPECT_THAT(errors, StartsWith(get_path("policy.toml: warning: the file is empty")));
  EXPECT_EQ(run_and_capture(/*is_quiet=*/true, /*is_reload=*/true), 1);
  EXPECT_EQ(errors, get_error(reload_policy(main_path)) + '\n');
}

TEST_F(CheckCommand, WarnsOfAnIgnoredDropIn) {
  write_file("policy.toml", "# defaults");
  write_file("policy.d/site.conf", "[default]");
  EXPECT_EQ(run_and_capture(), 0);
  EXPECT_THAT(errors, StartsWith(get_path("policy.d/site.conf: warning: ignored")));
}

}  // namespace
}  // namespace memwarden
