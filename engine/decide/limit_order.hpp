// The safe order in which to change a cgroup's limits.
#pragma once

#include <optional>

#include "memwarden/counters.hpp"

namespace memwarden {

struct LimitWrite {
  LimitFile file = LimitFile::high;
  Bytes value;
  bool may_block = false;  // the writer performs the reclaim that `value` requires
};

// The next write from `limits` toward `target`. Empty if they are equal, or if the write must wait for usage to fall.
std::optional<LimitWrite> get_next_write(const Limits& limits, const Limits& target, Bytes memory_current);

}  // namespace memwarden
