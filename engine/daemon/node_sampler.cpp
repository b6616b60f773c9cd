#include "daemon/node_sampler.hpp"

#include <algorithm>

#include "decide/accounting.hpp"
#include "memwarden/node_state.hpp"

namespace memwarden {

NodeSampler::NodeSampler(Host& host) : host_(host) {
  const auto sample = host.read_node_memory();
  if (!sample) throw std::system_error{std::make_error_code(sample.error()), "cannot read /proc/meminfo"};
  last_sample_ = *sample;
  ram_size_ = sample->total;
}

void NodeSampler::watch_ancestors(std::string_view path) {
  for (path = get_parent_path(path); path.size() > host_.get_cgroup_mount().size(); path = get_parent_path(path)) {
    // A cgroup that has been removed and created again is opened again.
    const auto found = ancestors_.find(path);
    if (found != ancestors_.end() && found->second.cgroup && found->second.cgroup->read_current()) return;
    ancestors_.insert_or_assign(std::string{path}, Ancestor{});
  }
}

const NodeSample& NodeSampler::read_sample(const NodeSettings& settings) {
  const auto node = host_.read_node_memory();
  if (!node) return last_sample_;
  last_sample_ = *node;
  // The more severe level wins, and at equal levels the smaller amount of available memory.
  const auto get_severity = [&](const NodeSample& sample) {
    return std::pair{get_memory_level(settings, sample), Bytes{} - sample.available};
  };
  for (auto entry = ancestors_.begin(); entry != ancestors_.end();) {
    Ancestor& ancestor = entry->second;
    const auto cgroup = ancestor.cgroup ? ancestor.cgroup : host_.open_cgroup(entry->first);
    if (cgroup) ancestor.cgroup = *cgroup;
    const auto sample = cgroup.and_then([&](const CgroupHandle&) { return read_ancestor(ancestor, *node); });
    const NodeSample limited = sample.value_or(std::nullopt).value_or(*node);
    if (get_severity(limited) > get_severity(last_sample_)) last_sample_ = limited;
    entry = !sample && is_removed(sample.error()) ? ancestors_.erase(entry) : std::next(entry);
  }
  return last_sample_;
}

Result<std::optional<NodeSample>> NodeSampler::read_ancestor(Ancestor& ancestor, const NodeSample& node) {
  if (!ancestor.watch) {
    ancestor.limit.reset();
    ancestor.watch =
        ancestor.cgroup->watch_limits([&ancestor](auto /*file*/) { ancestor.limit.reset(); }).value_or(nullptr);
  }
  if (!ancestor.limit) {
    const auto max = ancestor.cgroup->read_limit(LimitFile::max);
    const auto high = ancestor.cgroup->read_limit(LimitFile::high);
    if (!max || !high) return std::unexpected{max ? high.error() : max.error()};
    ancestor.limit = std::min(*max, *high);
  }
  const Bytes limit = *ancestor.limit;
  if (limit >= node.total) return std::nullopt;

  const auto current = ancestor.cgroup->read_current();
  const auto stat = ancestor.cgroup->read_stat();
  if (!current || !stat) return std::unexpected{current ? stat.error() : current.error()};
  const MemoryUsage usage = compute_usage(*stat, *current, {}, get_unattributed_charge(*stat, *current));
  NodeSample sample = node;
  sample.total = limit;
  sample.available = get_excess(limit, usage.get_unreclaimable());
  sample.is_cgroup_limit = true;
  return sample;
}

}  // namespace memwarden
