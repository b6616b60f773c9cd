#include "pool/subprocess_reader.hpp"

#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <format>
#include <iostream>
#include <system_error>

#include "base/file.hpp"
#include "memwarden/units.hpp"

namespace memwarden::pool {
namespace {

constexpr int idle_notice_timeout_ms = 5000;
constexpr std::size_t read_size = std::size_t{64} << 10U;

// The destructor kills and reaps a child that has not been waited for.
class ChildProcess {
 public:
  ChildProcess(std::vector<std::string>& arguments, const Fd& standard_output, const Fd& standard_error) {
    std::vector<char*> argv;
    argv.reserve(arguments.size() + 1);
    for (std::string& argument : arguments) argv.push_back(argument.data());
    argv.push_back(nullptr);
    posix_spawn_file_actions_t actions{};
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, standard_output.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, standard_error.get(), STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    const int error = posix_spawnp(&pid_, argv.front(), &actions, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error == ENOENT) {
      throw std::runtime_error{
          std::format("{} is not in PATH; run this command on an HTCondor access point", arguments.front())};
    }
    if (error != 0) throw std::system_error{error, std::generic_category(), "cannot run " + arguments.front()};
  }
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() {
    if (pid_ == 0) return;
    kill(pid_, SIGKILL);
    wait_for_exit();
  }

  // Returns the status as waitpid() reports it.
  int wait_for_exit() {
    int status = 0;
    waitpid(std::exchange(pid_, 0), &status, 0);
    return status;
  }

 private:
  pid_t pid_ = 0;
};

void read_lines(const Fd& input, const std::string& program, const std::function<void(std::string_view)>& visit_line) {
  std::vector<char> buffer(read_size);
  std::string partial_line;
  for (bool has_printed_notice = false;;) {
    pollfd descriptor{.fd = input.get(), .events = POLLIN};
    if (!has_printed_notice && poll(&descriptor, 1, idle_notice_timeout_ms) == 0) {
      std::cerr << std::format("memwarden: waiting for {}\n", program);
      has_printed_notice = true;
    }
    const ssize_t byte_count = read(input.get(), buffer.data(), buffer.size());
    if (byte_count < 0) throw std::system_error{errno, std::generic_category(), "cannot read from " + program};
    if (byte_count == 0) break;
    for (std::string_view remaining{buffer.data(), static_cast<std::size_t>(byte_count)}; !remaining.empty();) {
      const std::size_t line_end = remaining.find('\n');
      partial_line += remaining.substr(0, std::min(line_end, max_line_length - partial_line.size()));
      if (line_end == std::string_view::npos) break;
      visit_line(partial_line);
      partial_line.clear();
      remaining.remove_prefix(line_end + 1);
    }
  }
  if (!partial_line.empty()) visit_line(partial_line);
}

// The start of the file as one printable line.
std::string read_error_text(const Fd& file) {
  std::array<char, 600> buffer{};
  std::string text;
  for (const std::string_view word : split(read_from_start(file, buffer).value_or(""), " \t\n"))
    text += (text.empty() ? ": " : " ") + escape_text(word);
  return text;
}

}  // namespace

void read_command_lines(std::vector<std::string> arguments, const std::function<void(std::string_view)>& visit_line) {
  const std::string& program = arguments.front();
  // A file, unlike a second pipe, never blocks the child.
  const Fd error_file{memfd_create("stderr", MFD_CLOEXEC)};
  std::array<int, 2> pipe_ends{};
  if (!error_file || pipe2(pipe_ends.data(), O_CLOEXEC) != 0)
    throw std::system_error{errno, std::generic_category(), "cannot run " + program};
  const Fd read_end{pipe_ends[0]};
  ChildProcess child{arguments, Fd{pipe_ends[1]}, error_file};
  read_lines(read_end, program, visit_line);

  const int status = child.wait_for_exit();
  if (status == 0) return;
  const std::string outcome = WIFSIGNALED(status) ? "was killed by " + format_signal(WTERMSIG(status))
                                                  : std::format("exited with status {}", WEXITSTATUS(status));
  throw std::runtime_error{std::format("{} {}{}", program, outcome, read_error_text(error_file))};
}

}  // namespace memwarden::pool
