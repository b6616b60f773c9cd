#include "batch/htcondor/source.hpp"

#include <algorithm>
#include <ranges>

#include "batch/sources.hpp"
#include "memwarden/log.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;

constexpr Duration first_starter_retry_delay = 250ms;
// The starter has written its slot ad file by this many searches, if it ever will.
constexpr int max_slot_file_searches = 3;
// The startd starts its cron jobs only after its first update of the collector.
constexpr Duration publication_warning_delay = 60s;

constexpr std::string_view install_step =
    "copy /usr/share/memwarden/condor/execute-point.conf into /etc/condor/config.d and run condor_reconfig";

}  // namespace

HtcondorSource::HtcondorSource(Host& host, const Policy& policy, bool is_dry_run, SourceEventSink sink)
    : host_(host),
      sink_(std::move(sink)),
      is_dry_run_(is_dry_run),
      hold_by_(policy.hold_by),
      poll_timer_(host.add_timer([this] { poll_jobs(); })),
      publisher_(host, !is_dry_run),
      startd_(host, {.on_paths = [this](const CondorPaths& paths) { locator_.set_base_cgroup(paths.base_cgroup); },
                     .on_ads = std::bind_front(&HtcondorSource::handle_startd_ads, this)}),
      locator_(host, policy.jobs.root,
               {.cgroups = {.on_created = [this](const CgroupHandle& cgroup,
                                                 bool is_new) { add_job({.cgroup = cgroup}, is_new); },
                            .on_removed = [this](JobKey key) { remove_job(key); },
                            .on_ssh_session = [this](JobKey key) { attach_ssh_session(key); }},
                .list_known_starters = [this] { return list_known_starters(); }}),
      containers_(host,
                  {.list_candidates = [this] { return list_candidate_jobs(); },
                   .on_job_found = [this](const CgroupHandle& cgroup, const DockerUniverseName& name, const Starter&,
                                          bool is_new) { add_job({.cgroup = cgroup, .container = name}, is_new); },
                   .on_owner_found = std::bind_front(&HtcondorSource::attach_container, this),
                   .on_removed = [this](JobKey key) { remove_job(key); }}),
      task_queue_(host.make_task_queue(2)) {
  HtcondorSource::apply_policy(policy);
}

void HtcondorSource::apply_policy(const Policy& policy) {
  hold_by_ = policy.hold_by;
  AdvertisedState advertised = publisher_.get_attributes().advertised;
  advertised.policy_hash = compute_policy_hash(policy);
  advertised.is_enforcing = is_ready();
  publisher_.set_advertised_state(advertised);
  startd_.set_matched_attributes(get_matched_attribute_names(policy));
  // The new policy may match on other attributes, or need no startd policy.
  for (CondorJob& job : jobs_ | std::views::values) {
    if (job.run) job.run->is_enforceable.reset();
  }
  if (!jobs_.empty()) startd_.schedule_query(host_.get_time());
}

void HtcondorSource::publish_node(const NodeReport& report) {
  if (report.is_accepting_jobs != publisher_.get_attributes().advertised.is_accepting_jobs) {
    AdvertisedState advertised = publisher_.get_attributes().advertised;
    advertised.is_accepting_jobs = report.is_accepting_jobs;
    publisher_.set_advertised_state(advertised);
  }
  publisher_.set_node_report(report);
  if (!std::exchange(is_node_exhausted_, report.is_exhausted) && report.is_exhausted) schedule_poll(host_.get_time());
  // The largest recent offset of the wall clock shows how far it has since been set back.
  const Time now = host_.get_time();
  const Duration offset = host_.get_wall_time().time_since_epoch() - now.time_since_epoch();
  if (offset >= max_clock_offset_ || now - max_clock_offset_time_ > max_clock_offset_ - offset + 2min) {
    max_clock_offset_ = offset;
    max_clock_offset_time_ = now;
  }
}

SourceStatus HtcondorSource::get_status() const {
  return {.can_enforce = is_ready(),
          .is_overcommitted = startd_policy_ && startd_policy_->is_overcommitted,
          .unmonitored_slots = locator_.get_unmonitored_slots()};
}

// A peak reaches the job's history only if the starter has it before the job exits.
Duration HtcondorSource::get_max_sample_interval(std::size_t job_count) const {
  return std::clamp<Duration>(16ms * job_count, 250ms, 4s);
}

