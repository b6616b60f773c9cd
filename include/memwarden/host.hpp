// All that daemon/ and batch/ use of the operating system. kernel/ implements it for Linux, and tests/simulation
// implements it on a virtual clock.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "memwarden/counters.hpp"
#include "memwarden/process_status.hpp"
#include "memwarden/result.hpp"
#include "memwarden/sample.hpp"

namespace memwarden {

// A base for interfaces, which are neither copied nor moved.
class Interface {
 public:
  Interface() = default;
  Interface(const Interface&) = delete;
  Interface& operator=(const Interface&) = delete;
  virtual ~Interface() = default;
};

using Handler = std::function<void()>;

// Its handler runs on the event loop until it is destroyed. A handler may destroy its own subscription or timer.
class Subscription : public Interface {
 public:
  virtual void set_enabled(bool is_enabled) = 0;
};
using SubscriptionHandle = std::unique_ptr<Subscription>;

class Timer : public Interface {
 public:
  // Replaces any earlier schedule. Time::max() cancels it.
  virtual void schedule(Time time) = 0;
};

// Runs blocking calls off the event loop. Destroying it drops the tasks that have not started and all results, so
// its owner declares it after everything that the completions use.
class TaskQueue : public Interface {
 public:
  // `work` takes a std::stop_token and must not throw. `complete` takes its result, on the event loop.
  template <typename Work, typename Complete>
  void post(Work work, Complete complete) {
    enqueue(
        [work = std::move(work), complete = std::move(complete)](const std::stop_token& stop) mutable -> Completion {
          return [complete = std::move(complete), result = work(stop)] mutable { complete(std::move(result)); };
        });
  }

 protected:
  using Completion = std::move_only_function<void()>;
  using Task = std::move_only_function<Completion(const std::stop_token&)>;
  virtual void enqueue(Task task) = 0;
};

class EventLoop : public Interface {
 public:
  [[nodiscard]] virtual Time get_time() const = 0;
  [[nodiscard]] virtual WallTime get_wall_time() const = 0;
  virtual std::unique_ptr<Timer> add_timer(Handler handler) = 0;
  // Each set_enabled(true) runs `handler` once, after the current handler has returned.
  virtual SubscriptionHandle add_deferred(Handler handler) = 0;
  // Its threads start at once, since none could be created when memory is short.
  virtual std::unique_ptr<TaskQueue> make_task_queue(std::size_t thread_count) = 0;
};

// One cgroup, held by its directory, since names are reused. An error for which is_removed() is false is transient.
// Only the const methods may be called off the event loop.
class Cgroup : public Interface {
 public:
  [[nodiscard]] virtual const std::string& get_path() const = 0;
  [[nodiscard]] virtual std::uint64_t get_inode() const = 0;

  [[nodiscard]] virtual Result<Bytes> read_current() const = 0;
  virtual Result<MemoryTotals> read_totals() = 0;
  // Resets MemoryTotals::peak for this handle. False before Linux 6.12.
  virtual bool reset_peak() = 0;
  virtual Result<MemoryStat> read_stat() = 0;
  [[nodiscard]] virtual Result<Bytes> read_swap_current() const = 0;
  // The lowest of memory.high, and of memory.low and memory.min if they are set.
  [[nodiscard]] virtual Bytes read_declared_size() const = 0;
  // PSI's `full avg10`. Empty without PSI.
  [[nodiscard]] virtual std::optional<double> read_pressure() const = 0;
  // These two also clear the condition of their subscription.
  virtual Result<MemoryEvents> read_events() = 0;
  virtual Result<bool> read_populated() = 0;
  // False if every OOM kill in the subtree was at a nested limit.
  [[nodiscard]] virtual bool has_local_oom() const = 0;

  [[nodiscard]] virtual Result<Bytes> read_limit(LimitFile file) const = 0;
  // Blocks while the kernel reclaims down to `value`.
  [[nodiscard]] virtual Result<void> write_limit(LimitFile file, Bytes value) const = 0;

  virtual Result<SubscriptionHandle> watch_events(Handler handler) = 0;
  virtual Result<SubscriptionHandle> watch_population(Handler handler) = 0;
  // Reports each write, also the caller's. No file means that events were lost.
  virtual Result<SubscriptionHandle> watch_limits(std::function<void(std::optional<LimitFile>)> handler) = 0;

