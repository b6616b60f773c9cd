#include "daemon/limit_writer.hpp"

#include "memwarden/log.hpp"

namespace memwarden {

Result<Limits> read_limits(const Cgroup& cgroup) {
  Limits limits;
  for (const LimitFile file : managed_limit_files) {
    const auto value = cgroup.read_limit(file);
    if (!value) return std::unexpected{value.error()};
    set_limit(limits, file, *value);
  }
  return limits;
}

Result<void> write_limits(const Cgroup& cgroup, Limits limits, const Limits& target) {
  while (const auto write = get_next_write(limits, target, cgroup.read_current().value_or(Bytes{}))) {
    if (const auto result = cgroup.write_limit(write->file, write->value); !result) return result;
    set_limit(limits, write->file, write->value);
  }
  return {};
}

void LimitWriter::set_target_limits(const Limits& target, TaskQueue& reclaim_queue) {
  target_ = target;
  write_pending(reclaim_queue);
}

void LimitWriter::write_pending(TaskQueue& reclaim_queue) {
  while (current_ != target_) {
    const auto usage = cgroup_->read_current();
    const auto write = usage ? get_next_write(current_, target_, *usage) : std::nullopt;
    // A freeze cannot wait for reclaim to finish, and is a write to another file.
    if (!write || (in_flight_ && write->file != LimitFile::freeze)) return;
    if (!write->may_block) {
      if (!finish_write(*write, cgroup_->write_limit(write->file, write->value))) return;
      continue;
    }
    in_flight_ = write->file;
    reclaim_queue.post(
        [cgroup = cgroup_, write](const std::stop_token&) { return cgroup->write_limit(write->file, write->value); },
        [self = shared_from_this(), write, &reclaim_queue](const Result<void>& result) {
          self->in_flight_.reset();
          if (self->finish_write(*write, result)) self->write_pending(reclaim_queue);
        });
  }
}

bool LimitWriter::finish_write(const LimitWrite& write, const Result<void>& result) {
  if (result) {
    set_limit(current_, write.file, write.value);
    // The event of a blocking write may already have been handled.
    if (!write.may_block) ++own_event_counts_.at(std::to_underlying(write.file));
  } else if (!is_removed(result.error()) && !std::exchange(has_logged_error_, true)) {
    log::error("cannot write {}/{}, and will retry: {}", cgroup_->get_path(),
               limit_file_names.at(std::to_underlying(write.file)), format_error(result.error()));
  }
  return result.has_value();
}

Result<bool> LimitWriter::detect_external_writes(std::optional<LimitFile> file, bool ignores_unlimited) {
  bool has_changed = false;
  for (const LimitFile checked : managed_limit_files) {
    if ((file && checked != file) || checked == in_flight_) continue;
    int& own_event_count = own_event_counts_.at(std::to_underlying(checked));
    const bool is_own_event = own_event_count > 0;
    // inotify merges equal consecutive events, which only for cgroup.freeze are rare enough to count.
    own_event_count = is_own_event && file == LimitFile::freeze ? own_event_count - 1 : 0;
    // No batch system writes memory.high after a job has started, so this saves a read at each change.
    if (is_own_event && file == LimitFile::high) continue;
    const auto value = cgroup_->read_limit(checked);
    if (!value) return std::unexpected{value.error()};
    // A suspension of a job that memwarden has frozen shows only as an event.
    const bool is_suspension = file == LimitFile::freeze && !is_own_event;
    if (*value == get_limit(current_, checked) && !is_suspension) continue;
    has_changed = true;
    set_limit(current_, checked, *value);
    if (!ignores_unlimited || value->is_limited()) set_limit(original_, checked, *value);
    set_limit(target_, checked, *value);
  }
  return has_changed;
}

}  // namespace memwarden
