// HTCondor's jobs: connects their cgroups, starters, slot ads and holds.
#pragma once

#include <list>

#include "batch/docker/container_watcher.hpp"
#include "batch/htcondor/hold_state_machine.hpp"
#include "batch/htcondor/job_attributes.hpp"
#include "batch/htcondor/job_identification.hpp"
#include "batch/htcondor/job_locator.hpp"
#include "batch/htcondor/machine_ad.hpp"
#include "batch/htcondor/startd_client.hpp"

namespace memwarden {

class HtcondorSource final : public JobSource {
 public:
  HtcondorSource(Host& host, const Policy& policy, bool is_dry_run, SourceEventSink sink);

  void start_job(JobKey key, const JobState& state, const SourceState& saved) override;
  void finish_job(JobKey key, const JobState& state) override;
  void publish_usage(JobKey key, const JobState& state, const JobSample& sample) override;
  void publish_payload_kill(JobKey key, const std::string& description) override;
  void request_hold(JobKey key, const JobState& state) override;
  void withdraw_hold(JobKey key) override;
  void publish_node(const NodeReport& report) override;
  void apply_policy(const Policy& policy) override;
  void stop() override { publisher_.publish_stop(); }

  [[nodiscard]] SourceState get_state(JobKey key, const JobState& state) const override;
  [[nodiscard]] SourceStatus get_status() const override;
  [[nodiscard]] bool uses_holds() const override { return true; }
  [[nodiscard]] Duration get_max_sample_interval(std::size_t job_count) const override;

 private:
  struct PendingHold {
    JobState job_state;  // at the violation
    std::string key, reason;
    bool is_eviction = false;
    bool is_armed = false;  // this daemon has sent what the current stage requires
    bool are_attributes_sent = false;
    bool is_slot_vacating = false;
    bool was_signalled = false;
    bool is_checking_signal = false;
    HoldStage previous_stage = HoldStage::none;
    Time next_query_time;
    Time policy_deadline;  // until then, a new daemon waits to learn which routes the startd offers
  };

  // One population of a job's cgroup.
  struct CondorRun {
    std::uint64_t serial = 0;
    IdentificationState identification;
    std::optional<bool> is_enforceable;  // as last reported
    bool is_limited = false;             // the daemon has already changed its limits
    std::optional<Starter> starter;
    int starter_search_count = 0;
    Time next_starter_search_time;
    bool is_searching_starter = false;
    std::unique_ptr<JobAttributes> attributes;
    std::vector<pid_t> matched_client_pids;
    HoldState hold_state;
    std::unique_ptr<PendingHold> hold;
  };

  struct CondorJob {
    CgroupHandle cgroup;
    std::optional<DockerUniverseName> container;
    std::optional<CondorRun> run;
  };

  // source.cpp: jobs, starters and identities
  void add_job(CondorJob job, bool is_new_cgroup);
  void remove_job(JobKey key);
  CondorRun* find_run(JobKey key);
  [[nodiscard]] std::vector<CandidateJob> list_candidate_jobs() const;
  [[nodiscard]] std::set<pid_t> list_known_starters() const;
  void attach_container(const CgroupHandle& cgroup, const ContainerOwner& owner, bool is_new_cgroup);
  void attach_ssh_session(JobKey key);
  void schedule_poll(Time time);
  void poll_jobs();
  [[nodiscard]] bool needs_starter(const CondorRun& run) const;
  void search_for_starter(JobKey key, CondorJob& job, CondorRun& run);
  void handle_starter(JobKey key, CondorJob& job, CondorRun& run, Starter starter);
  void handle_startd_ads(const StartdAds& ads, Time query_time);
  void identify_job(JobKey key, CondorRun& run, const JobIdentity& identity);
  void update_readiness();
  [[nodiscard]] bool is_ready() const;

  // source_holds.cpp
  Time advance_hold(JobKey key, const CondorJob& job, CondorRun& run);
  HoldFacts collect_hold_facts(CondorRun& run);
  void arm_hold_stage(JobKey key, CondorRun& run, const HoldFacts& facts, HoldStage previous_stage);
  void check_for_sigterm(JobKey key, const CondorJob& job, CondorRun& run);

  Host& host_;
  SourceEventSink sink_;
  bool is_dry_run_;
  HoldBy hold_by_;
  std::optional<StartdAds> startd_policy_;  // the last answer that had the policy, without its slots
  bool is_publication_seen_ = false;
  bool is_node_exhausted_ = false;
  Time publication_wait_start_;
  bool has_slot_files_ = false;
  std::optional<std::string> readiness_message_;
  Duration max_clock_offset_ = Duration::min();
  Time max_clock_offset_time_;

  std::uint64_t run_count_ = 0;
  std::map<JobKey, CondorJob> jobs_;
  // A cgroup can be removed while its starter has yet to read the last peak.
  std::list<std::unique_ptr<JobAttributes>> draining_attributes_;
  Time poll_time_ = Time::max();
  std::unique_ptr<Timer> poll_timer_;
  MachineAdPublisher publisher_;
  StartdClient startd_;
  JobLocator locator_;
  ContainerWatcher containers_;
  std::unique_ptr<TaskQueue> task_queue_;
};

}  // namespace memwarden
