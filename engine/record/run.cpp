#include "record/run.hpp"

#include "memwarden/job_state.hpp"

namespace memwarden::record {

bool Run::is_peak_lower_bound() const {
  const auto violation = has_enforced_violation()
                             ? violation_record.transform([](const auto& record) { return record.violation; })
                             : std::nullopt;
  // A job that has a violation and has not exited yet is being terminated.
  return status == RunStatus::end_unobserved ||
         memwarden::is_peak_lower_bound(progress.peak, get_job_policy().metric, violation,
                                        progress.exit_cause.value_or(ExitCause::terminated));
}

EnforcementResult Run::get_enforcement_result() const {
  if (!violation_record) return EnforcementResult::no_violation;
  if (!violation_record->is_enforced) return EnforcementResult::dry_run;
  if (!progress.exit_cause) return EnforcementResult::requested;
  if (progress.exit_cause == ExitCause::exited) return EnforcementResult::completed;
  return violation_record->violation.cause == ViolationType::evicted ? EnforcementResult::evicted
                                                                     : EnforcementResult::held;
}

}  // namespace memwarden::record
