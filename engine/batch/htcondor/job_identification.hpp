// Pure: matches a job's cgroup to its slot ad, and times the retries.
#pragma once

#include "batch/docker/container_attribution.hpp"
#include "batch/htcondor/slot_ad.hpp"

namespace memwarden {

// The slot of a docker-universe job if there is a `container`, and otherwise that of the cgroup. Null if it is absent.
const SlotAd* find_slot_ad(std::span<const SlotAd> slots, std::string_view cgroup_name,
                           const std::optional<DockerUniverseName>& container);

struct IdentificationState {
  Time start_time;      // a query that began earlier may describe the slot's previous job
  Time timeout_origin;  // when the job started
  Time next_query_time;
  bool is_identified = false;
  bool has_timed_out = false;
};

struct IdentificationUpdate {
  IdentificationState state;
  bool needs_query = false;
  bool has_just_timed_out = false;  // retries continue
};

// `may_have_slot_file`: the starter usually leaves the slot ad in a file, so the first query waits for that.
IdentificationState begin_identification(Time now, bool may_have_slot_file);
IdentificationUpdate update_identification(IdentificationState state, Time now);

}  // namespace memwarden
