#include <gmock/gmock.h>

#include <algorithm>

#include "base/file.hpp"
#include "batch/htcondor/job_identification.hpp"
#include "batch/htcondor/machine_ad.hpp"
#include "unit/property.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

// As `condor_status -snapshot -json` prints them.
constexpr std::string_view snapshot_json = R"json([
{"MyType": "Machine.Extra", "Name": "memwarden"}
,{"MyType": "Machine", "Name": "slot1@node", "Memory": 3000, "GlobalJobId": "ap#6.0#1700000000"}
,{"MyType": "Slot.Config", "Name": "slot1@node", "Start": "\/Expr(MY.MemwardenClosedUntil < time())\/",
  "PREEMPT": "\/Expr(isString(MY.MemwardenHoldReasons[key]) || MemoryUsage > Memory)\/",
  "WANT_HOLD": "\/Expr(isString(MY.MemwardenHoldReasons[key]))\/",
  "WANT_HOLD_REASON": "\/Expr(MY.MemwardenHoldReasons[key])\/",
  "WANT_HOLD_SUBCODE": "\/Expr(ifThenElse(isString(MY.MemwardenHoldReasons[key]),102,0))\/",
  "WANT_SUSPEND": false, "MaxJobRetirementTime": 3600}
,{"MyType": "Machine", "Name": "slot1_1@node", "Memory": 200, "GlobalJobId": "ap#7.0#1700000000", "JobId": "7.0",
  "RemoteOwner": "j.doe@example.org", "AccountingGroup": "cms.prod.j.doe@example.org"}
,{"MyType": "Slot.Claim", "GlobalJobId": "ap#7.0#1700000000", "NumShadowStarts": 2, "WantDocker": true,
  "MemwardenWarnSignal": "usr2", "Memory": 9000, "RemoteOwner": "forged"}
,{"MyType": "Machine", "Name": "slot1_11@node", "GlobalJobId": "ap#8.0#1700000000", "JobId": "8.0", "Activity": "Vacating"}
,{"MyType": "Slot.Claim", "GlobalJobId": "ap#8.0#1700000000", "MemwardenWarnSignal": "SIGKILL"}
])json";

StartdAds parse_snapshot(std::string_view json = snapshot_json) {
  return parse_startd_ads(parse_json_ads(json).value_or(std::vector<ClassAd>{}), {});
}

TEST(SlotAd, IdentifiesTheJobOfEachSlot) {
  const std::vector<SlotAd> slots = parse_snapshot().slots;
  ASSERT_EQ(slots.size(), 3);
  EXPECT_EQ(slots[1].job, (JobIdentity{.id = "ap#7.0#1700000000",
                                       .short_id = "7.0",
                                       .run = 2,
                                       .owner = "j.doe",
                                       .group = "cms.prod",
                                       .universe = "docker",
                                       .slot = "slot1_1@node",
                                       .request = 200_MiB,
                                       .warn_signal = SIGUSR2}));
  EXPECT_TRUE(slots[2].is_vacating);
  EXPECT_EQ(slots[2].job.warn_signal, std::nullopt);
}

TEST(SlotAd, IgnoresJobAttributesWithoutAClaim) { EXPECT_EQ(parse_snapshot().slots.at(0).job.id, ""); }

TEST(SlotAd, ReportsReplacedSettingsAndMissingConfiguration) {
  const StartdAds startd = parse_snapshot();
  const SlotPolicy& policy = startd.policies.at("slot1");
  EXPECT_TRUE(startd.has_configuration);
  EXPECT_FALSE(policy.can_hold());
  ASSERT_EQ(policy.replaced_settings.size(), 1);
  EXPECT_EQ(policy.replaced_settings.front()->name, "MAXJOBRETIREMENTTIME");
  EXPECT_THAT(policy.memory_rules, testing::ElementsAre("PREEMPT"));
  const StartdAds stock = parse_snapshot(R"([{"MyType": "Slot.Config", "Name": "slot1@node", "Start": true}])");
  EXPECT_FALSE(stock.has_configuration || stock.policies.at("slot1").can_hold());
}

TEST(JobIdentification, CgroupNameMustContainTheWholeSlotName) {
  const std::vector<SlotAd> slots = parse_snapshot().slots;
  EXPECT_EQ(find_slot_ad(slots, "condor_var_lib_condor_execute_slot1_1@node", {}), &slots.at(1));
  EXPECT_EQ(find_slot_ad(slots, "_var_lib_condor_execute_slot1_11@node.slice", {}), &slots.at(2));
  EXPECT_EQ(find_slot_ad(slots, "execute_slot1_1@node2", {}), nullptr);
  EXPECT_EQ(find_slot_ad(slots, "execute_slot1@node", {}), &slots.at(0));
}

