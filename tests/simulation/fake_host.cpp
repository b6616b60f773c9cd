#include "simulation/fake_host.hpp"

#include <csignal>
#include <deque>
#include <format>
#include <ranges>

#include "base/file.hpp"

namespace memwarden::simulation {
namespace {

constexpr std::unexpected open_error{std::errc::too_many_files_open};
constexpr std::unexpected not_found_error{std::errc::no_such_file_or_directory};

template <typename Subscriber>
class NotifierSubscription final : public Subscription {
 public:
  explicit NotifierSubscription(std::shared_ptr<Subscriber> subscriber) : subscriber_(std::move(subscriber)) {}
  void set_enabled(bool is_enabled) override { subscriber_->is_enabled = is_enabled; }

 private:
  std::shared_ptr<Subscriber> subscriber_;
};

template <typename Subscriber>
SubscriptionHandle make_subscription(std::shared_ptr<Subscriber> subscriber) {
  return std::make_unique<NotifierSubscription<Subscriber>>(std::move(subscriber));
}

class FakeTimer final : public Timer, public Subscription {
 public:
  FakeTimer(VirtualClock& clock, Handler handler) : state_(std::make_shared<State>(clock, std::move(handler))) {}

  void schedule(Time time) override {
    state_->due_time = time;
    arm_event(state_);
  }
  void set_enabled(bool is_enabled) override { schedule(is_enabled ? state_->clock.get_time() : Time::max()); }

 private:
  struct State {
    VirtualClock& clock;
    Handler handler;
    Time due_time = Time::max();
    Time event_time = Time::max();  // of the earliest event in the clock's queue
  };

  static void arm_event(const std::shared_ptr<State>& state) {
    if (state->due_time >= state->event_time) return;
    state->event_time = state->due_time;
    state->clock.call_after(state->due_time - state->clock.get_time(),
                            [weak = std::weak_ptr{state}, time = state->due_time] {
                              const auto current = weak.lock();
                              if (!current || current->event_time != time) return;
                              current->event_time = Time::max();
                              if (current->due_time > current->clock.get_time()) {
                                arm_event(current);
                              } else {
                                current->due_time = Time::max();
                                current->handler();
                              }
                            });
  }

  std::shared_ptr<State> state_;
};

class OpenFakeCgroup final : public Cgroup {
 public:
  OpenFakeCgroup(const FakeHost& host, FakeKernel& kernel, FakeCgroupHandle cgroup)
      : host_(host), kernel_(kernel), cgroup_(std::move(cgroup)) {}

  [[nodiscard]] const std::string& get_path() const override { return cgroup_->path; }
  [[nodiscard]] std::uint64_t get_inode() const override { return cgroup_->inode; }

  [[nodiscard]] Result<Bytes> read_current() const override {
    const auto [anon, cache] = kernel_.sum_anon_and_cache(*cgroup_);
    return check_exists().transform([&] { return anon + cache; });
  }

  Result<MemoryTotals> read_totals() override {
    return open_once(is_peak_open_).and_then([&] { return read_current(); }).transform([&](Bytes current) {
      return MemoryTotals{.current = current, .peak = cgroup_->peak};
    });
  }

  bool reset_peak() override { return false; }

  Result<MemoryStat> read_stat() override {
    const auto [anon, cache] = kernel_.sum_anon_and_cache(*cgroup_);
    return open_once(is_stat_open_).transform([&] {
      return MemoryStat{.anon = anon,
                        .file = cache,
                        .inactive_anon = anon,
                        .inactive_file = cache,
                        .pgfault = cgroup_->pgfault,
                        .pgsteal = cgroup_->pgsteal};
    });
  }

