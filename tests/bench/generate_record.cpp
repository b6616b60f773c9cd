// Generates the record of a busy node with the daemon's own decision code, downsampler and writer.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <format>
#include <iostream>

#include "record/writer.hpp"
#include "workload.hpp"

namespace memwarden::bench {
namespace {

using namespace std::chrono_literals;

constexpr WallTime start_wall_time = std::chrono::sys_days{std::chrono::year{2026} / 11 / 1};
constexpr Duration node_interval = 1min;

struct Options {
  std::string output;
  std::string name = "node001";
  double days = 30;
  int slots = 256;
  double jobs_per_slot_day = 8;
  int sample_seconds = 15;
  int batch_seconds = 3600;
  std::uint64_t seed = 1;
  int slot_mib = 4096;
  bool overcommit = false;
  bool dry_run = false;
  std::pair<int, int> gap_hours;
};

struct Slot {
  std::string name;
  std::optional<SyntheticJob> job;
  RunKey key = 0;
  JobPolicy job_policy;
  EnforcementState state;
  Time start_time;
  Time next_sample_time;
  bool is_overcommitted = false;
  NodeAction node_action = NodeAction::none;
};

class Node {
 public:
  explicit Node(const Options& options) : options_(options), random_(options.seed), slots_(options.slots) {
    for (int number = 0; Slot& slot : slots_) slot.name = std::format("slot1_{}", ++number);
  }

  void run_until(Time end) {
    const Time gap_end{std::chrono::hours{options_.gap_hours.second}};
    if (end > Time{std::chrono::hours{options_.gap_hours.first}} && end <= gap_end) {
      for (Slot& slot : slots_) slot.next_sample_time = std::max(slot.next_sample_time, gap_end);
      return;
    }
    NodeTotals totals{.sample = {.time = end, .total = get_total_memory(), .unaccounted = 3_MiB * options_.slots}};
    for (Slot& slot : slots_) {
      while (slot.next_sample_time < end) sample_job(slot);
      if (!slot.job) continue;
      ++totals.job_count;
      totals.requested += slot.job_policy.request;
      totals.usage += slot.state.usage.get_unreclaimable();
      if (!slot.is_overcommitted) continue;
      ++totals.overcommitted_job_count;
      totals.lent += slot.job_policy.request;
    }
    totals.sample.available =
        get_excess(totals.sample.total.scale_percent(95), totals.usage + totals.sample.unaccounted);
    buffer_.add_node_totals(start_wall_time + end.time_since_epoch(), totals);
    if (options_.overcommit && totals.sample.available < totals.sample.total.scale_percent(5)) select_victim();
  }

  record::Batch take_batch() { return buffer_.take_batch(); }
  [[nodiscard]] std::int64_t get_job_count() const { return job_count_; }

 private:
  [[nodiscard]] Bytes get_total_memory() const { return 1_MiB * options_.slot_mib * options_.slots; }

  [[nodiscard]] bool fits_in_memory(Bytes request) const {
    for (const Slot& slot : slots_)
      if (slot.job && !slot.is_overcommitted) request += slot.job_policy.request;
    return request <= get_total_memory();
  }

  // A simplified node guard: the job furthest over its request, or else the newest overcommitted job.
  void select_victim() {
    const auto get_overuse = [](const Slot& slot) {
      return slot.job ? get_excess(slot.state.usage.get_unreclaimable(), slot.job_policy.request) : Bytes{};
    };
    const auto get_eviction_rank = [](const Slot& slot) {
      return std::pair{slot.job && slot.is_overcommitted, slot.start_time};
    };
    Slot& furthest_over = *std::ranges::max_element(slots_, {}, get_overuse);
    Slot& newest = *std::ranges::max_element(slots_, {}, get_eviction_rank);
    if (get_overuse(furthest_over) > Bytes{})
      furthest_over.node_action = NodeAction::terminate;
    else if (newest.is_overcommitted)
      newest.node_action = NodeAction::evict;
  }

  SyntheticJob start_job(Slot& slot) {
    const auto mean_duration = std::chrono::duration_cast<Duration>(24h / options_.jobs_per_slot_day);
    SyntheticJob job(random_, job_count_++, mean_duration);
    JobIdentity identity = job.get_identity();
    identity.slot = slot.name;
    slot.key = random_();
    slot.job_policy = resolve_job_policy(policy_, identity);
    slot.state = {};
    slot.node_action = NodeAction::none;
    slot.is_overcommitted = options_.overcommit && !fits_in_memory(slot.job_policy.request);
    slot.start_time = slot.next_sample_time;
    buffer_.describe_run(slot.key, {.start = {.wall = start_wall_time + slot.start_time.time_since_epoch(),
                                              .monotonic = slot.start_time},
                                    .job = identity,
                                    .job_policy = slot.job_policy,
                                    .is_enforced = !options_.dry_run,
                                    .is_overcommitted = slot.is_overcommitted});
    return job;
  }

