// One command under a policy, in a cgroup that systemd delegates.
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <print>
#include <thread>

#include "base/file.hpp"
#include "daemon/job_manager.hpp"
#include "kernel/hierarchy.hpp"
#include "kernel/linux_host.hpp"
#include "kernel/subprocess.hpp"
#include "kernel/systemd.hpp"
#include "memwarden/commands.hpp"
#include "memwarden/log.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

constexpr std::array forwarded_signals{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

void write_cgroup_file(const std::filesystem::path& path, std::string_view text) {
  if (!write_all(open_file(path, O_WRONLY), text)) throw_errno("cannot write " + path.native());
}

std::filesystem::path enter_own_scope() {
  const std::string unit = std::format("memwarden-exec-{}.scope", getpid());
  if (const auto started = start_delegated_scope(unit); !started) {
    // A system unit with Delegate=yes has already delegated a cgroup.
    std::filesystem::path current_cgroup = read_cgroup_path(getpid());
    struct stat status{};
    if (geteuid() != 0 && stat(current_cgroup.c_str(), &status) == 0 && status.st_uid == geteuid())
      return current_cgroup;
    throw std::runtime_error{std::format(
        "exec needs a systemd user session to delegate a cgroup ({}): log in again, or run `loginctl enable-linger`",
        started.error())};
  }
  // systemd moves the process shortly after it has answered.
  for (const Time deadline = get_monotonic_time() + 10s; get_monotonic_time() < deadline;
       std::this_thread::sleep_for(1ms)) {
    if (std::filesystem::path scope = read_cgroup_path(getpid()); scope.filename() == unit) return scope;
  }
  throw std::runtime_error{"systemd did not start " + unit};
}

// A cgroup that enables a controller for its children may have no processes, so this one moves to a child.
std::filesystem::path make_job_cgroup(Bytes request) {
  const std::filesystem::path scope = enter_own_scope();
  if (!read_file(scope / "cgroup.controllers").contains("memory")) {
    throw std::runtime_error{
        "systemd does not delegate the memory controller to this user: an admin can set Delegate=memory in "
        "user@.service"};
  }
  const std::filesystem::path jobs = scope / std::format("jobs-{}", getpid());
  const std::filesystem::path job = jobs / "command";
  std::filesystem::create_directory(scope / "supervisor");
  std::filesystem::create_directories(job);
  const std::string members = read_file(scope / "cgroup.procs");
  for (const std::string_view member : split(members, "\n"))
    write_cgroup_file(scope / "supervisor/cgroup.procs", member);
  write_cgroup_file(scope / "cgroup.subtree_control", "+memory");
  write_cgroup_file(jobs / "cgroup.subtree_control", "+memory");
  if (request.is_limited()) write_cgroup_file(job / "memory.max", std::to_string(request.count));
  return job;
}

pid_t start_command(std::vector<std::string>& command, const std::filesystem::path& cgroup, const sigset_t& mask) {
  const std::vector<char*> arguments = make_argument_vector(command);
  const Fd members = open_file(cgroup / "cgroup.procs", O_WRONLY);
  const pid_t pid = fork();
  if (pid < 0) throw_errno("cannot start " + command.front());
  if (pid > 0) {
    // Both processes write, so that neither continues before the child is in the cgroup.
    write_all(members, std::to_string(pid));
    return pid;
  }
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  if (write_all(members, "0")) execvp(arguments.front(), arguments.data());
  const int status = errno == ENOENT ? 127 : 126;
  std::println(stderr, "memwarden: cannot run {}: {}", escape_text(command.front()), get_errno_message());
  _exit(status);
}

void print_summary(const JobState& state, ExitCause exit_cause) {
  const EnforcementState& enforcement = state.enforcement;
  const Metric metric = state.job_policy.metric;
  if (enforcement.violation) {
    std::println(stderr, "memwarden: ended: {}", format_hold_reason(state.job_policy, *enforcement.violation));
    return;
  }
  if (exit_cause == ExitCause::oom_killed)
    std::println(stderr, "memwarden: the kernel's OOM killer killed the command");
  std::println(stderr, "memwarden: peak {}{} ({}). Request {}.",
               is_peak_lower_bound(enforcement.peak, metric, {}, exit_cause) ? "at least " : "",
               format_mib(get_peak(state)), format_usage_parts(enforcement.peak.usage, metric),
               format_mib(suggest_request(state.job_policy, enforcement)));
}

}  // namespace

int exec_command(Policy policy, Bytes request, std::vector<std::string> command) {
  get_cgroup_mount();
  sigset_t blocked;
  sigset_t original;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGCHLD);
  for (const int signal : forwarded_signals) sigaddset(&blocked, signal);
  const std::filesystem::path cgroup = make_job_cgroup(request);
  pthread_sigmask(SIG_BLOCK, &blocked, &original);
  policy.jobs = {.source = Source::cgroups, .root = cgroup.parent_path()};
  log::set_threshold(log::Level::error);

  const SdEventLoop loop;
  const auto host = make_linux_host(loop);
  JobManager manager{*host, std::move(policy), {.saves_state = false, .on_job_finished = print_summary}};
  manager.process_queued_events();
  if (manager.get_jobs().empty()) throw std::runtime_error{"cannot monitor " + cgroup.native()};
  const JobKey key = manager.get_jobs().begin()->first;
  const pid_t child = start_command(command, cgroup, original);
  manager.start_job(key);

  int status = 0;
  std::vector<SubscriptionHandle> signals;
  signals.push_back(loop.watch_signal(SIGCHLD, [&] {
    if (waitpid(child, &status, WNOHANG) == child) loop.stop();
  }));
  for (const int signal : forwarded_signals) {
    signals.push_back(loop.watch_signal(signal, [child, signal] {
      // The terminal has sent these to the command already.
      const Fd terminal = open_file("/dev/tty", O_RDONLY);
      const bool is_from_terminal = (signal == SIGINT || signal == SIGQUIT) && tcgetpgrp(terminal.get()) == getpgrp();
      if (!is_from_terminal) kill(child, signal);
    }));
  }
  loop.run();
  manager.remove_job(key);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace memwarden
