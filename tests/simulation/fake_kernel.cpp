#include "simulation/fake_kernel.hpp"

#include <cmath>
#include <ranges>

namespace memwarden::simulation {
namespace {

constexpr Bytes charge_batch = 256_KiB;

// mem_cgroup_handle_over_high: 64 * r^2 seconds for each batch, where r is the overage, and at most 2 s.
Duration get_throttle_delay(Bytes current, Bytes high) {
  const double overage =
      static_cast<double>(get_excess(current, high).count) / static_cast<double>(std::max(high, 1_MiB).count);
  const Duration delay{std::llround(std::min(64'000 * overage * overage, 2000.0))};
  return delay <= 10ms ? 0ms : delay;
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): once for each component of the path
FakeCgroupHandle FakeKernel::create_cgroup(const std::string& path) {
  if (FakeCgroupHandle existing = find_cgroup(path); existing || path == mount) return existing;
  create_cgroup(std::string{get_parent_path(path)});
  const auto cgroup = std::make_shared<FakeCgroup>(path, ++inode_count_);
  cgroup->creation_time = clock_.get_time();
  cgroups_.emplace(path, cgroup);
  notify_directory(path);
  return cgroup;
}

void FakeKernel::remove_cgroup(const FakeCgroupHandle& cgroup) {
  cgroup->is_removed = true;
  cgroups_.erase(cgroup->path);
  cgroup->population_events.notify(clock_);
  notify_directory(cgroup->path);
}

FakeCgroupHandle FakeKernel::find_cgroup(std::string_view path) const {
  const auto found = cgroups_.find(path);
  return found == cgroups_.end() ? nullptr : found->second;
}

std::vector<std::string> FakeKernel::list_children(const std::string& path) const {
  std::vector<std::string> names;
  for (const std::string& other : cgroups_ | std::views::keys) {
    if (get_parent_path(other) == path) names.emplace_back(get_base_name(other));
  }
  return names;
}

std::pair<Bytes, Bytes> FakeKernel::sum_anon_and_cache(const FakeCgroup& cgroup) const {
  if (cgroup.pid != 0) return {cgroup.anon, cgroup.cache};
  std::pair<Bytes, Bytes> sums;
  for (auto entry = cgroups_.lower_bound(cgroup.path); entry != cgroups_.end() && entry->first.starts_with(cgroup.path);
       ++entry) {
    if (!is_within_path(entry->first, cgroup.path)) continue;
    sums.first += entry->second->anon;
    sums.second += entry->second->cache;
  }
  return sums;
}

void FakeKernel::write_limit(const FakeCgroupHandle& cgroup, LimitFile file, Bytes value) {
  if (file == LimitFile::oom_group) return;
  if (file == LimitFile::freeze && value.count == 1 && !cgroup->limits.frozen) cgroup->freeze_time = clock_.get_time();
  set_limit(cgroup->limits, file, value);
  cgroup->write_events.notify(clock_, file);
  reclaim_cache(*cgroup);
  if (cgroup->pid == 0) return;
  if (cgroup->anon > cgroup->limits.max) {
    exit_workload(cgroup, ExitKind::oom_kill);
  } else if (cgroup->on_demand_met) {
    // A thawed process needs some time even to exit.
    schedule_step(cgroup, file == LimitFile::freeze ? 5ms : 0ms);
  }
}

pid_t FakeKernel::add_process(FakeProcess process) {
  process.status.id = {.pid = ++pid_count_,
                       .start_ticks = static_cast<std::uint64_t>(clock_.get_time().time_since_epoch() / 10ms)};
  processes.emplace(pid_count_, std::move(process));
  return pid_count_;
}

void FakeKernel::start_workload(const FakeCgroupHandle& cgroup, pid_t pid) {
  cgroup->pid = pid;
  processes.at(pid).cgroup_path = cgroup->path;
  cgroup->population_events.notify(clock_);
}

void FakeKernel::set_demand(const FakeCgroupHandle& cgroup, Bytes demand, Handler on_demand_met) {
  cgroup->demand = demand;
  cgroup->on_demand_met = std::move(on_demand_met);
  schedule_step(cgroup, 0ms);
}

void FakeKernel::exit_workload(const FakeCgroupHandle& cgroup, ExitKind kind) {
  if (cgroup->pid == 0) return;
  processes.erase(std::exchange(cgroup->pid, 0));
  resize_anon(*cgroup, {});
  cgroup->on_demand_met = {};
  cgroup->on_signal = {};
  if (kind == ExitKind::oom_kill || kind == ExitKind::node_oom_kill) ++cgroup->events.oom_kill;
  cgroup->population_events.notify(clock_);
  if (const auto on_exit = std::exchange(cgroup->on_exit, {})) on_exit(kind);
}

void FakeKernel::write_file(const std::string& path, FakeFile file) {
  files.insert_or_assign(path, std::move(file));
  notify_directory(path);
}

void FakeKernel::notify_directory(const std::string& path) {
  const auto found = directory_events.find(get_parent_path(path));
  if (found != directory_events.end()) found->second.notify(clock_, std::string{get_base_name(path)});
}

void FakeKernel::schedule_step(const FakeCgroupHandle& cgroup, Duration delay) {
  if (std::exchange(cgroup->is_step_scheduled, true)) return;
  clock_.call_after(delay, [this, cgroup] {
    cgroup->is_step_scheduled = false;
    run_step(cgroup);
  });
}

// What the node and the limited ancestors of `cgroup` can still give.
Bytes FakeKernel::get_room_above(const FakeCgroup& cgroup) const {
  const FakeCgroupHandle parent = find_cgroup(get_parent_path(cgroup.path));
  if (!parent || !parent->limits.max.is_limited()) return get_available();
  return std::min(get_available(), get_excess(parent->limits.max, sum_anon_and_cache(*parent).first));
}

void FakeKernel::run_step(const FakeCgroupHandle& cgroup) {
  if (cgroup->pid == 0 || cgroup->limits.frozen || !cgroup->on_demand_met) return;
  if (cgroup->demand <= cgroup->anon) {
    resize_anon(*cgroup, cgroup->demand);
    std::exchange(cgroup->on_demand_met, {})();
    return;
  }
  // Long steps are taken only far from every limit, where nothing can react to them.
  const Bytes room = get_room_above(*cgroup);
  const Bytes unthrottled = std::max(get_excess(cgroup->limits.high.scale_percent(101), cgroup->anon), charge_batch);
  const Bytes step =
      std::min({cgroup->demand - cgroup->anon, unthrottled, std::max(cgroup->bytes_per_second / 200, room / 32)});
  if (cgroup->anon + step > cgroup->limits.max) {
    resize_anon(*cgroup, cgroup->limits.max);
    exit_workload(cgroup, ExitKind::oom_kill);
    return;
  }
  if (step > room) {
    ++node_oom_count_;
    const auto largest = std::ranges::max_element(cgroups_, {}, [](const auto& entry) { return entry.second->anon; });
    exit_workload(FakeCgroupHandle{largest->second}, ExitKind::node_oom_kill);
    schedule_step(cgroup, 1ms);
    return;
  }
  resize_anon(*cgroup, cgroup->anon + step);
  const Duration allocation_time{step.count * 1000 / cgroup->bytes_per_second.count};
  schedule_step(cgroup, std::max(1ms, allocation_time + get_throttle_delay(cgroup->anon, cgroup->limits.high)));
}

void FakeKernel::resize_anon(FakeCgroup& cgroup, Bytes size) {
  cgroup.pgfault += get_excess(size, cgroup.anon).count / (4_KiB).count;
  job_usage_ += size - std::exchange(cgroup.anon, size);
  if (cgroup.pid != 0) cgroup.cache += std::exchange(cgroup.cache_demand, {});
  if (cgroup.get_current() > std::min(cgroup.limits.high, cgroup.limits.max)) {
    ++cgroup.events.limit_count;
    cgroup.limit_events.notify(clock_);
  }
  reclaim_cache(cgroup);
  cgroup.peak = std::max(cgroup.peak, cgroup.get_current());
}

void FakeKernel::reclaim_cache(FakeCgroup& cgroup) {
  const Bytes reclaimed =
      std::min(cgroup.cache, get_excess(cgroup.get_current(), std::min(cgroup.limits.high, cgroup.limits.max)));
  cgroup.cache = cgroup.cache - reclaimed;
  cgroup.pgsteal += reclaimed.count / (4_KiB).count;
}

}  // namespace memwarden::simulation