void HtcondorSource::add_job(CondorJob job, bool is_new_cgroup) {
  const auto [entry, is_added] = jobs_.try_emplace(job.cgroup->get_inode(), std::move(job));
  if (!is_added) return;
  const CondorJob& added = entry->second;
  const std::string name{get_base_name(added.cgroup->get_path())};
  sink_(source_event::JobAdded{.cgroup = added.cgroup,
                               .identity = {.id = name, .short_id = added.container ? added.container->job_id : ""},
                               .is_new_cgroup = is_new_cgroup,
                               .needs_identification = true,
                               .is_enforceable = is_ready(),
                               .is_systemd_unit = added.container && name.ends_with(".scope")});
}

void HtcondorSource::remove_job(JobKey key) {
  if (!jobs_.contains(key)) return;
  finish_job(key, {});
  jobs_.erase(key);
  sink_(source_event::JobRemoved{.key = key});
}

HtcondorSource::CondorRun* HtcondorSource::find_run(JobKey key) {
  const auto found = jobs_.find(key);
  if (found == jobs_.end()) return nullptr;
  auto& run = found->second.run;
  return run ? &*run : nullptr;
}

void HtcondorSource::start_job(JobKey key, const JobState& state, const SourceState& saved) {
  const auto found = jobs_.find(key);
  if (found == jobs_.end()) return;
  const Time now = host_.get_time();
  CondorRun& run = found->second.run.emplace(CondorRun{});
  run.serial = ++run_count_;
  run.identification = begin_identification(now, has_slot_files_);
  run.identification.is_identified = !state.identity.slot.empty();
  // A restart does not extend the time for which an unidentified job may be frozen.
  if (state.start) run.identification.timeout_origin = state.start->monotonic;
  run.is_limited = state.mode == EnforcementMode::enforced || state.mode == EnforcementMode::unidentified ||
                   state.mode == EnforcementMode::identification_timed_out;
  run.attributes = std::make_unique<JobAttributes>(host_, saved.usage_history);
  const auto stage = static_cast<HoldStage>(std::min(saved.hold_stage, std::to_underlying(HoldStage::accepted)));
  run.hold_state = resume_hold(
      {.stage = stage, .deadline = saved.hold_deadline, .is_schedd_armed = saved.is_schedd_hold_armed}, now);
  search_for_starter(key, found->second, run);
  schedule_poll(run.identification.next_query_time);
}

void HtcondorSource::finish_job(JobKey key, const JobState& /*state*/) {
  CondorRun* run = find_run(key);
  if (run == nullptr) return;
  withdraw_hold(key);
  draining_attributes_.push_back(std::move(run->attributes));
  jobs_.at(key).run.reset();
  draining_attributes_.remove_if([](const auto& attributes) { return !attributes->get_client().is_busy(); });
}

void HtcondorSource::publish_usage(JobKey key, const JobState& state, const JobSample& sample) {
  if (CondorRun* run = find_run(key); run != nullptr && !is_dry_run_) run->attributes->publish_usage(state, sample);
}

void HtcondorSource::publish_payload_kill(JobKey key, const std::string& description) {
  if (CondorRun* run = find_run(key)) run->attributes->publish_payload_kill(description);
}

SourceState HtcondorSource::get_state(JobKey key, const JobState& state) const {
  const auto found = jobs_.find(key);
  if (found == jobs_.end()) return {};
  const auto& run = found->second.run;
  if (!run) return {};
  return {.hold_stage = std::to_underlying(run->hold_state.stage),
          .hold_deadline = run->hold_state.deadline,
          .is_schedd_hold_armed = run->hold_state.is_schedd_armed,
          .usage_history = state.enforcement.last_sample_time ? run->attributes->encode_history(state) : ""};
}

std::vector<CandidateJob> HtcondorSource::list_candidate_jobs() const {
  std::vector<CandidateJob> candidates;
  for (const CondorJob& job : jobs_ | std::views::values) {
    if (job.container || !job.run) continue;
    const auto& starter = job.run->starter;
    candidates.push_back({.cgroup = job.cgroup,
                          .sandbox = starter ? starter->sandbox : "",
                          .matched_client_pids = job.run->matched_client_pids});
  }
  return candidates;
}

std::set<pid_t> HtcondorSource::list_known_starters() const {
  std::set<pid_t> pids;
  for (const CondorJob& job : jobs_ | std::views::values) {
    if (job.run && job.run->starter) pids.insert(job.run->starter->id.pid);
  }
  return pids;
}

