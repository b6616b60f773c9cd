// The daemon as a systemd service: its lock, signals, reload, metrics and exit.
#include <malloc.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include <csignal>

#include "daemon/daemon.hpp"
#include "daemon/limit_restore.hpp"
#include "kernel/hierarchy.hpp"
#include "kernel/linux_host.hpp"
#include "kernel/seccomp.hpp"
#include "memwarden/commands.hpp"
#include "memwarden/log.hpp"
#include "service/control_server.hpp"
#include "service/status_server.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

constexpr Duration metrics_interval = 30s;
constexpr Duration dry_run_check_interval = 2s;
// `status` refreshes only this many samples, so that it cannot delay enforcement on a crowded node.
constexpr std::size_t max_status_samples = 64;
constexpr Duration max_status_sample_age = 250ms;

void prepare_process() {
  sigset_t handled;
  sigemptyset(&handled);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGUSR2, SIGPIPE}) sigaddset(&handled, signal);
  pthread_sigmask(SIG_BLOCK, &handled, nullptr);
  umask(022);
  // One byte written to libcgroup's large, empty tables would otherwise cost a whole huge page.
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  mallopt(M_ARENA_MAX, 1);  // NOLINT(concurrency-mt-unsafe): there is no other thread yet
  // Each job needs several descriptors.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

class Service {
 public:
  Service(const SdEventLoop& loop, Host& host, const Policy& policy, PolicyPath policy_path, RunMode mode,
          bool has_lock)
      : loop_(loop),
        host_(host),
        policy_path_(std::move(policy_path)),
        mode_(mode),
        writes_files_(has_lock && (mode == RunMode::enforcing || !is_instance_running(RunMode::enforcing))),
        recorder_(writes_files_ ? make_recorder(policy.record) : nullptr),
        daemon_(host, policy, mode == RunMode::dry_run, recorder_.get()),
        periodic_timer_(loop.add_timer([this] { run_periodic_tasks(); })),
        task_queue_(host.make_task_queue(1)) {
    if (has_lock) {
      status_server_.emplace(loop, mode, [this] {
        daemon_.get_manager().sample_stale_jobs(max_status_sample_age, max_status_samples);
        return format_status_json(daemon_.take_snapshot());
      });
    }
    if (mode == RunMode::enforcing) control_server_.emplace(loop, daemon_.get_manager());
    for (const int signal : {SIGTERM, SIGINT, SIGUSR2}) {
      signal_watches_.push_back(loop.watch_signal(signal, [this, signal] {
        is_handing_over_ = signal == SIGUSR2;
        loop_.stop();
      }));
    }
    signal_watches_.push_back(loop.watch_signal(SIGHUP, [this] { reload(); }));
    periodic_timer_->schedule(host.get_time() + 2s);
  }

  // Returns true if a new daemon is to take over. `settings` gets the last policy's.
  bool run(NodeSettings& settings) {
    loop_.enable_watchdog();
    sd_notify(0, "READY=1");
    loop_.run();
    if (!is_handing_over_) sd_notify(0, "STOPPING=1");
    daemon_.stop(is_handing_over_);
    settings = daemon_.get_manager().get_policy().node;
    return is_handing_over_;
  }

 private:
  void reload() {
    task_queue_->post([path = policy_path_](const std::stop_token&) { return reload_policy(path); },
                      [this](std::expected<Policy, std::string> policy) {
                        policy ? daemon_.reload_policy(std::move(*policy))
                               : log::error("keeping the old policy: {}", policy.error());
                      });
  }

  void run_periodic_tasks() {
    const bool is_dry_run = mode_ == RunMode::dry_run;
    periodic_timer_->schedule(host_.get_time() + (is_dry_run ? dry_run_check_interval : metrics_interval));
    if (writes_files_ && is_dry_run && is_instance_running(RunMode::enforcing)) {
      log::info("an enforcing daemon has started, and writes the record from now on");
      daemon_.get_manager().stop_recording();
      writes_files_ = false;
    }
    const std::filesystem::path& path = daemon_.get_manager().get_policy().record.metrics;
    if (!writes_files_ || path.empty() || std::exchange(is_writing_metrics_, true)) return;
    task_queue_->post([path, text = format_metrics(daemon_.take_snapshot())](
                          const std::stop_token&) { return replace_file(path, text, 0644) ? "" : get_errno_message(); },
                      [this, path](const std::string& error) {
                        is_writing_metrics_ = false;
                        if (std::exchange(metrics_error_, error) != error && !error.empty())
                          log::warning("cannot write {}: {}", path.native(), error);
                      });
  }

  const SdEventLoop& loop_;
  Host& host_;
  PolicyPath policy_path_;
  RunMode mode_;
  bool writes_files_;  // the record and the metrics
  std::unique_ptr<Recorder> recorder_;
  Daemon daemon_;
  std::optional<StatusServer> status_server_;
  std::optional<ControlServer> control_server_;
  std::vector<SubscriptionHandle> signal_watches_;
  std::unique_ptr<Timer> periodic_timer_;
  bool is_handing_over_ = false;
  bool is_writing_metrics_ = false;
  std::string metrics_error_;
  std::unique_ptr<TaskQueue> task_queue_;
};

}  // namespace

void run_daemon(Policy policy, const PolicyPath& policy_path, bool is_dry_run) {
  prepare_process();
  get_cgroup_mount();
  const RunMode mode = is_dry_run ? RunMode::dry_run : RunMode::enforcing;
  const Fd lock = acquire_instance_lock(mode);
  if (!lock && !is_dry_run)
    throw std::runtime_error{"another memwarden is already enforcing; only --dry-run may run beside it"};
  restrict_system_calls();

  const log::InBackground background_log;
  log::info("memwarden {} {}", MEMWARDEN_VERSION, is_dry_run ? "is on a dry run, and changes nothing" : "is starting");
  bool is_handing_over = false;
  {
    const SdEventLoop loop;
    is_handing_over =
        Service{loop, *make_linux_host(loop), policy, policy_path, mode, static_cast<bool>(lock)}.run(policy.node);
  }
  // The service's threads have ended, so none of their writes can overlap with these.
  if (!is_dry_run && !is_handing_over) {
    const SdEventLoop loop;
    restore_all_job_limits(*make_linux_host(loop), policy.node, RestoreMode::permanent);
  }
  log::info("{}", is_handing_over ? "handing over to the next daemon" : "stopped");
}

void release_jobs() {
  const Fd lock = acquire_instance_lock(RunMode::enforcing);
  if (!lock) return;
  const SdEventLoop loop;
  const auto host = make_linux_host(loop);
  const NodeSettings settings = load_policy(std::nullopt).value_or(Policy{}).node;
  const bool has_frozen_jobs = restore_all_job_limits(*host, settings, RestoreMode::until_restart);
  publish_daemon_exit(*host);
  if (!has_frozen_jobs) return;
  // The deadline of the freeze, should systemd not restart the daemon.
  const CommandResult timer = host->run_command(
      {"systemd-run", "--quiet", "--collect", "--on-active=30s", "memwarden", "release"}, "", 10s, {});
  if (timer) return;
  log::error("thawing the jobs of an overcommitted node: {}", timer.error());
  restore_all_job_limits(*host, settings, RestoreMode::permanent);
}

}  // namespace memwarden
