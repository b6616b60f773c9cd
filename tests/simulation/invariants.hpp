// Checks the invariants of docs/design.md on a SimulatedNode: at the end of each run, at each restoration of the
// limits, and once a second.
#pragma once

#include "simulation/simulated_node.hpp"

namespace memwarden::simulation {

class InvariantChecker {
 public:
  explicit InvariantChecker(SimulatedNode& node);

  // Until `end`, a fault may delay identification and holds, and with `may_deny_grace` leave jobs unmonitored.
  void add_fault(Time end, bool may_deny_grace);
  // Replay uses one policy for a whole run.
  void add_policy_change() { last_policy_change_ = node_.clock.get_time(); }
  void report_failure(int invariant, std::string_view description);

  [[nodiscard]] const std::vector<std::string>& get_failures() const { return failures_; }
  // Of the node, while the daemon could not open the files that stop a job.
  [[nodiscard]] std::int64_t get_unpreventable_oom_count() const { return unpreventable_oom_count_; }
  [[nodiscard]] Time get_fault_end() const { return fault_end_; }

 private:
  struct JobHistory {
    bool was_overcommitted = false;  // in its latest run
    bool saw_shortage = false;
    std::optional<Time> over_limit_since;
    bool is_recorded_as_held = false;
  };

  void audit_node();
  void audit_job(const FakeJob& job, JobHistory& history, bool is_short);
  void check_ended_run(const FakeJob& job);
  [[nodiscard]] bool is_owed_grace(const FakeJob& job, const JobHistory& history) const;
  void check_restored_limits();
  void check_recorded_run(const record::Run& run);

  SimulatedNode& node_;
  Time fault_end_, grace_fault_end_, last_policy_change_;
  std::int64_t unpreventable_oom_count_ = 0;
  std::map<int, JobHistory> histories_;
  std::vector<std::string> failures_;
};

}  // namespace memwarden::simulation
