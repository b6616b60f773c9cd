#include "kernel/subprocess.hpp"

#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <format>
#include <system_error>

#include "base/file.hpp"

namespace memwarden {
namespace {

// Files in memory, unlike pipes, never make either side wait for the other.
Fd create_memory_file() { return Fd{memfd_create("subprocess", MFD_CLOEXEC)}; }

std::string read_memory_file(const Fd& file) {
  lseek(file.get(), 0, SEEK_SET);
  return read_all(file);
}

std::expected<pid_t, int> spawn_process(std::vector<std::string>& command, const std::array<Fd, 3>& streams) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int number = 0; const Fd& stream : streams) posix_spawn_file_actions_adddup2(&actions, stream.get(), number++);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

  pid_t pid = 0;
  const std::vector<char*> arguments = make_argument_vector(command);
  const int error = posix_spawnp(&pid, arguments.front(), &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return std::unexpected{error};
  return pid;
}

}  // namespace

std::vector<char*> make_argument_vector(std::vector<std::string>& arguments) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  return pointers;
}

CommandResult run_subprocess(std::vector<std::string> command, std::string_view input, Duration timeout,
                             const std::stop_token& stop) {
  const auto make_error = [&](std::string_view cause) {
    return std::unexpected{std::format("{}: {}", command.front(), cause)};
  };
  const std::array streams{create_memory_file(), create_memory_file(), create_memory_file()};
  const auto& [in, out, errors] = streams;
  if (!out || !errors || !write_all(in, input) || lseek(in.get(), 0, SEEK_SET) != 0)
    return make_error(get_errno_message());
  const auto pid = spawn_process(command, streams);
  if (!pid) return make_error(std::generic_category().message(pid.error()));

  const Fd process{static_cast<int>(syscall(SYS_pidfd_open, *pid, 0))};
  bool has_exited = false;
  {
    const std::stop_callback on_stop{stop, [&] { kill(-*pid, SIGKILL); }};
    pollfd exit{.fd = process.get(), .events = POLLIN};
    has_exited = TEMP_FAILURE_RETRY(poll(&exit, 1, static_cast<int>(timeout.count()))) > 0;
  }
  if (!has_exited) kill(-*pid, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(*pid, &status, 0));
  if (!has_exited) return make_error("timed out after " + format_duration(timeout));
  if (status == 0) return read_memory_file(out);
  const std::string output = read_memory_file(errors) + read_memory_file(out);
  const auto lines = split(output, "\n");
  return make_error(lines.empty() ? "failed" : lines.front().substr(0, 200));
}

}  // namespace memwarden
