#include "daemon/daemon.hpp"

#include <numeric>

#include "memwarden/log.hpp"

namespace memwarden {
namespace {

// By then the source has normally reported every saved job that still exists.
constexpr Duration adoption_timeout = std::chrono::seconds{20};
constexpr Duration orphan_check_interval = std::chrono::minutes{10};

}  // namespace

Daemon::Daemon(Host& host, Policy policy, bool is_dry_run, Recorder* recorder)
    : host_(host),
      manager_(host, std::move(policy), {.is_dry_run = is_dry_run, .recorder = recorder}),
      monitor_(host, manager_),
      orphan_timer_(host.add_timer([this] {
        orphan_timer_->schedule(host_.get_time() + orphan_check_interval);
        manager_.release_orphans();
      })) {
  manager_.process_queued_events();
  if (!is_dry_run) orphan_timer_->schedule(host.get_time() + adoption_timeout);
}

void Daemon::reload_policy(Policy policy) {
  const Policy& current = manager_.get_policy();
  if (policy.jobs != current.jobs || policy.record != current.record) {
    log::warning("changes to [jobs] and [record] take effect at the next restart");
  }
  policy.jobs = current.jobs;
  policy.record = current.record;
  log::info("reloaded the policy");
  manager_.set_policy(std::move(policy));
  monitor_.watch_pressure();
}

void Daemon::stop(bool is_handing_over) {
  manager_.save_all_jobs();
  if (!is_handing_over) manager_.get_source().stop();
  if (!manager_.is_dry_run()) return;
  const Counters& counters = manager_.get_counters();
  log::info(
      "dry run summary: {} jobs finished and {} are running; {} would have been held or evicted; {} were killed at "
      "their original limit and would have had grace",
      counters.finished, take_snapshot().jobs.size(),
      std::reduce(counters.violations.begin(), counters.violations.end()), counters.denied_grace);
}

}  // namespace memwarden
