// Generates and reads job ads, for pool_report.sh.
//
//   job_ads rows COUNT      prints them as condor_history does for `report --pool`
//   job_ads history COUNT   prints them as a history file, for a real `condor_history -file`
//   job_ads read            reads the pool as `report --pool` does, and prints only the number of jobs
#include <iostream>
#include <random>

#include "pool/pool_source.hpp"
#include "unit/pool/job_ad_builder.hpp"

namespace memwarden::pool {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t profile_count = 1000;
constexpr std::int64_t jobs_per_cluster = 200;
constexpr std::int64_t owner_count = 300;
constexpr std::int64_t node_count = 500;

// Each job ramps up to a peak that is usually below its request. About 3% are held.
std::vector<AdText> simulate_profiles(std::mt19937_64& random) {
  std::vector<AdText> profiles;
  profiles.reserve(profile_count);
  for (std::int64_t index = 0; index < profile_count; ++index) {
    const Bytes request = 512_MiB * std::uniform_int_distribution{1, 16}(random);
    const bool exceeds_request = std::bernoulli_distribution{0.03}(random);
    const Bytes peak = request.scale_percent(exceeds_request ? 170 : std::uniform_int_distribution{5, 95}(random));
    const Duration duration = 1min * std::uniform_int_distribution{5, 600}(random);
    const auto get_usage = [&](Duration time) {
      return peak.scale_percent(std::min<std::int64_t>(100, 10 + time * 300 / duration)).round_up(4_KiB);
    };
    profiles.push_back(simulate_job_ad(request, duration, get_usage, duration / 200));
  }
  return profiles;
}

void print_job_ads(std::int64_t count, bool as_history_file) {
  std::mt19937_64 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp,bugprone-random-generator-seed): reproducible output
  std::vector<AdText> profiles = simulate_profiles(random);
  const std::vector<std::string> projection = make_job_projection({});
  for (std::int64_t printed_count = 0; printed_count < count; ++printed_count) {
    // A history file has the oldest job first, and condor_history prints the newest first.
    const std::int64_t index = as_history_file ? printed_count : count - 1 - printed_count;
    AdText& ad = profiles[random() % profile_count];
    const std::int64_t cluster_id = index / jobs_per_cluster + 1;
    set_job_id(ad, cluster_id, index % jobs_per_cluster);
    ad["Owner"] = std::format(R"("user{}")", cluster_id % owner_count);
    ad["LastRemoteHost"] = std::format(R"("slot1_1@node{}.example")", random() % node_count);
    ad["JobCurrentStartDate"] = std::to_string(simulated_start_date + index);
    if (as_history_file) {
      std::cout << format_long_ad(ad) << "*** ClusterId = " << cluster_id << " ProcId = " << ad["ProcId"] << '\n';
      continue;
    }
    std::string row;
    for (const std::string& name : projection) row.append(ad.contains(name) ? ad[name] : "undefined").push_back('\t');
    row.back() = '\n';
    std::cout << row;
  }
}

}  // namespace
}  // namespace memwarden::pool

int main(int argc, char** argv) try {
  using namespace memwarden;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() == 2 && (arguments[0] == "rows" || arguments[0] == "history")) {
    pool::print_job_ads(std::stoll(arguments[1]), arguments[0] == "history");
  } else if (arguments.size() == 1 && arguments[0] == "read") {
    std::int64_t run_count = 0;
    pool::PoolSource{}.for_each_run(record::SampleSelection::runs_with_violation,
                                    [&](const record::Run&) { ++run_count; });
    std::cout << run_count << " jobs\n";
  } else {
    throw std::runtime_error{"usage: job_ads rows COUNT | history COUNT | read"};
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
