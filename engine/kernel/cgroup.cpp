#include "kernel/cgroup.hpp"

#include <dirent.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <format>

#include "base/file.hpp"
#include "kernel/hierarchy.hpp"
#include "kernel/keyed_file.hpp"
#include "kernel/procfs.hpp"

namespace memwarden {
namespace {

// A job may build any tree below its cgroup. cgroup.kill reaches what the walk does not.
constexpr std::size_t max_walked_cgroups = 1024;

Result<Bytes> read_size(const Fd& file) {
  std::array<char, 32> buffer{};
  return read_from_start(file, buffer).and_then([](std::string_view text) -> Result<Bytes> {
    const auto size = parse_limit(text);
    return size ? Result<Bytes>{*size} : std::unexpected{std::errc::bad_message};
  });
}

class LinuxCgroup final : public Cgroup {
 public:
  LinuxCgroup(const SdEventLoop& loop, std::string path, std::uint64_t inode, Fd directory, Fd current)
      : loop_(loop),
        path_(std::move(path)),
        inode_(inode),
        directory_(std::move(directory)),
        current_(std::move(current)) {}

  [[nodiscard]] const std::string& get_path() const override { return path_; }
  [[nodiscard]] std::uint64_t get_inode() const override { return inode_; }

  [[nodiscard]] Result<Bytes> read_current() const override { return read_size(current_); }

  Result<MemoryTotals> read_totals() override {
    const auto current = read_current();
    if (!current) return std::unexpected{current.error()};
    if (!peak_ && has_peak_file_) {
      peak_ = open_entry("memory.peak", O_RDWR);
      if (!peak_) peak_ = open_entry("memory.peak");
      if (!peak_ && errno != ENOENT) return get_errno_result();
      has_peak_file_ = static_cast<bool>(peak_);
    }
    return MemoryTotals{.current = *current, .peak = read_size(peak_).value_or(Bytes::unlimited())};
  }

  bool reset_peak() override { return can_reset_peak_ = can_reset_peak_ && write_all(peak_, "reset"); }

  Result<MemoryStat> read_stat() override {
    std::array<char, 8192> buffer;  // NOLINT(*-member-init): filled by the read
    return read_from_start(open_once(stat_, "memory.stat"), buffer).transform(parse_memory_stat);
  }

  [[nodiscard]] Result<Bytes> read_swap_current() const override {
    return read_optional_size("memory.swap.current", Bytes{});
  }

  [[nodiscard]] Bytes read_declared_size() const override {
    Bytes size = Bytes::unlimited();
    for (const char* name : {"memory.high", "memory.low", "memory.min"}) {
      if (const Bytes value = read_size(open_entry(name)).value_or(Bytes{}); value > Bytes{})
        size = std::min(size, value);
    }
    return size;
  }

  [[nodiscard]] std::optional<double> read_pressure() const override {
    return parse_full_pressure(read_all(open_entry("memory.pressure")));
  }

  Result<MemoryEvents> read_events() override {
    std::array<char, 256> buffer{};
    return read_from_start(open_once(events_, "memory.events"), buffer).transform([](std::string_view text) {
      MemoryEvents events;
      std::int64_t max_count = 0;
      read_keys(text, {{"high", &events.limit_count}, {"max", &max_count}, {"oom_kill", &events.oom_kill}});
      events.limit_count += max_count;
      return events;
    });
  }

  Result<bool> read_populated() override {
    std::array<char, 128> buffer{};
    return read_from_start(open_once(population_, "cgroup.events"), buffer).transform([](std::string_view text) {
      return read_key(text, "populated") == 1;
    });
  }

  [[nodiscard]] bool has_local_oom() const override {
    const std::string events = read_all(open_entry("memory.events.local"));
    return events.empty() || read_key(events, "oom") > 0 || read_key(events, "oom_kill") > 0 ||
           read_key(events, "oom_group_kill") > 0;
  }

  [[nodiscard]] Result<Bytes> read_limit(LimitFile file) const override {
    const char* name = limit_file_names.at(std::to_underlying(file));
    return file == LimitFile::swap ? read_optional_size(name, Bytes::unlimited()) : read_size(open_entry(name));
  }