void HtcondorSource::attach_container(const CgroupHandle& cgroup, const ContainerOwner& owner, bool is_new_cgroup) {
  CondorRun* run = find_run(owner.job_key);
  if (run == nullptr) return;
  run->matched_client_pids.push_back(owner.client_pid);
  sink_(source_event::CgroupAttached{.key = owner.job_key, .cgroup = cgroup, .is_new_cgroup = is_new_cgroup});
}

void HtcondorSource::attach_ssh_session(JobKey key) {
  const CondorRun* run = find_run(key);
  if (run == nullptr || !run->identification.is_identified) return;
  if (const CgroupHandle session = find_ssh_session(host_, *jobs_.at(key).cgroup)) {
    sink_(source_event::CgroupAttached{.key = key,
                                       .cgroup = session,
                                       .role = CgroupRole::ssh_session,
                                       .is_new_cgroup = !session->read_populated().value_or(true)});
  }
}

void HtcondorSource::schedule_poll(Time time) {
  if (time < poll_time_) poll_timer_->schedule(poll_time_ = time);
}

// Runs while any job waits for its starter, its identity or its hold.
void HtcondorSource::poll_jobs() {
  const Time now = host_.get_time();
  poll_time_ = Time::max();
  for (auto& [key, job] : jobs_) {
    if (!job.run) continue;
    CondorRun& run = *job.run;
    const IdentificationUpdate update = update_identification(run.identification, now);
    run.identification = update.state;
    if (update.needs_query) startd_.schedule_query(now);
    if (update.has_just_timed_out) {
      log::warning("only observing {} until the startd identifies it", get_base_name(job.cgroup->get_path()));
      sink_(source_event::IdentificationTimedOut{.key = key});
    }
    if (!run.identification.is_identified) schedule_poll(run.identification.next_query_time);

    if (needs_starter(run) && now >= run.next_starter_search_time) search_for_starter(key, job, run);
    if (needs_starter(run)) schedule_poll(run.next_starter_search_time);
    if (run.hold) schedule_poll(advance_hold(key, job, run));
  }
}

bool HtcondorSource::needs_starter(const CondorRun& run) const {
  const bool awaits_slot_file =
      has_slot_files_ && !run.identification.is_identified && run.starter_search_count < max_slot_file_searches;
  return !run.is_searching_starter &&
         (!run.starter || awaits_slot_file || (!is_dry_run_ && !run.attributes->get_client().is_connected()));
}

void HtcondorSource::search_for_starter(JobKey key, CondorJob& job, CondorRun& run) {
  run.is_searching_starter = true;
  task_queue_->post(
      [&host = host_, cgroup = job.cgroup, container = job.container](const std::stop_token&) {
        return container ? read_starter(host, container->starter_pid) : find_starter(host, *cgroup);
      },
      [this, key, serial = run.serial](std::optional<Starter> starter) {
        CondorRun* current = find_run(key);
        if (current == nullptr || current->serial != serial) return;
        current->is_searching_starter = false;
        current->next_starter_search_time =
            host_.get_time() + first_starter_retry_delay * (1 << std::min(current->starter_search_count++, 10));
        if (starter) handle_starter(key, jobs_.at(key), *current, std::move(*starter));
        if (needs_starter(*current)) schedule_poll(current->next_starter_search_time);
        if (current->hold) schedule_poll(host_.get_time());
      });
}

void HtcondorSource::handle_starter(JobKey key, CondorJob& job, CondorRun& run, Starter starter) {
  if (!run.starter) sink_(source_event::StarterFound{.key = key, .starter = starter.id});
  ChirpClient& chirp = run.attributes->get_client();
  if (starter.chirp && !is_dry_run_ && !chirp.is_connected()) {
    chirp.connect(*starter.chirp, [this, key] {
      const CondorRun* current = find_run(key);
      if (current != nullptr && (current->hold || needs_starter(*current))) schedule_poll(host_.get_time());
    });
  }
  const std::optional<ClassAd> slot_ad = std::exchange(starter.slot_ad, {});
  run.starter = std::move(starter);
  if (!slot_ad || !startd_policy_ || run.identification.is_identified) return;

  // The file has only the job attributes in STARTD_JOB_ATTRS.
  const std::vector<std::string>& matched_attributes = startd_.get_matched_attributes();
  const JobIdentity identity = parse_job_identity(*slot_ad, *slot_ad, matched_attributes);
  const std::array slots{SlotAd{.job = identity}};
  has_slot_files_ = identity.attributes.size() == matched_attributes.size() &&
                    find_slot_ad(slots, get_base_name(job.cgroup->get_path()), job.container) != nullptr;
  if (has_slot_files_) identify_job(key, run, identity);
}

