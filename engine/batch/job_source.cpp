#include "batch/sources.hpp"

namespace memwarden {

std::unique_ptr<JobSource> make_job_source(Host& host, const Policy& policy, bool is_dry_run, SourceEventSink sink) {
  if (policy.jobs.source == Source::htcondor) return make_htcondor_source(host, policy, is_dry_run, std::move(sink));
  return make_cgroup_source(host, policy.jobs.root, std::move(sink));
}

}  // namespace memwarden
