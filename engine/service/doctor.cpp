// `memwarden doctor`: the policy, the kernel and plain cgroups.
#include <algorithm>

#include "kernel/hierarchy.hpp"
#include "kernel/meminfo.hpp"
#include "memwarden/commands.hpp"
#include "service/doctor_report.hpp"

namespace memwarden {
namespace {

bool allows_swap(const Rule& rule) { return resolve_amount(rule.swap, 1_GiB) > Bytes{}; }

bool check_kernel(DoctorReport& report, const Policy& policy) {
  bool has_cgroups = true;
  try {
    DoctorReport::print_ok("cgroup v2", "mounted at " + get_cgroup_mount() + ", with the memory controller");
  } catch (const std::runtime_error& error) {
    report.print_fault("cgroup v2", error.what());
    has_cgroups = false;
  }
  if (read_node_pressure()) {
    DoctorReport::print_ok("PSI", "the kernel reports memory pressure");
  } else {
    report.print_fault("PSI", "the kernel reports no pressure, so stalls are only estimated: boot with psi=1");
  }
  const Bytes swap = parse_meminfo(read_file("/proc/meminfo"), {}).swap_total;
  if (swap == Bytes{} && (allows_swap(policy.defaults) || std::ranges::any_of(policy.rules, allows_swap))) {
    report.print_fault("swap",
                       "the policy allows swap, and the node has none: add some with swapon, or set swap = \"0%\"");
  } else {
    DoctorReport::print_ok("swap", swap == Bytes{} ? "none, and the policy needs none" : format_mib(swap));
  }
  return has_cgroups;
}

void check_cgroup_root(DoctorReport& report, const std::filesystem::path& root) {
  if (!std::filesystem::exists(root)) {
    DoctorReport::print_note("jobs", root.native() + " does not exist yet");
  } else if (read_file(root / "cgroup.subtree_control").contains("memory")) {
    DoctorReport::print_ok("jobs", root.native());
  } else {
    report.print_fault("jobs", std::format("jobs have no memory controller: write +memory to {}/cgroup.subtree_control",
                                           root.native()));
  }
}

}  // namespace

bool run_doctor(const PolicyPath& policy_path) {
  DoctorReport report;
  const auto loaded = load_policy(policy_path);
  loaded ? DoctorReport::print_ok("policy", "it is valid") : report.print_fault("policy", loaded.error());
  const Policy policy = loaded.value_or(Policy{});
  if (policy.jobs.source == Source::cgroups) {
    check_kernel(report, policy);
    check_cgroup_root(report, policy.jobs.root);
  } else {
    const CondorRoles roles = query_condor_roles();
    if (roles.has_startd && check_kernel(report, policy)) check_execute_point(report, policy);
    check_access_point(report, policy, roles);
  }
  std::println("{}",
               report.get_fault_count() == 0 ? "No faults." : std::format("Faults: {}.", report.get_fault_count()));
  return report.get_fault_count() == 0;
}

}  // namespace memwarden