void HtcondorSource::handle_startd_ads(const StartdAds& ads, Time query_time) {
  if (!ads.policies.empty()) {
    startd_policy_ = ads;
    startd_policy_->slots.clear();
    publication_wait_start_ = query_time;
    publisher_.set_startd_version(ads.major_version);
  }
  is_publication_seen_ = is_publication_seen_ || ads.publication_id == publisher_.get_attributes().publication_id;
  update_readiness();

  for (auto& [key, job] : jobs_) {
    // An earlier answer may describe the slot's previous job, and a later one its next.
    if (!job.run || job.run->identification.start_time >= query_time) continue;
    CondorRun& run = *job.run;
    const SlotAd* slot = find_slot_ad(ads.slots, get_base_name(job.cgroup->get_path()), job.container);
    if (slot == nullptr) {
      // An incomplete answer proves nothing.
      const bool is_outdated = !run.is_enforceable || (!*run.is_enforceable && is_ready());
      if (run.identification.is_identified && is_outdated && !run.hold) startd_.schedule_query(query_time + 10s);
    } else if (run.hold) {
      run.hold->is_slot_vacating = slot->is_vacating;
      schedule_poll(host_.get_time());
    } else if (!slot->job.id.empty() && job.cgroup->read_populated().value_or(false)) {
      identify_job(key, run, slot->job);
    }
  }
}

void HtcondorSource::identify_job(JobKey key, CondorRun& run, const JobIdentity& identity) {
  // The starter can hold a job that is already limited, so a publication that is merely late does not release it.
  const bool is_enforceable = is_ready() || (run.is_limited && startd_policy_ && startd_policy_->has_configuration);
  if (std::exchange(run.is_enforceable, is_enforceable) == is_enforceable) return;
  run.is_limited = is_enforceable;
  run.identification.is_identified = true;
  sink_(source_event::JobIdentified{.key = key, .identity = identity, .is_enforceable = is_enforceable});
  attach_ssh_session(key);
}

bool HtcondorSource::is_ready() const {
  if (hold_by_ == HoldBy::starter) return true;
  // A startd that has no helper can never get a publication, so its starters hold the jobs.
  return startd_policy_ && startd_policy_->has_configuration &&
         (is_publication_seen_ || !startd_policy_->has_publisher);
}

void HtcondorSource::update_readiness() {
  if (!startd_policy_) return;
  const StartdAds& policy = *startd_policy_;
  const Time now = host_.get_time();
  const bool awaits_publication = policy.has_publisher && !is_publication_seen_ && !is_dry_run_;
  const Duration waiting_time = now - publication_wait_start_;
  if (awaits_publication) startd_.schedule_query(now + std::clamp<Duration>(waiting_time / 8, 500ms, 60s));
  AdvertisedState advertised = publisher_.get_attributes().advertised;
  advertised.is_enforcing = is_ready();
  publisher_.set_advertised_state(advertised);
  if (awaits_publication && !is_ready() && waiting_time < publication_warning_delay) return;

  const auto cannot_hold =
      std::ranges::find_if(policy.policies, [](const auto& entry) { return !entry.second.can_hold(); });
  std::string message;
  if (hold_by_ == HoldBy::starter) {
    message = "";
  } else if (!policy.has_configuration) {
    message = std::format("only observing: the startd lacks our configuration: {}", install_step);
  } else if (awaits_publication) {
    message = "only observing: nothing from `memwarden publish` reaches the startd; see its StartLog";
  } else if (!policy.has_publisher) {
    message = std::format(
        "starters will hold jobs, with code 34, since the startd does not run `memwarden publish`: {}", install_step);
  } else if (cannot_hold != policy.policies.end()) {
    message = std::format(
        "starters will hold jobs on {}, with code 34, since a later setting replaces our {}; run `memwarden doctor`",
        cannot_hold->first, cannot_hold->second.replaced_settings.front()->name);
  }
  if (std::exchange(readiness_message_, message) == message) return;
  if (is_ready())
    log::info("{}", policy.has_configuration ? "the startd has our configuration" : "starters will hold jobs");
  if (!message.empty()) log::warning("{}", message);
}

std::unique_ptr<JobSource> make_htcondor_source(Host& host, const Policy& policy, bool is_dry_run,
                                                SourceEventSink sink) {
  return std::make_unique<HtcondorSource>(host, policy, is_dry_run, std::move(sink));
}

}  // namespace memwarden
