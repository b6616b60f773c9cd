// A cgroup tree that models memory.high, memory.max, reclaim, freezing and OOM kills, with processes and files.
#pragma once

#include <map>

#include "memwarden/host.hpp"
#include "simulation/clock.hpp"

namespace memwarden::simulation {

// The subscribers to one kind of kernel event.
template <typename... Arguments>
class Notifier {
 public:
  struct Subscriber {
    std::function<void(Arguments...)> handler;
    bool is_enabled = true;
    bool is_pending = false;
  };

  std::shared_ptr<Subscriber> subscribe(std::function<void(Arguments...)> handler) {
    auto subscriber = std::make_shared<Subscriber>(std::move(handler));
    std::erase_if(subscribers_, [](const auto& weak) { return weak.expired(); });
    subscribers_.push_back(subscriber);
    return subscriber;
  }

  // Events without arguments coalesce, as those of a polled file do.
  void notify(VirtualClock& clock, const Arguments&... arguments) {
    for (const std::weak_ptr<Subscriber>& weak : subscribers_) {
      const auto subscriber = weak.lock();
      if (!subscriber || !subscriber->is_enabled) continue;
      if (sizeof...(Arguments) == 0 && std::exchange(subscriber->is_pending, true)) continue;
      clock.call_after(1ms, [weak, arguments...] {
        const auto target = weak.lock();
        if (!target) return;
        target->is_pending = false;
        if (target->is_enabled) target->handler(arguments...);
      });
    }
  }

 private:
  std::vector<std::weak_ptr<Subscriber>> subscribers_;
};

enum class ExitKind : std::uint8_t { success, signal, oom_kill, node_oom_kill };

struct FakeCgroup {
  std::string path;
  std::uint64_t inode = 0;
  bool is_removed = false;
  Limits limits;
  Bytes anon, cache, peak;
  std::int64_t pgfault = 0, pgsteal = 0;
  MemoryEvents events;

  // Its workload.
  pid_t pid = 0;  // zero while it is empty
  Bytes demand, cache_demand;
  Bytes bytes_per_second = 100_MiB;
  bool is_step_scheduled = false;
  Handler on_demand_met;
  std::function<void(int signal)> on_signal;
  std::function<void(ExitKind)> on_exit;

  Time creation_time, freeze_time;
  Notifier<> limit_events, population_events;
  Notifier<std::optional<LimitFile>> write_events;

  [[nodiscard]] Bytes get_current() const { return anon + cache; }
};
using FakeCgroupHandle = std::shared_ptr<FakeCgroup>;

struct FakeProcess {
  ProcessStatus status;
  std::vector<std::string> arguments;
  std::string cgroup_path, working_directory;
  bool has_job_environment = false;
  std::function<void(int signal)> on_signal;
};

struct FakeFile {
  std::string text;
  uid_t owner = 0;
};

class FakeKernel {
 public:
  static constexpr std::string_view mount = "/sys/fs/cgroup";

  FakeKernel(VirtualClock& clock, Bytes total, Bytes system_usage)
      : clock_(clock), total_(total), system_usage_(system_usage) {}

  // Also creates its ancestors.
  FakeCgroupHandle create_cgroup(const std::string& path);
  void remove_cgroup(const FakeCgroupHandle& cgroup);
  [[nodiscard]] FakeCgroupHandle find_cgroup(std::string_view path) const;
  [[nodiscard]] std::vector<std::string> list_children(const std::string& path) const;
  // Of its whole subtree.
  [[nodiscard]] std::pair<Bytes, Bytes> sum_anon_and_cache(const FakeCgroup& cgroup) const;
  void write_limit(const FakeCgroupHandle& cgroup, LimitFile file, Bytes value);

  pid_t add_process(FakeProcess process);
  void start_workload(const FakeCgroupHandle& cgroup, pid_t pid);
  // The workload allocates or frees memory until it uses `demand`, and then calls `on_demand_met`.
  void set_demand(const FakeCgroupHandle& cgroup, Bytes demand, Handler on_demand_met);
  void exit_workload(const FakeCgroupHandle& cgroup, ExitKind kind);

  void write_file(const std::string& path, FakeFile file);
  [[nodiscard]] Bytes get_total() const { return total_; }
  [[nodiscard]] Bytes get_capacity() const { return total_ - system_usage_; }
  [[nodiscard]] Bytes get_available() const { return get_excess(get_capacity(), job_usage_); }
  [[nodiscard]] std::int64_t get_node_oom_count() const { return node_oom_count_; }

  std::map<pid_t, FakeProcess> processes;
  std::map<std::string, FakeFile, std::less<>> files;
  std::map<std::string, Notifier<std::string>, std::less<>> directory_events;

 private:
  void schedule_step(const FakeCgroupHandle& cgroup, Duration delay);
  void run_step(const FakeCgroupHandle& cgroup);
  [[nodiscard]] Bytes get_room_above(const FakeCgroup& cgroup) const;
  void resize_anon(FakeCgroup& cgroup, Bytes size);
  static void reclaim_cache(FakeCgroup& cgroup);
  void notify_directory(const std::string& path);

  VirtualClock& clock_;
  Bytes total_, system_usage_, job_usage_;
  std::map<std::string, FakeCgroupHandle, std::less<>> cgroups_;
  std::uint64_t inode_count_ = 100;
  pid_t pid_count_ = 100;
  std::int64_t node_oom_count_ = 0;
};

}  // namespace memwarden::simulation