  [[nodiscard]] Result<Bytes> read_swap_current() const override {
    return open_entry().transform([] { return Bytes{}; });
  }
  [[nodiscard]] Bytes read_declared_size() const override { return cgroup_->limits.high; }
  [[nodiscard]] std::optional<double> read_pressure() const override { return std::nullopt; }
  Result<MemoryEvents> read_events() override {
    return open_once(is_events_open_).transform([&] { return cgroup_->events; });
  }
  Result<bool> read_populated() override {
    return open_once(is_population_open_).transform([&] { return cgroup_->pid != 0; });
  }
  [[nodiscard]] bool has_local_oom() const override { return true; }

  [[nodiscard]] Result<Bytes> read_limit(LimitFile file) const override {
    return open_entry().transform(
        [&] { return file == LimitFile::oom_group ? Bytes{} : get_limit(cgroup_->limits, file); });
  }

  [[nodiscard]] Result<void> write_limit(LimitFile file, Bytes value) const override {
    return open_entry().transform([&] { kernel_.write_limit(cgroup_, file, value); });
  }

  Result<SubscriptionHandle> watch_events(Handler handler) override {
    return open_once(is_events_open_).transform([&] {
      return make_subscription(cgroup_->limit_events.subscribe(std::move(handler)));
    });
  }

  Result<SubscriptionHandle> watch_population(Handler handler) override {
    return open_once(is_population_open_).transform([&] {
      return make_subscription(cgroup_->population_events.subscribe(std::move(handler)));
    });
  }

  Result<SubscriptionHandle> watch_limits(std::function<void(std::optional<LimitFile>)> handler) override {
    return open_entry().transform(
        [&] { return make_subscription(cgroup_->write_events.subscribe(std::move(handler))); });
  }

  [[nodiscard]] std::vector<pid_t> list_processes() const override {
    return cgroup_->pid != 0 && open_entry() ? std::vector{cgroup_->pid} : std::vector<pid_t>{};
  }

  void send_signal(pid_t pid, int signal) const override {
    const auto on_signal = cgroup_->on_signal;
    if (pid == cgroup_->pid && on_signal && open_entry()) on_signal(signal);
  }

  void kill() const override {
    if (open_entry()) kernel_.exit_workload(cgroup_, ExitKind::signal);
  }

 private:
  [[nodiscard]] Result<void> check_exists() const {
    return cgroup_->is_removed ? std::unexpected{std::errc::no_such_device} : Result<void>{};
  }

  [[nodiscard]] Result<void> open_entry() const { return host_.draw_open_error() ? open_error : check_exists(); }

  Result<void> open_once(bool& is_open) const {
    const Result<void> result = is_open ? check_exists() : open_entry();
    is_open = is_open || result.has_value();
    return result;
  }

  const FakeHost& host_;
  FakeKernel& kernel_;
  FakeCgroupHandle cgroup_;
  bool is_peak_open_ = false, is_stat_open_ = false, is_events_open_ = false, is_population_open_ = false;
};

class FakeConnection final : public Connection {
 public:
  FakeConnection(VirtualClock& clock, HostServices::LineHandler server, ConnectionHandlers handlers)
      : clock_(clock),
        server_(std::move(server)),
        handlers_(std::make_shared<ConnectionHandlers>(std::move(handlers))) {
    clock.call_after(1ms, [weak = std::weak_ptr{handlers_}, is_accepted = static_cast<bool>(server_)] {
      if (const auto client = weak.lock()) is_accepted ? client->on_connected() : client->on_data({});
    });
  }

  bool send(std::string_view data) override {
    std::string replies;
    Duration latency = 1ms;
    for (const std::string_view line : split(data, "\n")) {
      const auto [reply, delay] = server_(line);
      replies += reply;
      latency += delay;
    }
    clock_.call_after(latency, [weak = std::weak_ptr{handlers_}, replies] {
      if (const auto client = weak.lock()) client->on_data(replies);
    });
    return true;
  }

 private:
  VirtualClock& clock_;
  HostServices::LineHandler server_;
  std::shared_ptr<ConnectionHandlers> handlers_;
};

}  // namespace

class FakeHost::FakeTaskQueue final : public TaskQueue {
 public:
  FakeTaskQueue(FakeHost& host, std::size_t thread_count) : state_(std::make_shared<State>(host, thread_count)) {}

