// Operations on a job's processes and nested cgroups. All of them block.
#pragma once

#include <span>

#include "decide/payload_selection.hpp"
#include "memwarden/host.hpp"

namespace memwarden {

// Returns false if no process is known to survive `signal`.
bool send_warning_signal(const Host& host, std::span<const CgroupHandle> cgroups, int signal, bool is_requested);

// The cgroups below `job` that hold none of the pilot's own processes, each with its baseline from `baselines`.
std::vector<Payload> list_payloads(const Host& host, const Cgroup& job, std::span<const Payload> baselines);
// Has the kernel OOM-kill one payload, which is how a pilot recognizes the cause.
std::optional<Payload> kill_one_payload(const Host& host, const Cgroup& job, std::span<const Payload> baselines);

// The cgroup's MADV_FREE pages that have not been written since. Empty if a process could not be read.
std::optional<Bytes> read_clean_lazy_free(const Host& host, const Cgroup& cgroup);

}  // namespace memwarden
