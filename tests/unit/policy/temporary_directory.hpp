#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace memwarden {

// A fixture with an empty directory for policy.toml and policy.d.
class PolicyDirectoryTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "memwarden-policy-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    directory = name;
    main_path = directory / "policy.toml";
  }
  void TearDown() override { std::filesystem::remove_all(directory); }

  [[nodiscard]] std::string get_path(std::string_view name) const { return directory / name; }

  void write_file(std::string_view name, std::string_view content) const {
    std::filesystem::create_directories((directory / name).parent_path());
    std::ofstream{directory / name} << content;
  }

  std::filesystem::path directory, main_path;
};

}  // namespace memwarden