  // Of the subtree, as far as a bounded walk reaches.
  [[nodiscard]] virtual std::vector<pid_t> list_processes() const = 0;
  // Does nothing unless the process is still in the subtree.
  virtual void send_signal(pid_t pid, int signal) const = 0;
  virtual void kill() const = 0;
};
using CgroupHandle = std::shared_ptr<Cgroup>;

struct SocketAddress {
  std::string host;  // hexadecimal, as in /proc/net/tcp
  std::uint16_t port = 0;
};

// Every method may block behind the process, so none may be called on the event loop.
class ProcessTable : public Interface {
 public:
  [[nodiscard]] virtual std::vector<pid_t> find_by_name(std::string_view name) const = 0;
  [[nodiscard]] virtual std::optional<ProcessStatus> read_status(pid_t pid) const = 0;
  [[nodiscard]] virtual std::vector<pid_t> list_children(pid_t pid) const = 0;
  [[nodiscard]] virtual std::vector<std::string> read_arguments(pid_t pid) const = 0;
  [[nodiscard]] virtual bool has_environment_variable(pid_t pid, std::string_view name) const = 0;
  // These two are empty if the process has exited.
  [[nodiscard]] virtual std::string read_cgroup_path(pid_t pid) const = 0;
  [[nodiscard]] virtual std::string read_working_directory(pid_t pid) const = 0;
  // The address at which the process itself listens on `port`.
  [[nodiscard]] virtual std::optional<SocketAddress> find_listener(pid_t pid, std::uint16_t port) const = 0;
  // True if it has a device or socket open whose driver allocates buffers that no cgroup is charged for.
  [[nodiscard]] virtual bool has_driver_handle(pid_t pid) const = 0;
  // The pages that it has released with MADV_FREE and not written since.
  [[nodiscard]] virtual std::optional<Bytes> read_lazy_free(pid_t pid) const = 0;
  virtual void send_signal(const ProcessId& process, int signal) const = 0;
};

class Connection : public Interface {
 public:
  // False unless all of `data` fitted in the socket's buffer.
  virtual bool send(std::string_view data) = 0;
};

struct ConnectionHandlers {
  Handler on_connected;
  std::function<void(std::string_view data)> on_data;  // empty when the connection has closed or failed
};

enum class EntryType : std::uint8_t { file, directory };
enum class DirectoryEvents : std::uint8_t { entries, entries_and_writes, renames };

// What it printed, or why it failed.
using CommandResult = std::expected<std::string, std::string>;

// The const methods may be called off the event loop.
class Host : public EventLoop {
 public:
  [[nodiscard]] virtual const SystemInfo& get_system_info() const = 0;
  [[nodiscard]] virtual const ProcessTable& get_processes() const = 0;
  virtual std::uint64_t make_random_number() = 0;

  [[nodiscard]] virtual const std::string& get_cgroup_mount() const = 0;
  // A cgroup without the memory controller counts as removed.
  [[nodiscard]] virtual Result<CgroupHandle> open_cgroup(const std::string& path) const = 0;
  virtual Result<NodeSample> read_node_memory() = 0;
  [[nodiscard]] virtual std::optional<double> read_node_pressure() const = 0;
  // Null without PSI.
  virtual SubscriptionHandle watch_node_pressure(Percent threshold, Handler handler) = 0;

  // Reads up to `max_size` bytes of a regular file, and follows no final symbolic link, since a job may own `path`.
  [[nodiscard]] virtual Result<std::string> read_file(const std::string& path, std::size_t max_size) const = 0;
  [[nodiscard]] virtual Result<uid_t> get_owner(const std::string& path) const = 0;
  // Readers see the old content or the new, never a part.
  [[nodiscard]] virtual Result<void> replace_file(const std::string& path, std::string_view text,
                                                  mode_t mode) const = 0;
  virtual void remove_file(const std::string& path) const = 0;
  [[nodiscard]] virtual Result<std::vector<std::string>> list_directory(const std::string& path,
                                                                        EntryType type) const = 0;
  // `handler` gets the name of the entry, which is empty if events were lost.
  virtual Result<SubscriptionHandle> watch_directory(const std::string& path, DirectoryEvents events,
                                                     std::function<void(std::string_view name)> handler) = 0;

  // Null if it fails at once.
  virtual std::unique_ptr<Connection> connect_socket(const SocketAddress& address, ConnectionHandlers handlers) = 0;
  // These three block. Commands run without a shell.
  [[nodiscard]] virtual CommandResult run_command(std::vector<std::string> command, std::string_view input,
                                                  Duration timeout, const std::stop_token& stop) const = 0;
  [[nodiscard]] virtual Result<std::string> send_request(const std::string& socket_path,
                                                         std::string_view request) const = 0;
  // Sets MemoryMax until the next boot, so that a daemon-reload does not restore an older value.
  [[nodiscard]] virtual std::expected<void, std::string> set_unit_memory_max(const std::string& unit,
                                                                             Bytes limit) const = 0;
};

constexpr std::string_view get_base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }
constexpr std::string_view get_parent_path(std::string_view path) { return path.substr(0, path.rfind('/')); }
constexpr bool is_within_path(std::string_view path, std::string_view directory) {
  return !directory.empty() && path.starts_with(directory) &&
         (path.size() == directory.size() || path[directory.size()] == '/');
}

}  // namespace memwarden
