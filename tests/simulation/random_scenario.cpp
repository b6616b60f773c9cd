#include "simulation/random_scenario.hpp"

#include "memwarden/log.hpp"
#include "simulation/invariants.hpp"

namespace memwarden::simulation {
namespace {

constexpr int jobs_per_scenario = 100;

Policy draw_policy(Random& random) {
  return make_policy(std::format(
      "grace = '{}'\nhard = '{}'\nenforce = '{}'\nduring_grace = '{}'\n[htcondor]\nhold_by = '{}'\n[node]\nwarmup = "
      "'5s'",
      random.draw_one_of({"0s", "3s", "10s", "10s", "30s"}), random.draw_one_of({"110%", "150%", "150%", "300%"}),
      random.draw_one_of({"always", "always", "when-node-short"}), random.draw_one_of({"allow", "allow", "throttle"}),
      random.draw_one_of({"startd", "startd", "schedd", "starter"})));
}

NodeSpec draw_node(Random& random, std::uint64_t seed) {
  NodeSpec spec{.seed = seed, .ram = 1_GiB * random.draw_one_of({3, 4, 8}), .policy = draw_policy(random)};
  spec.condor = {.memory = spec.ram - spec.system_usage - 256_MiB,
                 .max_running_jobs = 8,
                 .daemon_cgroup = random.draw_one_of(
                     {"system.slice/condor.service/leaf", "system.slice/condor.service", "batch.slice/condor.service"}),
                 .is_version_25 = random.draw_percent(50),
                 .sets_memory_max = random.draw_percent(85),
                 .has_publisher = random.draw_percent(90),
                 .replaces_hold_reason = random.draw_percent(10),
                 .has_access_point_configuration = random.draw_percent(70),
                 .has_periodic_hold = random.draw_percent(80),
                 .periodic_expr_interval = random.draw_one_of<Duration>({3s, 60s})};
  // Overcommit needs memory.max and the publisher.
  if (spec.condor.sets_memory_max && spec.condor.has_publisher && random.draw_percent(20)) {
    spec.ram = 2_GiB;
    // Guaranteed requests may add up to all of RAM.
    spec.system_usage = {};
    spec.condor.memory = 6_GiB;
    spec.condor.max_running_jobs = 16;
  }
  return spec;
}

JobSpec draw_job(Random& random, bool may_be_container) {
  JobSpec job{.request = random.draw_one_of({64_MiB, 200_MiB, 200_MiB, 400_MiB, 800_MiB}),
              .bytes_per_second = 1_MiB * random.draw_one_of({50, 200, 1000}),
              .sigterm_response = random.draw_one_of(
                  {SigtermResponse::dies, SigtermResponse::exits_successfully, SigtermResponse::ignores}),
              .depends_on_code_34 = random.draw_percent(10),
              .is_container = may_be_container && random.draw_percent(10)};
  if (random.draw_percent(20)) job.cache = job.request * 2;
  const bool exceeds_request = random.draw_percent(35);
  for (std::int64_t count = random.draw_integer(1, 3); count > 0; --count) {
    const std::int64_t percent = exceeds_request ? random.draw_one_of({20, 101, 105, 130, 140, 250, 900})
                                                 : random.draw_one_of({5, 30, 60, 95, 100});
    job.steps.push_back({.usage = job.request.scale_percent(percent).round_up(4_KiB),
                         .duration = random.draw_percent(2)
                                         ? 8min
                                         : random.draw_duration(100ms, random.draw_one_of<Duration>({2s, 15s})),
                         .ends_in_restart = !job.is_container && random.draw_percent(5)});
  }
  return job;
}

class FaultInjector {
 public:
  FaultInjector(SimulatedNode& node, InvariantChecker& checker) : node_(node), checker_(checker), random_(node.random) {
    schedule_fault();
  }

  [[nodiscard]] std::int64_t get_fault_count() const { return fault_count_; }

 private:
  void schedule_fault() {
    // Some intervals are long enough for the daemon to have recovered from everything.
    node_.clock.call_after(random_.draw_percent(10) ? 10min : random_.draw_duration(100ms, 40s), [this] {
      ++fault_count_;
      // Without HTCondor's own limit, nothing bounds a job that no daemon monitors.
      node_.condor.get_settings().sets_memory_max&& random_.draw_percent(50) ? inject_daemon_fault()
                                                                             : inject_condor_fault();
      schedule_fault();
    });
  }

  Time begin_fault(std::string_view name, Duration max_duration, bool may_deny_grace) {
    const Duration duration = random_.draw_duration(100ms, max_duration);
    log::info("fault: {} for {}", name, format_duration(duration));
    checker_.add_fault(node_.clock.get_time() + duration, may_deny_grace);
    return node_.clock.get_time() + duration;
  }

  void call_at(Time time, VirtualClock::Callback callback) {
    node_.clock.call_after(time - node_.clock.get_time(), std::move(callback));
  }

