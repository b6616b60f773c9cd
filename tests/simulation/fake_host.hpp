// Host, on FakeKernel and the virtual clock, with injected delays and errors.
#pragma once

#include "simulation/fake_kernel.hpp"

namespace memwarden::simulation {

// The other programs on the node.
class HostServices : public Interface {
 public:
  struct Reply {
    CommandResult result;
    Duration latency{};
  };
  // Handles one line from a client, and returns the reply with its delay.
  using LineHandler = std::function<std::pair<std::string, Duration>(std::string_view line)>;

  virtual Reply run_command(const std::vector<std::string>& command) = 0;
  virtual Reply query_container_engine(std::string_view request) = 0;
  // Empty if nothing listens on `port`. A handler's empty reply closes the connection.
  virtual LineHandler accept_connection(std::uint16_t port) = 0;
};

struct HostFaults {
  Time out_of_descriptors_until;
  std::int64_t error_percent = 0;  // of the calls that open a file
  Duration max_task_delay = 2ms;
};

class FakeHost final : public Host, private ProcessTable {
 public:
  FakeHost(VirtualClock& clock, Random& random, FakeKernel& kernel, HostServices& services, std::int64_t cpu_count);

  // True if the next open is to fail.
  [[nodiscard]] bool draw_open_error() const;

  [[nodiscard]] Time get_time() const override { return clock_.get_time(); }
  [[nodiscard]] WallTime get_wall_time() const override { return WallTime{500'000h} + get_time().time_since_epoch(); }
  std::unique_ptr<Timer> add_timer(Handler handler) override;
  SubscriptionHandle add_deferred(Handler handler) override;
  std::unique_ptr<TaskQueue> make_task_queue(std::size_t thread_count) override;

  [[nodiscard]] const SystemInfo& get_system_info() const override { return system_info_; }
  [[nodiscard]] const ProcessTable& get_processes() const override { return *this; }
  std::uint64_t make_random_number() override { return random_.draw_bits(); }
  [[nodiscard]] const std::string& get_cgroup_mount() const override { return mount_; }
  [[nodiscard]] Result<CgroupHandle> open_cgroup(const std::string& path) const override;
  Result<NodeSample> read_node_memory() override;
  [[nodiscard]] std::optional<double> read_node_pressure() const override { return std::nullopt; }
  SubscriptionHandle watch_node_pressure(Percent /*threshold*/, Handler /*handler*/) override { return nullptr; }

  [[nodiscard]] Result<std::string> read_file(const std::string& path, std::size_t max_size) const override;
  [[nodiscard]] Result<uid_t> get_owner(const std::string& path) const override;
  [[nodiscard]] Result<void> replace_file(const std::string& path, std::string_view text, mode_t mode) const override;
  void remove_file(const std::string& path) const override { kernel_.files.erase(path); }
  [[nodiscard]] Result<std::vector<std::string>> list_directory(const std::string& path, EntryType type) const override;
  Result<SubscriptionHandle> watch_directory(const std::string& path, DirectoryEvents events,
                                             std::function<void(std::string_view)> handler) override;

  std::unique_ptr<Connection> connect_socket(const SocketAddress& address, ConnectionHandlers handlers) override;
  [[nodiscard]] CommandResult run_command(std::vector<std::string> command, std::string_view input, Duration timeout,
                                          const std::stop_token& stop) const override;
  [[nodiscard]] Result<std::string> send_request(const std::string& socket_path,
                                                 std::string_view request) const override;
  [[nodiscard]] std::expected<void, std::string> set_unit_memory_max(const std::string& /*unit*/,
                                                                     Bytes /*limit*/) const override {
    return {};
  }

  HostFaults faults;

 private:
  class FakeTaskQueue;

  [[nodiscard]] std::optional<FakeProcess> read_process(pid_t pid) const;
  [[nodiscard]] std::vector<pid_t> find_by_name(std::string_view name) const override;
  [[nodiscard]] std::optional<ProcessStatus> read_status(pid_t pid) const override;
  [[nodiscard]] std::vector<pid_t> list_children(pid_t pid) const override;
  [[nodiscard]] std::vector<std::string> read_arguments(pid_t pid) const override;
  [[nodiscard]] bool has_environment_variable(pid_t pid, std::string_view name) const override;
  [[nodiscard]] std::string read_cgroup_path(pid_t pid) const override;
  [[nodiscard]] std::string read_working_directory(pid_t pid) const override;
  [[nodiscard]] std::optional<SocketAddress> find_listener(pid_t pid, std::uint16_t port) const override;
  [[nodiscard]] bool has_driver_handle(pid_t /*pid*/) const override { return false; }
  [[nodiscard]] std::optional<Bytes> read_lazy_free(pid_t /*pid*/) const override { return Bytes{}; }
  void send_signal(const ProcessId& process, int signal) const override;

  VirtualClock& clock_;
  Random& random_;
  FakeKernel& kernel_;
  HostServices& services_;
  SystemInfo system_info_;
  std::string mount_{FakeKernel::mount};
  mutable Duration blocked_time_{};  // of the task that is running
};

}  // namespace memwarden::simulation
