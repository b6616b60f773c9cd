// Finds a job's starter, its sandbox and its chirp socket, and trusts nothing that the job can write. All of it blocks.
#pragma once

#include "batch/htcondor/chirp_client.hpp"
#include "batch/htcondor/classad.hpp"

namespace memwarden {

// What the job's own expressions need of a hold. The job can forge this, which affects only its own hold code.
struct HoldPreferences {
  bool needs_code_34 = false;
  bool has_retry_rule = false;  // retry_request_memory, which a hold by the schedd does not trigger
};

HoldPreferences parse_hold_preferences(const ClassAd& job_ad);

struct Starter {
  ProcessId id;
  std::string sandbox;  // dir_<pid>
  std::optional<ChirpEndpoint> chirp;
  HoldPreferences hold_preferences;
  std::optional<ClassAd> slot_ad;  // where the starter keeps it in a file that only condor can write
};

// Empty unless the process is a starter that root started.
std::optional<ProcessStatus> read_starter_status(const ProcessTable& processes, pid_t pid);
std::optional<Starter> read_starter(const Host& host, pid_t pid);
std::optional<Starter> find_starter(const Host& host, const Cgroup& job);
// True if one of the job's top processes has SIGTERM pending.
bool has_pending_sigterm(const Host& host, const Cgroup& job);

}  // namespace memwarden
