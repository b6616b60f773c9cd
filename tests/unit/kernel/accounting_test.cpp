#include "decide/accounting.hpp"

#include <algorithm>
#include <format>
#include <random>
#include <ranges>

#include "kernel/keyed_file.hpp"
#include "kernel/meminfo.hpp"
#include "unit/property.hpp"

namespace memwarden {
namespace {

std::vector<std::string> make_stat_lines() {
  std::vector<std::string> lines;
  for (const auto& [key, size] : {std::pair{"anon", 100_MiB},
                                  {"file", 330_MiB},
                                  {"shmem", 30_MiB},
                                  {"kernel", 9_MiB},
                                  {"active_file", 120_MiB},
                                  {"inactive_file", 180_MiB},
                                  {"slab_reclaimable", 5_MiB}}) {
    lines.push_back(std::format("{} {}\n", key, size.count));
  }
  return lines;
}

MemoryUsage parse_usage(const std::vector<std::string>& lines, Bytes current = 439_MiB) {
  return compute_usage(parse_memory_stat(lines | std::views::join | std::ranges::to<std::string>()), current, 50_MiB,
                       {});
}

TEST(MemoryUsage, IsSplitIntoPartsThatDoNotOverlap) {
  EXPECT_EQ(parse_usage(make_stat_lines()), (MemoryUsage{.anon = 100_MiB,
                                                         .shmem = 30_MiB,
                                                         .other = 4_MiB,
                                                         .active_cache = 125_MiB,
                                                         .inactive_file = 180_MiB,
                                                         .swap = 50_MiB}));
}

RC_GTEST_PROP(MemoryUsage, IsTheSameWhenMemoryStatGainsOrReordersKeys, (unsigned seed)) {
  std::vector<std::string> lines = make_stat_lines();
  for (const char* key : {"anon_thp", "file_mapped", "shmem_thp", "kernel_stack", "zswapped", "new_file", "ano"}) {
    if (draw_bool()) lines.push_back(std::format("{} {}\n", key, draw_integer(0, 1'000'000'000)));
  }
  std::ranges::shuffle(lines, std::mt19937{seed});
  RC_ASSERT(parse_usage(lines) == parse_usage(make_stat_lines()));
}

TEST(MemoryUsage, APageInBothSwapAndRamCountsOnceAsSwap) {
  const MemoryUsage expected{.anon = 174_MiB, .swap = 100_MiB, .swap_cached = 31_MiB};
  const MemoryStat swapping_out{.anon = 174_MiB, .swapcached = 31_MiB};
  const MemoryStat swapped_in{.anon = 205_MiB, .swapcached = 31_MiB};
  for (const MemoryStat& stat : {swapping_out, swapped_in}) {
    EXPECT_EQ(compute_usage(stat, 205_MiB, 100_MiB, get_unattributed_charge(stat, 205_MiB)), expected);
  }
}

TEST(MemoryUsage, LaggingStatisticsNeverOverestimate) {
  EXPECT_EQ(parse_usage(make_stat_lines(), 639_MiB).get_unreclaimable(), 134_MiB);
  EXPECT_EQ(parse_usage(make_stat_lines(), 339_MiB).get_unreclaimable(), 34_MiB);
}

TEST(UnobservedPeak, IsCertainIfPeakRoseWithConstantCache) {
  const MemoryUsage idle{.anon = 5_MiB, .inactive_file = 20_MiB};
  const UnobservedPeak spike = estimate_unobserved_peak(
      {.previous = idle, .current = idle, .faulted = 151_MiB, .max_current = 175_MiB, .reached_max_current = true});
  EXPECT_EQ(spike.certain, 150_MiB);
}

TEST(UnobservedPeak, IsCertainIfItEvictedCache) {
  const UnobservedPeak spike = estimate_unobserved_peak({.previous = {.anon = 5_MiB, .inactive_file = 195_MiB},
                                                         .current = {.anon = 5_MiB, .inactive_file = 45_MiB},
                                                         .faulted = 150_MiB,
                                                         .reclaimed = 150_MiB,
                                                         .max_current = 200_MiB,
                                                         .reached_max_current = true});
  EXPECT_EQ(spike.certain, 150_MiB);
}

TEST(UnobservedPeak, ExcludesTemporaryFile) {
  const MemoryUsage idle{.anon = 5_MiB};
  const UnobservedPeak spike = estimate_unobserved_peak(
      {.previous = idle, .current = idle, .faulted = 100_KiB, .max_current = 155_MiB, .reached_max_current = true});
  EXPECT_EQ(spike.certain, Bytes{});
  EXPECT_LT(spike.possible, 1_MiB);
}

TEST(UnobservedPeak, IsUncertainWhileStreamingFiles) {
  const MemoryUsage streaming{.anon = 5_MiB, .inactive_file = 195_MiB};
  const UnobservedPeak spike = estimate_unobserved_peak({.previous = streaming,
                                                         .current = streaming,
                                                         .faulted = 150_MiB,
                                                         .reclaimed = 900_MiB,
                                                         .max_current = 200_MiB,
                                                         .reached_max_current = true});
  EXPECT_EQ(spike.certain, Bytes{});
  EXPECT_EQ(spike.possible, 150_MiB);
}

TEST(Meminfo, MemoryInNoCounterIsUnaccounted) {
  const NodeSample node = parse_meminfo(
      "MemTotal:  1000 kB\nMemFree:  200 kB\nMemAvailable:  350 kB\nActive:  100 kB\nInactive:  150 kB\n"
      "Active(anon):  60 kB\nSlab:  50 kB\nVmallocUsed:  500 kB\n",
      {});
  EXPECT_EQ(node.available, 350_KiB);
  EXPECT_EQ(node.unaccounted, 500_KiB);
  EXPECT_EQ(parse_full_pressure("some avg10=40.00 avg60=1.00\nfull avg10=12.50 avg60=0.50\n"), 12.5);
}

TEST(Meminfo, ZfsArcAboveItsMinimumIsAvailable) {
  const NodeSample node = add_zfs_arc({.total = 10_KiB, .available = 1_KiB, .unaccounted = 5_KiB},
                                      "c_min  4  1024\nsize  4  4096\ndata_size  4  2048\n");
  EXPECT_EQ(node.available, 4_KiB);
  EXPECT_EQ(node.unaccounted, 1_KiB);
}

MemoryUsage compute_confirmed_usage(const MemoryStat& stat, Bytes current, Bytes swap = {}) {
  return compute_usage(stat, current, swap, get_unattributed_charge(stat, current));
}

TEST(MemoryUsage, DeferredSplitPagesAreReclaimable) {
  EXPECT_EQ(compute_confirmed_usage({.anon = 50_MiB, .active_anon = 200_MiB}, 200_MiB),
            (MemoryUsage{.anon = 50_MiB, .inactive_file = 150_MiB}));
}

TEST(MemoryUsage, ZswapCountsOnceAsSwap) {
  EXPECT_EQ(compute_confirmed_usage({.anon = 100_MiB, .kernel = 32_MiB, .zswap = 30_MiB}, 132_MiB, 90_MiB),
            (MemoryUsage{.anon = 100_MiB, .other = 2_MiB, .swap = 90_MiB, .swap_cached = 30_MiB}));
}

TEST(MemoryUsage, LazyFreePagesAreReclaimable) {
  const MemoryStat stat{.anon = 200_MiB, .active_anon = 50_MiB, .inactive_file = 150_MiB};
  EXPECT_EQ(compute_confirmed_usage(stat, 200_MiB), (MemoryUsage{.anon = 50_MiB, .inactive_file = 150_MiB}));
  EXPECT_EQ(get_lazy_free_size(stat), 150_MiB);
}

TEST(MemoryUsage, HugetlbCountsOnlyWhereItIsCharged) {
  const MemoryStat stat{.anon = 10_MiB, .hugetlb = 100_MiB};
  EXPECT_EQ(compute_usage(stat, 110_MiB, {}, {}), (MemoryUsage{.anon = 10_MiB, .other = 100_MiB}));
  EXPECT_EQ(compute_usage(stat, 10_MiB, {}, {}), MemoryUsage{.anon = 10_MiB});
}

TEST(MemoryUsage, UnattributedChargeCountsOnlyAfterStatisticsLag) {
  using namespace std::chrono_literals;
  UnattributedChargeFilter filter;
  EXPECT_EQ(filter.update(50_MiB, Time{1h}), Bytes{});
  EXPECT_EQ(filter.update(60_MiB, Time{1h + 2s}), Bytes{});
  EXPECT_EQ(filter.update(70_MiB, Time{1h + 3s}), 50_MiB);
  EXPECT_EQ(filter.update({}, Time{1h + 4s}), Bytes{});
}

TEST(KeyedFile, AbsentKernelKeyIsTheSumOfItsParts) {
  EXPECT_EQ(parse_memory_stat("kernel_stack 10\npagetables 200\nslab_unreclaimable 3000\nvmalloc 15\n").kernel,
            Bytes{3215});
}

TEST(KeyedFile, ParsesLimitsInKernelFormat) {
  EXPECT_EQ(parse_limit("209715200\n"), 200_MiB);
  EXPECT_EQ(parse_limit("max\n"), Bytes::unlimited());
  EXPECT_EQ(parse_limit("9223372036854771712\n"), Bytes::unlimited());
  EXPECT_EQ(parse_limit(""), std::nullopt);
}

}  // namespace
}  // namespace memwarden
