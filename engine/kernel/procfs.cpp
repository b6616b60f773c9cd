#include "kernel/procfs.hpp"

#include <dirent.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <format>
#include <ranges>
#include <set>

#include "base/file.hpp"
#include "kernel/hierarchy.hpp"
#include "kernel/keyed_file.hpp"

namespace memwarden {
namespace {

std::string get_proc_path(pid_t pid, std::string_view name) { return std::format("/proc/{}/{}", pid, name); }

std::vector<std::string> read_string_list(pid_t pid, std::string_view name) {
  const std::string text = read_all(open_file(get_proc_path(pid, name), O_RDONLY), 65536);
  return split(text, {"\0", 1}) | std::ranges::to<std::vector<std::string>>();
}

std::vector<std::string> list_descriptor_paths(pid_t pid) {
  const std::string directory = get_proc_path(pid, "fd/");
  auto paths = list_directory(AT_FDCWD, directory.c_str(), DT_LNK).value_or(std::vector<std::string>{});
  for (std::string& path : paths) path.insert(0, directory);
  return paths;
}

std::string read_link_target(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::read_symlink(path, ignored);
}

bool is_driver_handle(const std::string& path) {
  const std::string target = read_link_target(path);
  if (target.starts_with("socket:")) {
    std::array<char, 32> protocol{};
    getxattr(path.c_str(), "system.sockprotoname", protocol.data(), protocol.size() - 1);
    constexpr std::array<std::string_view, 3> protocols_with_rings{"PACKET", "XDP", "RDS"};
    return std::ranges::contains(protocols_with_rings, std::string_view{protocol.data()});
  }
  constexpr std::array<std::string_view, 9> ordinary_devices{"/dev/null",   "/dev/zero", "/dev/full",
                                                             "/dev/random", "/dev/tty",  "/dev/urandom",
                                                             "/dev/pt",     "/dev/shm/", "/dev/console"};
  const bool is_ordinary =
      std::ranges::any_of(ordinary_devices, [&](std::string_view name) { return target.starts_with(name); });
  return (target.starts_with("/dev/") && !is_ordinary) || target.starts_with("/dmabuf:");
}

class Procfs final : public ProcessTable {
 public:
  [[nodiscard]] std::vector<pid_t> find_by_name(std::string_view name) const override {
    std::vector<pid_t> pids;
    for (const std::string& entry : list_directory(AT_FDCWD, "/proc", DT_DIR).value_or(std::vector<std::string>{})) {
      const auto pid = parse_integer_prefix<pid_t>(entry);
      if (pid && read_file(get_proc_path(*pid, "comm")) == std::format("{}\n", name)) pids.push_back(*pid);
    }
    return pids;
  }

  [[nodiscard]] std::optional<ProcessStatus> read_status(pid_t pid) const override {
    // The process chooses its name, so the fields of `stat` are counted from the last parenthesis.
    const std::string stat = read_file(get_proc_path(pid, "stat"));
    const std::size_t name_start = stat.find('(');
    const std::size_t name_end = stat.rfind(')');
    if (name_start == std::string::npos || name_end == std::string::npos) return std::nullopt;
    const auto fields = split(std::string_view{stat}.substr(name_end + 1), " ");
    constexpr std::size_t parent_index = 1;
    constexpr std::size_t start_time_index = 19;
    if (fields.size() <= start_time_index) return std::nullopt;

    ProcessStatus process{
        .id = {.pid = pid, .start_ticks = parse_integer_prefix<std::uint64_t>(fields[start_time_index]).value_or(0)},
        .parent = parse_integer_prefix<pid_t>(fields[parent_index]).value_or(0),
        .real_uid = static_cast<uid_t>(-1),
        .name = stat.substr(name_start + 1, name_end - name_start - 1)};
    for (const std::string_view line : split(read_file(get_proc_path(pid, "status")), "\n")) {
      const std::string_view value = line.substr(line.find(':') + 1);
      const auto parse_mask = [&] { return parse_integer_prefix<std::uint64_t>(value, 16).value_or(0); };
      if (line.starts_with("Uid:")) process.real_uid = parse_integer_prefix<uid_t>(value).value_or(process.real_uid);
      if (line.starts_with("ShdPnd:")) process.pending_signals = parse_mask();
      if (line.starts_with("SigCgt:")) process.caught_signals = parse_mask();
      if (line.starts_with("SigBlk:")) process.blocked_signals = parse_mask();
    }
    return process;
  }

  [[nodiscard]] std::vector<pid_t> list_children(pid_t pid) const override {
    std::vector<pid_t> children;
    for (const std::string_view child :
         split(read_file(get_proc_path(pid, std::format("task/{}/children", pid))), " ")) {
      children.push_back(parse_integer_prefix<pid_t>(child).value_or(0));
    }
    return children;
  }

  [[nodiscard]] std::vector<std::string> read_arguments(pid_t pid) const override {
    return read_string_list(pid, "cmdline");
  }

  [[nodiscard]] bool has_environment_variable(pid_t pid, std::string_view name) const override {
    return std::ranges::any_of(
        read_string_list(pid, "environ"),
        [prefix = std::format("{}=", name)](const std::string& entry) { return entry.starts_with(prefix); });
  }

  [[nodiscard]] std::string read_cgroup_path(pid_t pid) const override { return memwarden::read_cgroup_path(pid); }

  [[nodiscard]] std::string read_working_directory(pid_t pid) const override {
    return read_link_target(get_proc_path(pid, "cwd"));
  }

  [[nodiscard]] std::optional<SocketAddress> find_listener(pid_t pid, std::uint16_t port) const override {
    const auto open_files =
        list_descriptor_paths(pid) | std::views::transform(read_link_target) | std::ranges::to<std::set>();
    const std::string port_suffix = std::format(":{:04X}", port);
    for (const char* table_name : {"net/tcp", "net/tcp6"}) {
      for (const std::string_view line : split(read_file(get_proc_path(pid, table_name)), "\n")) {
        if (!line.contains(port_suffix)) continue;
        const auto fields = split(line, " ");
        constexpr std::string_view listening_state = "0A";
        if (fields.size() > 9 && fields[3] == listening_state && fields[1].ends_with(port_suffix) &&
            open_files.contains(std::format("socket:[{}]", fields[9]))) {
          return SocketAddress{.host = std::string{fields[1].substr(0, fields[1].size() - port_suffix.size())},
                               .port = port};
        }
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] bool has_driver_handle(pid_t pid) const override {
    return std::ranges::any_of(list_descriptor_paths(pid), is_driver_handle);
  }

  [[nodiscard]] std::optional<Bytes> read_lazy_free(pid_t pid) const override {
    return read_key(read_file(get_proc_path(pid, "smaps_rollup")), "LazyFree").transform([](std::int64_t kib) {
      return 1_KiB * kib;
    });
  }

  void send_signal(const ProcessId& process, int signal) const override {
    signal_process_if(process.pid, signal,
                      [&] { return read_status(process.pid).value_or(ProcessStatus{}).id == process; });
  }
};

}  // namespace

const ProcessTable& get_procfs() {
  static const Procfs procfs;
  return procfs;
}

void signal_process_if(pid_t pid, int signal, const std::function<bool()>& is_expected) {
  const Fd process{static_cast<int>(syscall(SYS_pidfd_open, pid, 0))};
  if (process && is_expected()) syscall(SYS_pidfd_send_signal, process.get(), signal, nullptr, 0);
}

}  // namespace memwarden