  [[nodiscard]] Result<void> write_limit(LimitFile file, Bytes value) const override {
    const Fd limit_file = open_entry(limit_file_names.at(std::to_underlying(file)), O_WRONLY);
    if (!limit_file && errno == ENOENT && file == LimitFile::swap) return {};
    if (!write_all(limit_file, value.is_limited() ? std::to_string(value.count) : "max")) return get_errno_result();
    return {};
  }

  Result<SubscriptionHandle> watch_events(Handler handler) override {
    return watch_file(open_once(events_, "memory.events"), std::move(handler));
  }

  Result<SubscriptionHandle> watch_population(Handler handler) override {
    return watch_file(open_once(population_, "cgroup.events"), std::move(handler));
  }

  Result<SubscriptionHandle> watch_limits(std::function<void(std::optional<LimitFile>)> handler) override {
    return loop_.watch_directory(std::format("/proc/self/fd/{}", directory_.get()), IN_CLOSE_WRITE,
                                 [handler = std::move(handler)](std::string_view name) {
                                   if (name.empty()) handler(std::nullopt);
                                   for (const LimitFile file : managed_limit_files) {
                                     if (name == limit_file_names.at(std::to_underlying(file))) handler(file);
                                   }
                                 });
  }

  [[nodiscard]] std::vector<pid_t> list_processes() const override {
    std::vector<pid_t> pids;
    std::vector<std::string> paths{"."};
    for (std::size_t index = 0; index < paths.size() && index < max_walked_cgroups; ++index) {
      const std::string path = paths[index];
      for (const std::string_view line : split(read_all(open_entry((path + "/cgroup.procs").c_str())), "\n")) {
        if (const pid_t pid = parse_integer_prefix<pid_t>(line).value_or(0); pid > 0) pids.push_back(pid);
      }
      for (const std::string& child :
           list_directory(directory_.get(), path.c_str(), DT_DIR).value_or(std::vector<std::string>{})) {
        paths.push_back(std::format("{}/{}", path, child));
      }
    }
    return pids;
  }

  void send_signal(pid_t pid, int signal) const override {
    signal_process_if(pid, signal, [&] { return is_within_path(read_cgroup_path(pid), path_) && read_current(); });
  }

  void kill() const override {
    if (write_all(open_entry("cgroup.kill", O_WRONLY), "1")) return;
    for (const pid_t pid : list_processes()) send_signal(pid, SIGKILL);
  }

 private:
  [[nodiscard]] Fd open_entry(const char* name, int flags = O_RDONLY) const {
    return open_at(directory_.get(), name, flags);
  }

  const Fd& open_once(Fd& file, const char* name) const {
    if (!file) file = open_entry(name);
    return file;
  }

  // A kernel without swap accounting has no memory.swap files.
  [[nodiscard]] Result<Bytes> read_optional_size(const char* name, Bytes if_absent) const {
    const auto size = read_size(open_entry(name));
    return !size && is_removed(size.error()) && read_current() ? if_absent : size;
  }

  [[nodiscard]] Result<SubscriptionHandle> watch_file(const Fd& file, Handler handler) const {
    if (!file) return get_errno_result();
    return loop_.watch_descriptor(file.get(), EPOLLPRI, std::move(handler));
  }

  const SdEventLoop& loop_;
  std::string path_;
  std::uint64_t inode_;
  Fd directory_, current_;
  Fd peak_, stat_, events_, population_;  // opened at first use
  bool has_peak_file_ = true;
  bool can_reset_peak_ = true;
};

}  // namespace

Result<CgroupHandle> open_linux_cgroup(const SdEventLoop& loop, const std::string& path) {
  Fd directory = open_at(AT_FDCWD, path.c_str(), O_PATH | O_DIRECTORY);
  struct stat status{};
  if (!directory && errno == ENOTDIR) errno = ENOENT;
  if (!directory || fstat(directory.get(), &status) != 0) return get_errno_result();
  Fd current = open_at(directory.get(), "memory.current", O_RDONLY);
  if (!current) return get_errno_result();
  return std::make_shared<LinuxCgroup>(loop, path, status.st_ino, std::move(directory), std::move(current));
}

}  // namespace memwarden