  void sample_job(Slot& slot) {
    if (!slot.job) slot.job = start_job(slot);
    const Duration age = slot.next_sample_time - slot.start_time;
    JobSample sample = slot.job->make_sample(random_, age);
    sample.time = slot.next_sample_time;
    sample.node_action = std::exchange(slot.node_action, NodeAction::none);
    const Decision decision = evaluate_sample(slot.job_policy, slot.state, sample, {});
    slot.state = decision.state;
    buffer_.add_sample(slot.key, sample, decision.state, decision.must_record, true);

    const bool samples_every_second = age < 30s || slot.state.phase == Phase::grace;
    slot.next_sample_time +=
        (samples_every_second ? 1s : std::chrono::seconds{options_.sample_seconds}) + Duration{random_() % 20};
    slot.next_sample_time =
        std::min(slot.next_sample_time, std::max(slot.start_time + slot.job->get_duration(), sample.time + 1s));
    const bool is_terminated = slot.state.violation && !options_.dry_run;
    if (is_terminated || age >= slot.job->get_duration()) {
      buffer_.finish_run(slot.key, sample.time, is_terminated ? ExitCause::terminated : ExitCause::exited);
      slot.job.reset();
    }
  }

  Options options_;
  Policy policy_;
  Random random_;
  std::vector<Slot> slots_;
  record::WriteBuffer buffer_{std::numeric_limits<std::size_t>::max()};
  std::int64_t job_count_ = 0;
};

void generate_record(const Options& options) {
  const auto duration = std::chrono::duration_cast<Duration>(24h * options.days);
  record::Writer writer({.path = options.output, .retention = duration * 2, .max_size = Bytes::unlimited()},
                        {.key = 1, .node = options.name});
  Node node(options);
  const Duration batch_interval = std::chrono::seconds{options.batch_seconds};
  const Duration step = std::min(node_interval, batch_interval);
  Duration last_write_time{};
  for (Duration now = step; now < duration; now += step) {
    node.run_until(Time{now});
    if (now - last_write_time < batch_interval) continue;
    writer.write_batch(node.take_batch());
    last_write_time = now;
  }
  node.run_until(Time{duration});
  writer.write_batch(node.take_batch());
  writer.apply_retention(start_wall_time + duration);
  std::cout << std::format("{} jobs, {} bytes\n", node.get_job_count(), std::filesystem::file_size(options.output));
}

}  // namespace
}  // namespace memwarden::bench

int main(int argc, char** argv) try {
  memwarden::bench::Options options;
  CLI::App app("Generates the record of a busy node under the default policy");
  app.option_defaults()->always_capture_default();
  app.add_option("OUT", options.output, "The record to create")->required()->check(CLI::NonexistentPath);
  app.add_option("--days", options.days)->check(CLI::PositiveNumber);
  app.add_option("--slots", options.slots)->check(CLI::PositiveNumber);
  app.add_option("--jobs-per-slot-day", options.jobs_per_slot_day)->check(CLI::PositiveNumber);
  app.add_option("--sample-interval", options.sample_seconds, "Seconds between samples of a job within its limits")
      ->check(CLI::PositiveNumber);
  app.add_option("--batch", options.batch_seconds, "Seconds between writes")->check(CLI::PositiveNumber);
  app.add_option("--name", options.name, "The node's name");
  app.add_option("--slot-mib", options.slot_mib, "The node's memory for each slot")->check(CLI::PositiveNumber);
  app.add_flag("--overcommit", options.overcommit, "Overcommit jobs, and terminate one when memory is short");
  app.add_flag("--dry-run", options.dry_run, "Record violations, but terminate no job");
  app.add_option("--gap", options.gap_hours, "The start and end hour of a period with no samples");
  app.add_option("--seed", options.seed);
  CLI11_PARSE(app, argc, argv);
  memwarden::bench::generate_record(options);
} catch (const std::exception& error) {
  std::cerr << "generate_record: " << error.what() << '\n';
  return 1;
}
