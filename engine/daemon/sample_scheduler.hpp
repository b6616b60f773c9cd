// The time of each job's next sample.
#pragma once

#include <set>
#include <unordered_map>

#include "memwarden/host.hpp"
#include "memwarden/node_state.hpp"

namespace memwarden {

class SampleScheduler {
 public:
  SampleScheduler(EventLoop& loop, std::function<void(JobKey)> on_due);

  // Replaces any earlier schedule of `key`.
  void schedule_sample(JobKey key, Time now, Duration interval);
  void cancel_sample(JobKey key);

 private:
  void run_due_samples();

  EventLoop& loop_;
  std::function<void(JobKey)> on_due_;
  std::set<std::pair<Time, JobKey>> queue_;
  std::unordered_map<JobKey, Time> due_times_;
  std::unique_ptr<Timer> timer_;
};

}  // namespace memwarden
