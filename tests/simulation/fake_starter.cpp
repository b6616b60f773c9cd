// FakeCondor: one run of a job, its chirp server and its container.
#include <csignal>
#include <format>

#include "base/file.hpp"
#include "simulation/fake_condor.hpp"

namespace memwarden::simulation {
namespace {

constexpr uid_t job_uid = 1000;

std::string get_container_id(const FakeJob& job) { return std::format("{:032x}{:032x}", job.cluster, job.run_count); }
std::string get_short_slot(const FakeJob& job) { return job.slot.substr(0, job.slot.find('@')); }
std::string get_container_name(const FakeJob& job) {
  return std::format("HTCJob{}_0_{}_PID{}", job.cluster, get_short_slot(job), job.starter_pid);
}

}  // namespace

void FakeCondor::call_in_run(FakeJob& job, Duration delay, std::function<void()> callback) {
  clock_.call_after(delay, [&job, run = job.run_count, callback = std::move(callback)] {
    if (job.status == JobStatus::running && job.run_count == run) callback();
  });
}

void FakeCondor::start_run(FakeJob& job) {
  int slot_number = 1;
  while (!used_slots_.insert(slot_number).second) ++slot_number;
  job.status = JobStatus::running;
  ++job.run_count;
  job.slot = std::format("slot1_{}@node", slot_number);
  job.start_time = clock_.get_time();
  job.step_index = 0;
  job.was_signalled = job.is_vacating = job.is_evicted = false;
  job.cgroup = std::make_shared<FakeCgroup>();
  running_.insert(job.cluster);
  allocated_ += job.spec.request;

  const auto shut_down = [this, &job](int signal) {
    if (signal != SIGQUIT || job.cgroup->pid == 0) return;
    job.is_evicted = job.hold_code == 0;
    deliver_signal(job, SIGKILL);
  };
  job.starter_pid = kernel_.add_process({.status = {.parent = startd_pid_, .name = "condor_starter"},
                                         .arguments = {"condor_starter", "-a", get_short_slot(job)},
                                         .on_signal = shut_down});
  const bool is_nested = settings_.is_version_25;
  kernel_.processes.at(job.starter_pid).working_directory =
      std::format("/execute/dir_{}{}", job.starter_pid, is_nested ? "/scratch" : "");
  const auto write_sandbox_file = [&](std::string_view name, std::string text, uid_t owner) {
    kernel_.files[std::format("/proc/{}/cwd/{}", job.starter_pid, name)] = {.text = std::move(text), .owner = owner};
  };
  const std::string ids =
      std::format("GlobalJobId = \"{}\"\nNumShadowStarts = {}\n", job.get_global_id(), job.run_count);
  write_sandbox_file(".job.ad", ids + (job.spec.depends_on_code_34 ? "PeriodicRelease = HoldReasonCode == 34\n" : ""),
                     job_uid);
  write_sandbox_file(is_nested ? "../user/.chirp.config" : ".chirp.config",
                     std::format("127.0.0.1 {} cookie", slot_number), job_uid);
  if (is_nested) {
    write_sandbox_file("../htcondor/.update.ad",
                       std::format("{}Name = \"{}\"\nJobId = \"{}\"\nMemory = {}\nRemoteOwner = \"alice@node\"\n{}",
                                   ids, job.slot, job.get_short_id(), job.spec.request.to_mib(),
                                   job.eviction_count > 0 ? "ChirpMemwardenCause = \"evicted\"\n" : ""),
                       0);
  }
  call_in_run(job, random_.draw_duration(20ms, 500ms), [this, &job] { spawn_workload(job); });
}

void FakeCondor::spawn_workload(FakeJob& job) {
  const bool is_container = job.spec.is_container;
  const FakeCgroupHandle cgroup = job.cgroup = kernel_.create_cgroup(
      is_container
          ? std::format("{}/system.slice/docker-{}.scope", FakeKernel::mount, get_container_id(job))
          : std::format("{}/_execute_{}{}", get_job_base(), job.slot, settings_.is_version_25 ? ".slice" : ""));
  cgroup->bytes_per_second = job.spec.bytes_per_second;
  cgroup->cache_demand = job.spec.cache;
  cgroup->on_signal = [this, &job](int signal) { deliver_signal(job, signal); };
  cgroup->on_exit = [this, &job](ExitKind kind) { reap_workload(job, kind); };
  const bool catches_sigterm = job.spec.sigterm_response == SigtermResponse::exits_successfully;
  // The starter's own child is the docker client, which stands in for the container's processes too.
  const pid_t pid =
      kernel_.add_process({.status = {.parent = job.starter_pid,
                                      .real_uid = job_uid,
                                      .name = "job",
                                      .caught_signals = catches_sigterm ? 1U << (SIGTERM - 1U) : 0},
                           .arguments = {is_container ? "start" : "job", is_container ? get_container_name(job) : ""},
                           .has_job_environment = !is_container});
  // The starter moves the process in first, and writes the limits after.
  kernel_.start_workload(cgroup, pid);
  call_in_run(job, random_.draw_duration(0ms, 3ms), [this, &job, cgroup] {
    if (settings_.sets_memory_max || job.spec.is_container)
      kernel_.write_limit(cgroup, LimitFile::max, job.spec.request);
    if (settings_.is_version_25) kernel_.write_limit(cgroup, LimitFile::swap, {});
    call_in_run(job, job.spec.is_container ? 1s : 20ms, [this, &job, cgroup] { run_step(job, cgroup); });
  });
}

void FakeCondor::run_step(FakeJob& job, const FakeCgroupHandle& cgroup) {
  if (cgroup->pid == 0 || job.was_signalled) return;
  const WorkloadStep step = job.spec.steps.at(job.step_index);
  const auto finish_step = [this, &job, cgroup, step] {
    if (job.was_signalled) return;
    const bool is_last = ++job.step_index == job.spec.steps.size();
    is_last || step.ends_in_restart ? kernel_.exit_workload(cgroup, ExitKind::success) : run_step(job, cgroup);
  };
  kernel_.set_demand(cgroup, step.usage, [this, &job, cgroup, step, finish_step] {
    // The second demand is met only once the job is not frozen.
    call_in_run(job, step.duration, [this, &job, cgroup, finish_step] {
      if (!job.was_signalled) kernel_.set_demand(cgroup, cgroup->demand, finish_step);
    });
  });
}

void FakeCondor::set_suspended(FakeJob& job, bool is_suspended) {
  if (job.status != JobStatus::running || job.cgroup->pid == 0 || job.is_suspended == is_suspended ||
      (is_suspended && job.is_vacating))
    return;
  job.is_suspended = is_suspended;
  if (!is_suspended) job.continue_time = clock_.get_time();
  kernel_.write_limit(job.cgroup, LimitFile::freeze, {is_suspended ? 1 : 0});
}

void FakeCondor::vacate_job(FakeJob& job) {
  set_suspended(job, false);
  deliver_signal(job, SIGTERM);
  call_in_run(job, 10min, [this, &job] { deliver_signal(job, SIGKILL); });
}

void FakeCondor::deliver_signal(FakeJob& job, int signal) {
  const FakeCgroupHandle cgroup = job.cgroup;
  if (cgroup->pid == 0 ||
      (signal != SIGKILL && (signal != SIGTERM || job.spec.sigterm_response == SigtermResponse::ignores)))
    return;
  job.was_signalled = true;
  if (signal == SIGKILL || job.spec.sigterm_response == SigtermResponse::dies) {
    kernel_.exit_workload(cgroup, ExitKind::signal);
    return;
  }
  kernel_.processes.at(cgroup->pid).status.pending_signals = 1U << (SIGTERM - 1U);
  kernel_.set_demand(cgroup, cgroup->anon, [this, &job, cgroup] {
    call_in_run(job, 1s, [this, cgroup] { kernel_.exit_workload(cgroup, ExitKind::success); });
  });
}

void FakeCondor::reap_workload(FakeJob& job, ExitKind kind) {
  job.exit_kind = kind;
  job.is_suspended = false;
  const bool was_oom_killed = kind == ExitKind::oom_kill || kind == ExitKind::node_oom_kill;
  if (was_oom_killed && job.hold_code == 0 && !job.is_evicted) {
    job.hold_code = 34;
    job.hold_reason = "Job has gone over cgroup memory limit";
  }
  call_in_run(job, random_.draw_duration(5ms, 300ms), [this, &job, kind] {
    kernel_.remove_cgroup(job.cgroup);
    const bool is_restarting = kind == ExitKind::success && !job.is_vacating && job.step_index < job.spec.steps.size();
    if (job.is_vacating && job.hold_code == 0 && job.step_index < job.spec.steps.size() && kind == ExitKind::success)
      job.is_evicted = true;
    is_restarting ? spawn_workload(job) : end_run(job);
  });
}

void FakeCondor::end_run(FakeJob& job) {
  job.end_time = clock_.get_time();
  job.status = job.hold_code != 0 ? JobStatus::held : JobStatus::completed;
  if (job.is_evicted) {
    job.status = JobStatus::idle;
    ++job.eviction_count;
    idle_.push_front(job.cluster);
  }
  if (job.status != JobStatus::completed) job.lost_time += job.end_time - job.start_time;
  running_.erase(job.cluster);
  used_slots_.erase(parse_integer_prefix<int>(job.slot.substr(job.slot.find('_') + 1)).value_or(0));
  allocated_ = allocated_ - job.spec.request;
  kernel_.processes.erase(job.starter_pid);
  kernel_.files.erase(kernel_.files.lower_bound(std::format("/proc/{}/", job.starter_pid)),
                      kernel_.files.lower_bound(std::format("/proc/{}0", job.starter_pid)));
  on_run_ended(job);
  clock_.call_after(random_.draw_duration(10ms, 1s), [this] { start_idle_jobs(); });
}

HostServices::Reply FakeCondor::query_container_engine(std::string_view request) {
  if (clock_.get_time() < faults.engine_hung_until) return {.result = std::unexpected{"timed out"}, .latency = 10s};
  for (const int cluster : running_) {
    const FakeJob& job = get_job(cluster);
    if (job.spec.is_container && request.contains(get_container_id(job))) {
      return {.result = std::format("HTTP/1.0 200 OK\r\n\r\n[{{\"Names\":[\"/{}\"]}}]", get_container_name(job)),
              .latency = 20ms};
    }
  }
  return {.result = "HTTP/1.0 200 OK\r\n\r\n[]"};
}

HostServices::LineHandler FakeCondor::accept_connection(std::uint16_t port) {
  const std::string slot = std::format("slot1_{}@node", port);
  const auto found = std::ranges::find(running_, slot, [this](int cluster) { return get_job(cluster).slot; });
  if (found == running_.end()) return {};
  return [this, &job = get_job(*found),
          run = get_job(*found).run_count](std::string_view line) -> std::pair<std::string, Duration> {
    if (job.status != JobStatus::running || job.run_count != run) return {};
    const auto tokens = split(line, " ");
    const bool is_immediate = tokens.front() == "set_job_attr" || tokens.front() == "ulog";
    if (is_immediate && !settings_.has_access_point_configuration) return {"-8\n", 0ms};
    const Duration delay = is_immediate ? std::max(faults.schedd_slow_until - clock_.get_time(), 20ms) : 0ms;
    if (tokens.front().starts_with("set_job_attr")) {
      std::string value{tokens.at(2).begin(), line.end()};
      std::erase_if(value, [](char character) { return character == '\\' || character == '"'; });
      const auto assign = [&job, name = std::string{tokens.at(1)}, value = std::move(value)] {
        job.attributes[name] = value;
      };
      is_immediate ? call_in_run(job, delay, assign) : assign();
    }
    return {"0\n", delay};
  };
}

}  // namespace memwarden::simulation