 protected:
  void enqueue(Task task) override {
    state_->tasks.push_back(std::move(task));
    start_task(state_);
  }

 private:
  struct State {
    FakeHost& host;
    std::size_t idle_count;
    std::deque<Task> tasks;
  };

  static Duration draw_delay(const FakeHost& host) {
    return host.random_.draw_duration(0ms, host.faults.max_task_delay);
  }

  static void start_task(const std::shared_ptr<State>& state) {
    if (state->idle_count == 0 || state->tasks.empty()) return;
    --state->idle_count;
    state->host.clock_.call_after(draw_delay(state->host),
                                  [weak = std::weak_ptr{state}, task = std::move(state->tasks.front())] mutable {
                                    if (const auto current = weak.lock()) run_task(current, task);
                                  });
    state->tasks.pop_front();
  }

  static void run_task(const std::shared_ptr<State>& state, Task& task) {
    FakeHost& host = state->host;
    host.blocked_time_ = {};
    Completion completion = task({});
    host.clock_.call_after(host.blocked_time_ + draw_delay(host),
                           [weak = std::weak_ptr{state}, completion = std::move(completion)] mutable {
                             const auto current = weak.lock();
                             if (!current) return;
                             ++current->idle_count;
                             start_task(current);
                             completion();
                           });
  }

