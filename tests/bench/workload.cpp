#include "workload.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>

namespace memwarden::bench {
namespace {

struct Owner {
  std::string_view name, group, universe;
  Bytes request;
  double median_peak_fraction;  // of the request
};

constexpr std::array owners{
    Owner{.name = "cmsprd",
          .group = "cms.production",
          .universe = "vanilla",
          .request = 2500_MiB,
          .median_peak_fraction = 0.62},
    Owner{.name = "atlasprd",
          .group = "atlas.production",
          .universe = "vanilla",
          .request = 2_GiB,
          .median_peak_fraction = 0.6},
    Owner{.name = "lhcbpilot", .group = "lhcb", .universe = "vanilla", .request = 4_GiB, .median_peak_fraction = 0.35},
    Owner{.name = "mokafor", .group = "astro", .universe = "docker", .request = 8_GiB, .median_peak_fraction = 0.2},
    Owner{.name = "ylin", .group = "bio", .universe = "container", .request = 16_GiB, .median_peak_fraction = 0.3},
    Owner{.name = "jnovak",
          .group = "cms.analysis",
          .universe = "vanilla",
          .request = 1_GiB,
          .median_peak_fraction = 0.7},
    Owner{.name = "asantos", .group = "chem", .universe = "vanilla", .request = 6_GiB, .median_peak_fraction = 0.08},
    Owner{.name = "tberg", .group = "astro", .universe = "vanilla", .request = 512_MiB, .median_peak_fraction = 0.55}};

double draw_uniform(Random& random, double low, double high) {
  return std::uniform_real_distribution{low, high}(random);
}

Bytes round_to_pages(double bytes) { return Bytes{static_cast<std::int64_t>(bytes)}.round_up(4_KiB); }

}  // namespace

SyntheticJob::SyntheticJob(Random& random, std::int64_t serial, Duration mean_duration)
    : duration_(1000 + static_cast<std::int64_t>(std::exponential_distribution{}(random) *
                                                 static_cast<double>(mean_duration.count()))),
      shape_(static_cast<Shape>(std::discrete_distribution{35, 15, 25, 15, 10}(random))),
      ramp_seconds_(draw_uniform(random, 5, 400)),
      period_seconds_(draw_uniform(random, 30, 600)) {
  const Owner& owner = owners.at(std::discrete_distribution{25, 25, 15, 6, 4, 12, 5, 8}(random));
  const std::string short_id = std::format("{}.{}", 4'100'000 + serial / 50, serial % 50);
  identity_ = {.id = std::format("submit01.example.org#{}#{}", short_id, 1'790'000'000 + serial / 50),
               .short_id = short_id,
               .run = 1,
               .owner = std::string(owner.name),
               .group = std::string(owner.group),
               .universe = std::string(owner.universe),
               .request = owner.request * (random() % 8 == 0 ? 2 : 1)};
  const auto request = static_cast<double>(identity_.request.count);
  peak_ = request * owner.median_peak_fraction * std::lognormal_distribution{0.0, 0.3}(random);
  shared_ = random() % 5 == 0 ? peak_ * 0.1 : 0;
  cache_ = request * draw_uniform(random, 0.02, 0.9);
}

double SyntheticJob::compute_peak_fraction(Random& random, double seconds) {
  const double cycle = std::fmod(seconds / period_seconds_, 1);
  switch (shape_) {
    case Shape::steady:
      return 1;
    case Shape::leaking:
      return 0.3 + 0.7 * seconds * 1000 / static_cast<double>(duration_.count());
    case Shape::phased:
      if (seconds >= level_until_) {
        level_ = draw_uniform(random, 0.3, 1);
        level_until_ = seconds + period_seconds_ * draw_uniform(random, 1, 8);
      }
      return level_;
    case Shape::garbage_collecting:
      return 0.6 + 0.4 * cycle;
    case Shape::bursting:
      return cycle > 0.9 ? 1 : 0.5;
  }
  std::unreachable();
}

JobSample SyntheticJob::make_sample(Random& random, Duration age) {
  const double seconds = std::chrono::duration<double>(age).count();
  const double ramp_fraction = std::min(1.0, 0.002 + seconds / ramp_seconds_);
  const double noise = draw_uniform(random, -1, 1);
  const double anon = (peak_ - shared_) * ramp_fraction * compute_peak_fraction(random, seconds) * (1 + 0.008 * noise);
  // Files are read at a steady rate, and the kernel drops cache to keep the job under its request.
  const double cache_limit = std::max(0.0, static_cast<double>(identity_.request.count) - anon - shared_);
  const double cache = std::min(cache_limit, cache_ * std::min(1.0, seconds / 1800));
  const double active_fraction = 0.25 + 0.01 * noise;
  return {.usage = {.anon = round_to_pages(anon),
                    .shmem = round_to_pages(shared_ * ramp_fraction),
                    .other = round_to_pages(2e6 + anon / 400),
                    .active_cache = round_to_pages(cache * active_fraction),
                    .inactive_file = round_to_pages(cache * (1 - active_fraction))},
          .spike = noise > 0.9995 ? round_to_pages(anon / 10) : Bytes{},
          .swap_free = true};
}

}  // namespace memwarden::bench
