#include "support.hpp"

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <thread>

namespace memwarden::testing {

using namespace std::chrono_literals;

TemporaryRecord::TemporaryRecord() {
  std::string name = std::filesystem::temp_directory_path() / "memwarden record?%-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create " + name);
  directory = name;
}

TemporaryRecord::~TemporaryRecord() {
  std::error_code ignored;
  remove_all(directory, ignored);
}

std::vector<record::Run> TemporaryRecord::read_runs() const {
  std::vector<record::Run> runs;
  record::Reader(get_path()).for_each_run(record::SampleSelection::all_runs, [&](const record::Run& run) {
    runs.push_back(run);
  });
  return runs;
}

JobIdentity make_job(const std::string& short_id) {
  return {.id = "ap.example.org#" + short_id + "#1773446400",
          .short_id = short_id,
          .run = 1,
          .owner = "alice",
          .group = "physics",
          .universe = "vanilla",
          .slot = "slot1_1",
          .request = 200_MiB};
}

Policy parse_test_policy(std::string_view toml) {
  const auto policy = parse_policy(toml, "test.toml");
  if (!policy) throw std::runtime_error(policy.error());
  return *policy;
}

SimulatedJob::SimulatedJob(Recorder& recorder, RunKey key, const JobIdentity& job, const Policy& policy,
                           bool is_enforced)
    : job_policy(resolve_job_policy(policy, job)),
      recorder_(&recorder),
      key_(key),
      description_{.start = {.wall = test_wall_time + std::chrono::minutes{key}, .monotonic = test_start_time},
                   .job = job,
                   .job_policy = job_policy,
                   .is_enforced = is_enforced} {
  recorder.describe_run(key, description_);
}

void SimulatedJob::add_sample(JobSample sample, Duration interval) {
  sample.time = now;
  const Decision decision = evaluate_sample(job_policy, state, sample, {});
  state = decision.state;
  recorder_->add_sample(key_, sample, state, decision.must_record, true);
  now += interval;
}

void SimulatedJob::use_memory(Bytes anon, Duration duration) {
  for (const Time end = now + duration; now < end && !state.violation;) add_sample({.usage = {.anon = anon}});
}

void SimulatedJob::add_event(std::string text) { recorder_->add_event(key_, now, std::move(text)); }

void SimulatedJob::set_overcommitted(bool is_overcommitted) {
  description_.is_overcommitted = is_overcommitted;
  recorder_->describe_run(key_, description_);
}

void SimulatedJob::finish_run() {
  finish_run(state.violation && description_.is_enforced ? ExitCause::terminated : ExitCause::exited);
}

void SimulatedJob::finish_run(ExitCause exit_cause) { recorder_->finish_run(key_, now, exit_cause); }

bool wait_until(const std::function<bool()>& condition) {
  for (int attempt = 0; attempt < 1500; ++attempt) {
    bool is_satisfied = false;
    capture_error([&] { is_satisfied = condition(); });
    if (is_satisfied) return true;
    std::this_thread::sleep_for(20ms);
  }
  return false;
}

std::string read_contents(const std::filesystem::path& path) {
  return (std::ostringstream{} << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

std::string capture_error(const std::function<void()>& operation) {
  try {
    operation();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return {};
}

}  // namespace memwarden::testing