  std::shared_ptr<State> state_;
};

FakeHost::FakeHost(VirtualClock& clock, Random& random, FakeKernel& kernel, HostServices& services,
                   std::int64_t cpu_count)
    : clock_(clock), random_(random), kernel_(kernel), services_(services), system_info_{.cpu_count = cpu_count} {}

bool FakeHost::draw_open_error() const {
  return get_time() < faults.out_of_descriptors_until ||
         (faults.error_percent > 0 && random_.draw_percent(faults.error_percent));
}

std::unique_ptr<Timer> FakeHost::add_timer(Handler handler) {
  return std::make_unique<FakeTimer>(clock_, std::move(handler));
}
SubscriptionHandle FakeHost::add_deferred(Handler handler) {
  return std::make_unique<FakeTimer>(clock_, std::move(handler));
}
std::unique_ptr<TaskQueue> FakeHost::make_task_queue(std::size_t thread_count) {
  return std::make_unique<FakeTaskQueue>(*this, thread_count);
}

Result<CgroupHandle> FakeHost::open_cgroup(const std::string& path) const {
  if (draw_open_error()) return open_error;
  const FakeCgroupHandle cgroup = kernel_.find_cgroup(path);
  if (!cgroup) return not_found_error;
  return std::make_shared<OpenFakeCgroup>(*this, kernel_, cgroup);
}

Result<NodeSample> FakeHost::read_node_memory() {
  return NodeSample{.time = get_time(), .total = kernel_.get_total(), .available = kernel_.get_available()};
}

Result<std::string> FakeHost::read_file(const std::string& path, std::size_t max_size) const {
  if (draw_open_error()) return open_error;
  const auto found = kernel_.files.find(path);
  if (found == kernel_.files.end()) return not_found_error;
  return found->second.text.substr(0, max_size);
}

Result<uid_t> FakeHost::get_owner(const std::string& path) const {
  const auto found = kernel_.files.find(path);
  return found == kernel_.files.end() ? 0 : found->second.owner;
}

Result<void> FakeHost::replace_file(const std::string& path, std::string_view text, mode_t /*mode*/) const {
  if (draw_open_error()) return open_error;
  kernel_.write_file(path, {.text = std::string{text}});
  return {};
}

Result<std::vector<std::string>> FakeHost::list_directory(const std::string& path, EntryType type) const {
  if (draw_open_error()) return open_error;
  if (type == EntryType::directory) return kernel_.list_children(path);
  std::vector<std::string> names;
  for (const std::string& file : kernel_.files | std::views::keys) {
    if (get_parent_path(file) == path) names.emplace_back(get_base_name(file));
  }
  return names;
}

Result<SubscriptionHandle> FakeHost::watch_directory(const std::string& path, DirectoryEvents /*events*/,
                                                     std::function<void(std::string_view)> handler) {
  if (draw_open_error()) return open_error;
  if (path.size() > mount_.size() && path.starts_with(mount_) && !kernel_.find_cgroup(path)) return not_found_error;
  return make_subscription(kernel_.directory_events[path].subscribe(std::move(handler)));
}

std::unique_ptr<Connection> FakeHost::connect_socket(const SocketAddress& address, ConnectionHandlers handlers) {
  if (draw_open_error()) return nullptr;
  return std::make_unique<FakeConnection>(clock_, services_.accept_connection(address.port), std::move(handlers));
}

CommandResult FakeHost::run_command(std::vector<std::string> command, std::string_view /*input*/, Duration timeout,
                                    const std::stop_token& /*stop*/) const {
  if (draw_open_error()) return std::unexpected{command.front() + ": Too many open files"};
  HostServices::Reply reply = services_.run_command(command);
  blocked_time_ += std::min(reply.latency, timeout);
  if (reply.latency > timeout)
    return std::unexpected{std::format("{}: timed out after {}", command.front(), format_duration(timeout))};
  return std::move(reply.result);
}

Result<std::string> FakeHost::send_request(const std::string& /*socket_path*/, std::string_view request) const {
  if (draw_open_error()) return open_error;
  const HostServices::Reply reply = services_.query_container_engine(request);
  blocked_time_ += reply.latency;
  return reply.result.transform_error([](const std::string&) { return std::errc::timed_out; });
}

std::optional<FakeProcess> FakeHost::read_process(pid_t pid) const {
  const auto found = kernel_.processes.find(pid);
  return found == kernel_.processes.end() || draw_open_error() ? std::nullopt : std::optional{found->second};
}

std::vector<pid_t> FakeHost::find_by_name(std::string_view name) const {
  std::vector<pid_t> pids;
  for (const auto& [pid, process] : kernel_.processes) {
    if (process.status.name == name && !draw_open_error()) pids.push_back(pid);
  }
  return pids;
}

std::optional<ProcessStatus> FakeHost::read_status(pid_t pid) const {
  const auto found = kernel_.processes.find(pid);
  return found == kernel_.processes.end() || draw_open_error() ? std::nullopt : std::optional{found->second.status};
}

std::vector<pid_t> FakeHost::list_children(pid_t pid) const {
  std::vector<pid_t> children;
  for (const auto& [child, process] : kernel_.processes) {
    if (process.status.parent == pid) children.push_back(child);
  }
  return draw_open_error() ? std::vector<pid_t>{} : children;
}

std::vector<std::string> FakeHost::read_arguments(pid_t pid) const {
  return read_process(pid).value_or(FakeProcess{}).arguments;
}
bool FakeHost::has_environment_variable(pid_t pid, std::string_view /*name*/) const {
  return read_process(pid).value_or(FakeProcess{}).has_job_environment;
}
std::string FakeHost::read_cgroup_path(pid_t pid) const {
  return read_process(pid).value_or(FakeProcess{}).cgroup_path;
}

// readlink needs no descriptor.
std::string FakeHost::read_working_directory(pid_t pid) const {
  const auto found = kernel_.processes.find(pid);
  return found == kernel_.processes.end() ? "" : found->second.working_directory;
}

std::optional<SocketAddress> FakeHost::find_listener(pid_t pid, std::uint16_t port) const {
  return read_status(pid) ? std::optional{SocketAddress{.host = "0100007F", .port = port}} : std::nullopt;
}

void FakeHost::send_signal(const ProcessId& process, int signal) const {
  const auto target = read_process(process.pid);
  if (target && target->status.id == process && target->on_signal) target->on_signal(signal);
}

}  // namespace memwarden::simulation
