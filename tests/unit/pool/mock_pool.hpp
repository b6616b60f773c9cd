// Puts mock condor_q, condor_history and condor_status commands in PATH.
#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "unit/pool/job_ad_builder.hpp"

namespace memwarden::pool {

// NOLINTBEGIN(concurrency-mt-unsafe): the tests have one thread
class MockPool : public testing::Test {
 protected:
  void SetUp() override {
    std::string path_template = testing::TempDir() + "memwarden-pool-XXXXXX";
    directory_ = mkdtemp(path_template.data());
    original_path_ = std::getenv("PATH");
    setenv("PATH", directory_.c_str(), 1);
    for (const char* program : {"condor_q", "condor_history", "condor_status"}) set_ads(program, {});
  }
  void TearDown() override {
    setenv("PATH", original_path_.c_str(), 1);
    std::filesystem::remove_all(directory_);
  }

  void set_script(const std::string& program, const std::string& body) const {
    std::ofstream{directory_ / program} << "#!/bin/sh\nPATH=/usr/bin:/bin\nprintf '%s\\n' \"$@\" >\"$0.arguments\"\n"
                                        << body << '\n';
    permissions(directory_ / program, std::filesystem::perms::owner_all);
  }

  // The mock prints the attributes named after -af:tV, as the real tool does. It ignores constraints.
  void set_ads(const std::string& program, const std::vector<AdText>& ads) const {
    std::ofstream file{directory_ / (program + ".ads")};
    for (const AdText& ad : ads) file << format_long_ad(ad) << "***\n";
    set_script(program, R"sh(while [ "$1" != -af:tV ]; do shift; done; shift
exec awk -v projection="$*" '
  $0 != "***" { ad[tolower($1)] = substr($0, length($1) + 4); next }
  { count = split(tolower(projection), names, " ")
    for (i = 1; i <= count; i++) printf "%s%s", (names[i] in ad ? ad[names[i]] : "undefined"), (i < count ? "\t" : "\n")
    split("", ad) }' "$0.ads")sh");
  }

  void remove_program(const std::string& program) const { std::filesystem::remove(directory_ / program); }

  // Those before the projection. Empty if `program` has not run.
  [[nodiscard]] std::vector<std::string> get_arguments(const std::string& program) const {
    std::ifstream file{directory_ / (program + ".arguments")};
    std::vector<std::string> arguments;
    for (std::string line; std::getline(file, line) && line != "-af:tV";) arguments.push_back(line);
    return arguments;
  }

 private:
  std::filesystem::path directory_;
  std::string original_path_;
};
// NOLINTEND(concurrency-mt-unsafe)

inline std::string capture_stdout(const std::function<void()>& action) {
  testing::internal::CaptureStdout();
  try {
    action();
  } catch (...) {
    testing::internal::GetCapturedStdout();
    throw;
  }
  return testing::internal::GetCapturedStdout();
}

inline auto throws_message(const std::string& text) {
  return testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(text));
}

inline AdText make_steady_job_ad(Bytes request, Bytes usage, std::int64_t proc_id = 0) {
  AdText ad =
      simulate_job_ad(request, std::chrono::minutes{10}, [=](Duration) { return usage; }, std::chrono::seconds{5});
  set_job_id(ad, 1, proc_id);
  return ad;
}

// As after a hold by the startd, which discards the updates that the starter has not sent.
inline AdText remove_chirp_attributes(AdText ad) {
  std::erase_if(ad, [](const auto& attribute) { return attribute.first.starts_with("Chirp"); });
  return ad;
}

}  // namespace memwarden::pool
