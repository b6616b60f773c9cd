// Samples the memory that the jobs can use: the node's, or that of a limited cgroup above them.
#pragma once

#include <map>

#include "memwarden/host.hpp"

namespace memwarden {

class NodeSampler {
 public:
  // Throws if the node's memory cannot be read.
  explicit NodeSampler(Host& host);

  // Watches the limits of the ancestors of the job cgroup at `path`.
  void watch_ancestors(std::string_view path);
  // After a transient error, it repeats the last sample.
  const NodeSample& read_sample(const NodeSettings& settings);
  [[nodiscard]] const NodeSample& get_last_sample() const { return last_sample_; }
  [[nodiscard]] Bytes get_ram_size() const { return ram_size_; }

 private:
  struct Ancestor {
    CgroupHandle cgroup;
    std::optional<Bytes> limit;  // empty until it is read, and after each write
    SubscriptionHandle watch;
  };

  static Result<std::optional<NodeSample>> read_ancestor(Ancestor& ancestor, const NodeSample& node);

  Host& host_;
  NodeSample last_sample_;
  Bytes ram_size_;
  std::map<std::string, Ancestor, std::less<>> ancestors_;
};

}  // namespace memwarden
