// The startd's slots and policy, from its ads: the only source of a job's identity that the job cannot rewrite.
#pragma once

#include <array>
#include <span>

#include "batch/htcondor/classad.hpp"
#include "memwarden/policy.hpp"

namespace memwarden {

struct SlotAd {
  JobIdentity job;  // its id is empty if the slot runs none
  bool is_vacating = false;
};

// A startd setting that execute-point.conf extends.
struct PolicySetting {
  std::string_view name;
  std::string_view extension;       // how to extend it, with {} for the site's own expression
  std::string_view harmless_value;  // with which a hold works all the same
  bool is_optional = false;
};

inline constexpr std::array<PolicySetting, 9> policy_settings{{
    {.name = "PREEMPT", .extension = "$(MEMWARDEN_PREEMPT) || ({})"},
    {.name = "PREEMPT_VANILLA", .extension = "$(MEMWARDEN_PREEMPT) || ({})", .is_optional = true},
    {.name = "WANT_HOLD", .extension = "$(MEMWARDEN_EXCEEDED) || ({})"},
    {.name = "WANT_HOLD_REASON", .extension = "ifThenElse($(MEMWARDEN_EXCEEDED), $(MEMWARDEN_REASON), {})"},
    {.name = "WANT_HOLD_SUBCODE", .extension = "ifThenElse($(MEMWARDEN_EXCEEDED), 102, {})"},
    {.name = "MAXJOBRETIREMENTTIME", .extension = "ifThenElse($(MEMWARDEN_PREEMPT), -1, {})", .harmless_value = "0"},
    {.name = "WANT_SUSPEND", .extension = "!$(MEMWARDEN_PREEMPT) && ({})", .harmless_value = "false"},
    {.name = "WANT_SUSPEND_VANILLA",
     .extension = "!$(MEMWARDEN_PREEMPT) && ({})",
     .harmless_value = "false",
     .is_optional = true},
    {.name = "START", .extension = "$(MEMWARDEN_START) && ({})"},
}};

struct SlotPolicy {
  int slot_type = 0;
  std::vector<const PolicySetting*> replaced_settings;
  std::vector<std::string_view> memory_rules;  // the settings that act on MemoryUsage

  // START only affects admission.
  [[nodiscard]] bool can_hold() const;
};

struct StartdAds {
  std::vector<SlotAd> slots;
  std::map<std::string, SlotPolicy, std::less<>> policies;  // by get_parent_slot(); only if they were requested
  bool has_configuration = false;                           // some version of execute-point.conf was read
  bool lists_cron_jobs = false;                             // STARTD_ATTRS has MemwardenCronJobs
  bool has_publisher = false;                               // STARTD_CRON_JOBLIST has the helper
  bool is_overcommitted = false;
  int major_version = 0;
  std::string publication_id;
};

// The -attributes argument of `condor_status -snapshot`.
std::string format_projection(std::span<const std::string> matched_attributes, bool includes_policy);
StartdAds parse_startd_ads(std::span<const ClassAd> ads, std::span<const std::string> matched_attributes);
// `job_ad` has the attributes that the slot ad lacks.
JobIdentity parse_job_identity(const ClassAd& slot_ad, const ClassAd& job_ad,
                               std::span<const std::string> matched_attributes);

// "slot1" for "slot1_7@node".
constexpr std::string_view get_parent_slot(std::string_view slot) { return slot.substr(0, slot.find_first_of("_@")); }
// True if `cgroup_name` has the whole name of `slot`.
bool is_cgroup_of_slot(std::string_view cgroup_name, std::string_view slot);

}  // namespace memwarden
