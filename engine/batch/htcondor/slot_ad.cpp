#include "batch/htcondor/slot_ad.hpp"

#include <algorithm>
#include <cctype>

#include "base/file.hpp"
#include "base/text.hpp"

namespace memwarden {
namespace {

constexpr std::size_t max_attribute_size = 1024;

int get_integer(const ClassAd& ad, std::string_view name) {
  return parse_integer_prefix<int>(get_attribute(ad, name)).value_or(0);
}

std::string remove_domain(std::string_view name) { return std::string{name.substr(0, name.rfind('@'))}; }

// An accounting group is "group.user", and either part may contain dots.
std::string remove_user(const std::string& accounting_group, const std::string& owner) {
  const std::string suffix = '.' + owner;
  return accounting_group.substr(
      0, accounting_group.ends_with(suffix) ? accounting_group.size() - suffix.size() : accounting_group.rfind('.'));
}

std::string get_universe_name(const ClassAd& job_ad) {
  if (get_attribute(job_ad, "wantdocker") == "true") return "docker";
  if (get_attribute(job_ad, "wantcontainer") == "true") return "container";
  constexpr std::array<std::pair<int, const char*>, 3> universes{{{10, "java"}, {11, "parallel"}, {13, "vm"}}};
  for (const auto& [number, name] : universes) {
    if (get_integer(job_ad, "jobuniverse") == number) return name;
  }
  return "vanilla";
}

SlotPolicy parse_slot_policy(const ClassAd& config_ad) {
  SlotPolicy policy{.slot_type = std::abs(get_integer(config_ad, "slottypeid") % 1000)};
  for (const PolicySetting& setting : policy_settings) {
    const std::string expression = text::to_lowercase(get_attribute(config_ad, text::to_lowercase(setting.name)));
    const bool is_extended = expression.contains("memwardenholdreasons") || expression.contains("memwardencloseduntil");
    const bool is_harmless = expression.empty() ? setting.is_optional : expression == setting.harmless_value;
    if (!is_extended && !is_harmless) policy.replaced_settings.push_back(&setting);
    if (setting.name.starts_with("PREEMPT") &&
        (expression.contains("memoryusage") || expression.contains("residentsetsize"))) {
      policy.memory_rules.push_back(setting.name);
    }
  }
  return policy;
}

}  // namespace

bool SlotPolicy::can_hold() const {
  return std::ranges::all_of(replaced_settings, [](const PolicySetting* setting) { return setting->name == "START"; });
}

std::string format_projection(std::span<const std::string> matched_attributes, bool includes_policy) {
  std::string projection =
      "MyType,Name,Memory,Cpus,GPUs,State,Activity,JobId,GlobalJobId,NumShadowStarts,RemoteOwner,AccountingGroup,"
      "JobUniverse,WantDocker,WantContainer,MemwardenWarnSignal,MemwardenGuaranteed,ChirpMemwardenCause,"
      "MemwardenPublicationId";
  for (const std::string& name : matched_attributes) projection += ',' + name;
  if (!includes_policy) return projection;
  for (const PolicySetting& setting : policy_settings) projection.append(",").append(setting.name);
  return projection + ",SlotTypeID,TotalMemory,DetectedMemory,CondorVersion,MemwardenCronJobs";
}

JobIdentity parse_job_identity(const ClassAd& slot_ad, const ClassAd& job_ad,
                               std::span<const std::string> matched_attributes) {
  JobIdentity job{.id = std::string{get_attribute(slot_ad, "globaljobid")},
                  .short_id = std::string{get_attribute(slot_ad, "jobid")},
                  .run = get_integer(job_ad, "numshadowstarts"),
                  .owner = remove_domain(get_attribute(slot_ad, "remoteowner")),
                  .universe = get_universe_name(job_ad),
                  .slot = std::string{get_attribute(slot_ad, "name")},
                  .cpus = get_integer(slot_ad, "cpus"),
                  .gpus = get_integer(slot_ad, "gpus"),
                  .wants_guaranteed = get_attribute(job_ad, "memwardenguaranteed") == "true" ||
                                      get_attribute(job_ad, "chirpmemwardencause") == "evicted"};
  job.group = remove_user(remove_domain(get_attribute(slot_ad, "accountinggroup")), job.owner);
  if (const int memory = get_integer(slot_ad, "memory"); memory > 0) job.request = 1_MiB * memory;
  if (const auto signal = parse_signal(get_attribute(job_ad, "memwardenwarnsignal"))) job.warn_signal = *signal;
  for (const std::string& name : matched_attributes) {
    if (const auto found = job_ad.find(text::to_lowercase(name)); found != job_ad.end()) {
      job.attributes.emplace(found->first, found->second.substr(0, max_attribute_size));
    }
  }
  return job;
}

StartdAds parse_startd_ads(std::span<const ClassAd> ads, std::span<const std::string> matched_attributes) {
  StartdAds startd;
  // The startd sets MyType itself, also on a job's ad.
  std::map<std::string_view, const ClassAd*> job_ads;
  for (const ClassAd& ad : ads) {
    if (get_attribute(ad, "mytype") == "Slot.Claim") job_ads.emplace(get_attribute(ad, "globaljobid"), &ad);
  }
  for (const ClassAd& ad : ads) {
    const std::string_view type = get_attribute(ad, "mytype");
    const std::string_view name = get_attribute(ad, "name");
    if (type == "Slot.Config" && ad.contains("start")) {
      startd.policies.try_emplace(std::string{get_parent_slot(name)}, parse_slot_policy(ad));
      startd.has_configuration = startd.has_configuration || std::ranges::any_of(ad, [](const auto& attribute) {
                                   return attribute.second.contains("Memwarden");
                                 });
    }
    if ((type != "Machine" && type != "Slot") || name.empty()) continue;
    const auto job_ad = job_ads.find(get_attribute(ad, "globaljobid"));
    const std::string_view activity = get_attribute(ad, "activity");
    // Without a claim that agrees, the slot's job attributes may be those of its previous job.
    startd.slots.push_back(
        {.job = job_ad == job_ads.end() ? JobIdentity{.slot = std::string{name}}
                                        : parse_job_identity(ad, *job_ad->second, matched_attributes),
         .is_vacating = get_attribute(ad, "state") == "Preempting" || activity == "Vacating" || activity == "Killing"});
    startd.lists_cron_jobs = ad.contains("memwardencronjobs");
    startd.has_configuration = startd.has_configuration || startd.lists_cron_jobs;
    startd.has_publisher = startd.has_publisher || ad.contains("memwardenpublicationid") ||
                           text::to_lowercase(get_attribute(ad, "memwardencronjobs")).contains("memwarden");
    startd.is_overcommitted = get_integer(ad, "totalmemory") > get_integer(ad, "detectedmemory");
    const std::string_view version = get_attribute(ad, "condorversion");
    startd.major_version = parse_integer_prefix<int>(version.substr(version.find(':') + 1)).value_or(0);
    if (ad.contains("memwardenpublicationid")) startd.publication_id = get_attribute(ad, "memwardenpublicationid");
  }
  return startd;
}

bool is_cgroup_of_slot(std::string_view cgroup_name, std::string_view slot) {
  const std::size_t start = cgroup_name.rfind(slot);
  if (slot.empty() || start == std::string_view::npos || start == 0 || cgroup_name[start - 1] != '_') return false;
  const std::string_view rest = cgroup_name.substr(start + slot.size());
  return rest.empty() || std::isalnum(static_cast<unsigned char>(rest.front())) == 0;
}

}  // namespace memwarden
