// One cgroup's original, current and target limits, and the writes between them.
#pragma once

#include <array>

#include "decide/limit_order.hpp"
#include "memwarden/host.hpp"

namespace memwarden {

Result<Limits> read_limits(const Cgroup& cgroup);
// Performs every write, however long it blocks.
Result<void> write_limits(const Cgroup& cgroup, Limits limits, const Limits& target);

class LimitWriter : public std::enable_shared_from_this<LimitWriter> {
 public:
  LimitWriter(CgroupHandle cgroup, const Limits& current_limits, const Limits& original_limits)
      : cgroup_(std::move(cgroup)), current_(current_limits), original_(original_limits), target_(current_limits) {}

  // `frozen` is true while the batch system has suspended the job.
  [[nodiscard]] const Limits& get_original_limits() const { return original_; }
  [[nodiscard]] const Limits& get_current_limits() const { return current_; }
  // True if a write has failed or was postponed, so that set_target_limits() must be called again.
  [[nodiscard]] bool needs_retry() const { return current_ != target_ && !in_flight_; }

  // Writes that may block go to `reclaim_queue`, one at a time.
  void set_target_limits(const Limits& target, TaskQueue& reclaim_queue);
  // Takes what another program has written to `file`, or to any file, as the original. Returns true if a limit changed.
  Result<bool> detect_external_writes(std::optional<LimitFile> file, bool ignores_unlimited);
  void set_original_limits(const Limits& original) { original_ = original; }

 private:
  void write_pending(TaskQueue& reclaim_queue);
  bool finish_write(const LimitWrite& write, const Result<void>& result);

  CgroupHandle cgroup_;
  Limits current_, original_, target_;
  std::optional<LimitFile> in_flight_;
  std::array<int, managed_limit_files.size()> own_event_counts_{};
  bool has_logged_error_ = false;
};

}  // namespace memwarden