  void inject_daemon_fault() {
    const Time now = node_.clock.get_time();
    switch (random_.draw_integer(0, 5)) {
      case 0:
      case 1:
        node_.crash_daemon(begin_fault("crash", 1s, true) - now);
        break;
      case 2:
        call_at(begin_fault("stop", 20s, true), [this] { node_.start_daemon(); });
        node_.stop_daemon();
        break;
      case 3:
        node_.host.faults.out_of_descriptors_until = begin_fault("EMFILE", 15s, true);
        break;
      case 4:
        node_.host.faults.error_percent = random_.draw_one_of({1, 10, 30});
        call_at(begin_fault("random errors", 20s, true), [this] { node_.host.faults.error_percent = 0; });
        break;
      default:
        node_.condor.faults.engine_hung_until = begin_fault("container engine hung", 30s, true);
    }
  }

  void inject_condor_fault() {
    CondorFaults& faults = node_.condor.faults;
    const bool may_outlast_identification = node_.condor.get_settings().sets_memory_max;
    const Duration max_outage = may_outlast_identification ? 240s : 70s;
    switch (random_.draw_integer(0, 7)) {
      case 0:
        faults.startd_hung_until = begin_fault("startd hung", max_outage, true);
        break;
      case 1:
        faults.helper_hung_until = begin_fault("helper hung", 120s, false);
        break;
      case 2:
        faults.slots_omitted_until = begin_fault("slots omitted", max_outage, true);
        break;
      case 3:
        faults.schedd_slow_until = begin_fault("schedd slow", 50s, false);
        break;
      case 4:
        faults.command_latency = random_.draw_one_of<Duration>({3s, 25s});
        node_.host.faults.max_task_delay = 200ms;
        call_at(begin_fault("overload", max_outage, true), [this] {
          node_.condor.faults.command_latency = CondorFaults{}.command_latency;
          node_.host.faults.max_task_delay = HostFaults{}.max_task_delay;
        });
        break;
      case 5:
        checker_.add_policy_change();
        node_.reload_policy(draw_policy(random_));
        node_.condor.reconfigure(node_.condor.get_settings());
        break;
      default:
        suspend_job();
    }
  }

  void suspend_job() {
    const std::set<int>& running = node_.condor.get_running_clusters();
    if (running.empty()) return;
    FakeJob& job = node_.condor.get_job(*std::next(running.begin(), random_.draw_integer(0, std::ssize(running) - 1)));
    // cgroup.freeze is one bit, so a write to a frozen cgroup is lost unless a healthy daemon sees its event.
    if (job.cgroup->limits.frozen && node_.clock.get_time() < checker_.get_fault_end() + 2s) return;
    log::info("fault: {} is suspended", job.get_short_id());
    node_.condor.set_suspended(job, true);
    node_.clock.call_after(random_.draw_duration(100ms, 60s), [this, &job] {
      log::info("{} is continued", job.get_short_id());
      node_.condor.set_suspended(job, false);
    });
  }

  SimulatedNode& node_;
  InvariantChecker& checker_;
  Random& random_;
  std::int64_t fault_count_ = 0;
};

}  // namespace

ScenarioResult run_random_scenario(std::uint64_t seed, bool prints_log) {
  Random random{~seed};
  const NodeSpec spec = draw_node(random, seed);
  SimulatedNode node{spec};
  node.prints_log = prints_log;
  log::info("{} of RAM, MEMORY {}, jobs in {}, HTCondor {}, {} memory.max", format_mib(spec.ram),
            format_mib(spec.condor.memory), node.condor.get_job_base(), spec.condor.is_version_25 ? 25 : 23,
            spec.condor.sets_memory_max ? "with" : "without");
  InvariantChecker checker{node};
  const bool has_parent_limit = spec.condor.memory < spec.ram && random.draw_percent(15);
  if (has_parent_limit)
    node.kernel.write_limit(node.kernel.create_cgroup(node.condor.get_job_base()), LimitFile::max, spec.condor.memory);

  // HTCondor may start first.
  node.clock.call_after(random.draw_duration(0s, 3s), [&] { node.start_daemon(); });
  node.clock.call_after(random.draw_duration(0s, 3s), [&] { node.condor.start_startd(); });
  node.clock.run_for(15s);
  for (int count = 0; count < jobs_per_scenario; ++count) node.condor.submit_job(draw_job(random, !has_parent_limit));
  const FaultInjector injector{node, checker};
  if (!node.clock.run_until([&] { return node.condor.is_queue_drained() || !checker.get_failures().empty(); }, 12h)) {
    checker.report_failure(5, "the queue did not drain");
  }

  ScenarioResult result{
      .job_count = jobs_per_scenario, .fault_count = injector.get_fault_count(), .failures = checker.get_failures()};
  result.unpreventable_oom_count = checker.get_unpreventable_oom_count();
  for (const FakeJob& job : node.condor.get_jobs()) {
    result.hold_count += job.status == JobStatus::held ? 1 : 0;
    result.eviction_count += job.eviction_count;
  }
  return result;
}

}  // namespace memwarden::simulation
