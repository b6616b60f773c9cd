// For any output of the startd, a job's text is published as one literal.
#include <algorithm>

#include "batch/htcondor/job_identification.hpp"
#include "batch/htcondor/machine_ad.hpp"
#include "fuzz.hpp"

void memwarden::fuzz(const std::string& text) {
  using std::ranges::count;
  std::vector<SlotAd> slots = parse_startd_ads(parse_json_ads(text).value_or(std::vector<ClassAd>{}), {}).slots;
  const ClassAd file_ad = parse_ad_file(text);
  slots.push_back({.job = parse_job_identity(file_ad, file_ad, {})});
  std::ignore = parse_hold_preferences(file_ad);
  const std::string empty_ad = format_machine_ad({}, {}, false);
  for (const SlotAd& slot : slots) {
    require(slot.job.request > Bytes{} && slot.job.request <= Bytes::unlimited(), "a request is in range");
    const std::string ad = format_machine_ad({.holds = {{make_hold_key(slot.job), text.substr(0, 4096)}}}, {}, false);
    require(count(ad, '\n') == count(empty_ad, '\n') && count(ad, '"') == count(empty_ad, '"') + 2,
            "a hold is one literal");
  }
  const SlotAd* slot = find_slot_ad(slots, text, {});
  require(slot == nullptr || text.contains(slot->job.slot), "a cgroup's name contains its slot's name");
  require(count(quote(text), '"') == 2 && !quote(text).contains('\\'), "quoted text is one literal");
  if (const auto name = parse_docker_universe_name(text))
    require(text.contains(name->slot), "a container's name contains its slot's name");
}