TEST(JobIdentification, ContainerMustMatchSlotAndJobId) {
  const std::vector<SlotAd> slots = parse_snapshot().slots;
  EXPECT_EQ(find_slot_ad(slots, "", DockerUniverseName{.job_id = "7.0", .slot = "slot1_1"}), &slots.at(1));
  EXPECT_EQ(find_slot_ad(slots, "", DockerUniverseName{.job_id = "8.0", .slot = "slot1_1"}), nullptr);
}

TEST(JobIdentification, TimesOutOnceAndKeepsRetrying) {
  const Time start{1h};
  IdentificationState state = begin_identification(start, true);
  EXPECT_FALSE(update_identification(state, start + 1s).needs_query);
  EXPECT_TRUE(update_identification(state, start + 2s).needs_query);
  EXPECT_FALSE(update_identification(state, start + 179s).has_just_timed_out);
  const IdentificationUpdate timed_out = update_identification(state, start + 3min);
  EXPECT_TRUE(timed_out.has_just_timed_out);
  const IdentificationUpdate retry = update_identification(timed_out.state, start + 3min + 30s);
  EXPECT_TRUE(retry.needs_query && !retry.has_just_timed_out);
  state.is_identified = true;
  EXPECT_FALSE(update_identification(state, start + 1h).needs_query);
}

TEST(HoldPreferences, OnlyTheJobsOwnRulesNeedCode34) {
  const auto needs_code_34 = [](std::string_view ad) {
    return parse_hold_preferences(parse_ad_file(ad)).needs_code_34;
  };
  EXPECT_TRUE(needs_code_34("PeriodicRelease = (HoldReasonCode == 34)"));
  EXPECT_TRUE(needs_code_34("RequestMemory = ifThenElse(LastHoldReasonCode=?=34,400,200)"));
  EXPECT_TRUE(needs_code_34("MemwardenHoldCode = 34"));
  EXPECT_FALSE(needs_code_34("PeriodicRelease = HoldReasonCode == 134"));
  EXPECT_FALSE(needs_code_34("LastHoldReasonCode = 34\nNumHoldsByReason = [ JobOutOfResources = 1 ]"));
  // What the retry of access-point.conf adds.
  EXPECT_FALSE(needs_code_34(
      "MemwardenStarterHoldCode = 34\nRequestMemory = ifThenElse(MY.LastHoldReasonSubCode =?= 102 || "
      "(MY.LastHoldReasonCode =?= MY.MemwardenStarterHoldCode && MY.LastHoldReasonSubCode =?= 0),400,200)"));
  EXPECT_TRUE(parse_hold_preferences(parse_ad_file("TransformOnEvict = \"x\"")).has_retry_rule);
}

TEST(ClassAds, JsonMustBeCompleteButMayHaveInvalidUtf8) {
  EXPECT_FALSE(parse_json_ads(snapshot_json.substr(0, snapshot_json.size() - 1)));
  EXPECT_THAT(parse_json_ads(R"([{"A": "say \"hi\"", "B": null}])"),
              testing::Optional(std::vector{ClassAd{{"a", R"(say "hi")"}}}));
  EXPECT_THAT(parse_json_ads("[{\"A\": \"\xff\"}]"), testing::Optional(std::vector{ClassAd{{"a", "?"}}}));
  EXPECT_TRUE(parse_ad_file("A = undefined").empty());
}

RC_GTEST_PROP(ClassAds, JobTextIsAlwaysOneLiteral, (const std::string& id, const std::string& reason)) {
  const std::string ad = format_machine_ad({.holds = {{id + "'\"\n\\", reason + "\"; x = \"\\\n"}}}, {}, false);
  const std::string empty_ad = format_machine_ad({}, {}, false);
  RC_ASSERT(split(ad, "\n").size() == split(empty_ad, "\n").size());
  RC_ASSERT(std::ranges::count(ad, '"') == std::ranges::count(empty_ad, '"') + 2 && !ad.contains('\\'));
  RC_ASSERT(std::ranges::count(quote(id + '\'', '\''), '\'') == 2);
  RC_ASSERT(std::ranges::count(format_chirp_command({.name = "Reason", .expression = quote(reason + '\n')}), '\n') ==
            1);
}

TEST(Chirp, ConfigCannotInjectACommand) {
  EXPECT_EQ(parse_chirp_config("192.0.2.1 9618 abc123\n").value_or(ChirpConfig{}).port, 9618);
  for (const char* text : {"", "host 70000 abc", "host 9618 abc\nunlink x", "host 9618 a\tb", "host -1 abc"}) {
    EXPECT_FALSE(parse_chirp_config(text)) << text;
  }
  EXPECT_EQ(format_chirp_command({.name = "A", .expression = "\"b c\"", .delivery = ChirpDelivery::immediate}),
            "set_job_attr A \"b\\ c\"\n");
}

}  // namespace
}  // namespace memwarden
