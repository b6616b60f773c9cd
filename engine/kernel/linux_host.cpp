#include "kernel/linux_host.hpp"

#include <dirent.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <format>
#include <random>

#include "kernel/cgroup.hpp"
#include "kernel/connection.hpp"
#include "kernel/hierarchy.hpp"
#include "kernel/keyed_file.hpp"
#include "kernel/meminfo.hpp"
#include "kernel/procfs.hpp"
#include "kernel/subprocess.hpp"
#include "kernel/systemd.hpp"
#include "kernel/thread_pool.hpp"

namespace memwarden {
namespace {

constexpr Duration request_timeout = std::chrono::seconds{10};

SystemInfo read_system_info() {
  const Bytes page_size{sysconf(_SC_PAGESIZE)};
  return {.page_size = page_size,
          .huge_page_size =
              parse_limit(read_file("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size")).value_or(page_size),
          .cpu_count = sysconf(_SC_NPROCESSORS_ONLN)};
}

class PressureSubscription final : public Subscription {
 public:
  PressureSubscription(Fd trigger, SubscriptionHandle watch) : trigger_(std::move(trigger)), watch_(std::move(watch)) {}
  void set_enabled(bool is_enabled) override { watch_->set_enabled(is_enabled); }

 private:
  Fd trigger_;
  SubscriptionHandle watch_;
};

class LinuxHost final : public Host {
 public:
  explicit LinuxHost(const SdEventLoop& loop) : loop_(loop) {}

  [[nodiscard]] Time get_time() const override { return get_monotonic_time(); }
  [[nodiscard]] WallTime get_wall_time() const override {
    return std::chrono::floor<Duration>(std::chrono::system_clock::now());
  }
  std::unique_ptr<Timer> add_timer(Handler handler) override { return loop_.add_timer(std::move(handler)); }
  SubscriptionHandle add_deferred(Handler handler) override { return loop_.add_deferred(std::move(handler)); }
  std::unique_ptr<TaskQueue> make_task_queue(std::size_t thread_count) override {
    return make_thread_pool(loop_, thread_count);
  }

  [[nodiscard]] const SystemInfo& get_system_info() const override { return system_info_; }
  [[nodiscard]] const ProcessTable& get_processes() const override { return get_procfs(); }
  std::uint64_t make_random_number() override { return std::uniform_int_distribution<std::uint64_t>{}(entropy_); }

  [[nodiscard]] const std::string& get_cgroup_mount() const override { return memwarden::get_cgroup_mount(); }
  [[nodiscard]] Result<CgroupHandle> open_cgroup(const std::string& path) const override {
    return open_linux_cgroup(loop_, path);
  }
  Result<NodeSample> read_node_memory() override { return meminfo_.read_sample(get_time()); }
  [[nodiscard]] std::optional<double> read_node_pressure() const override { return memwarden::read_node_pressure(); }

  SubscriptionHandle watch_node_pressure(Percent threshold, Handler handler) override {
    Fd trigger = open_pressure_trigger(threshold);
    if (!trigger) return nullptr;
    auto watch = loop_.watch_descriptor(trigger.get(), EPOLLPRI, std::move(handler));
    return watch ? std::make_unique<PressureSubscription>(std::move(trigger), std::move(*watch)) : nullptr;
  }

  [[nodiscard]] Result<std::string> read_file(const std::string& path, std::size_t max_size) const override {
    // O_PATH, since opening a FIFO or a device can block or have side effects.
    const Fd entry = open_at(AT_FDCWD, path.c_str(), O_PATH | O_NOFOLLOW);
    struct stat status{};
    if (!entry || fstat(entry.get(), &status) != 0) return get_errno_result();
    if (!S_ISREG(status.st_mode)) return std::unexpected{std::errc::invalid_argument};
    const Fd file = open_file(std::format("/proc/self/fd/{}", entry.get()), O_RDONLY | O_NONBLOCK);
    if (!file) return get_errno_result();
    return read_all(file, max_size);
  }

  [[nodiscard]] Result<uid_t> get_owner(const std::string& path) const override {
    struct stat status{};
    if (lstat(path.c_str(), &status) != 0) return get_errno_result();
    return status.st_uid;
  }

  [[nodiscard]] Result<void> replace_file(const std::string& path, std::string_view text, mode_t mode) const override {
    if (!memwarden::replace_file(path, text, mode)) return get_errno_result();
    return {};
  }

  void remove_file(const std::string& path) const override { unlink(path.c_str()); }

  [[nodiscard]] Result<std::vector<std::string>> list_directory(const std::string& path,
                                                                EntryType type) const override {
    return memwarden::list_directory(AT_FDCWD, path.c_str(), type == EntryType::directory ? DT_DIR : DT_REG);
  }

  Result<SubscriptionHandle> watch_directory(const std::string& path, DirectoryEvents events,
                                             std::function<void(std::string_view)> handler) override {
    constexpr std::array<std::uint32_t, 3> masks{IN_CREATE | IN_DELETE, IN_CREATE | IN_DELETE | IN_CLOSE_WRITE,
                                                 IN_MOVED_TO};
    return loop_.watch_directory(path, masks.at(std::to_underlying(events)), std::move(handler));
  }

  std::unique_ptr<Connection> connect_socket(const SocketAddress& address, ConnectionHandlers handlers) override {
    return connect_tcp_socket(loop_, address, std::move(handlers));
  }

  [[nodiscard]] CommandResult run_command(std::vector<std::string> command, std::string_view input, Duration timeout,
                                          const std::stop_token& stop) const override {
    return run_subprocess(std::move(command), input, timeout, stop);
  }

  [[nodiscard]] Result<std::string> send_request(const std::string& socket_path,
                                                 std::string_view request) const override {
    return send_unix_request(socket_path, request, request_timeout);
  }

  [[nodiscard]] std::expected<void, std::string> set_unit_memory_max(const std::string& unit,
                                                                     Bytes limit) const override {
    return memwarden::set_unit_memory_max(unit, limit);
  }

 private:
  const SdEventLoop& loop_;
  SystemInfo system_info_ = read_system_info();
  MeminfoReader meminfo_;
  std::random_device entropy_;
};

}  // namespace

std::unique_ptr<Host> make_linux_host(const SdEventLoop& loop) { return std::make_unique<LinuxHost>(loop); }

}  // namespace memwarden
