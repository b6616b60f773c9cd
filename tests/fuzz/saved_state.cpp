// Saved state that is accepted can be saved again, and update_job can continue from it.
#include "daemon/saved_job.hpp"
#include "fuzz.hpp"

void memwarden::fuzz(const std::string& text) {
  const auto job = parse_saved_job(text);
  if (!job) {
    require(!job.error().empty(), "a refusal has a cause");
    return;
  }
  const std::string saved = serialize_saved_job(*job);
  require(parse_saved_job(saved).transform(serialize_saved_job) == saved, "saved state round-trips");
  const JobSample sample{.time = Time{std::chrono::hours{1}}, .usage = {.anon = 100_MiB}};
  const JobState state = update_job({}, job->state, event::DaemonRestarted{}, sample.time).state;
  require(update_job({}, state, event::Sampled{.sample = sample}, sample.time).sample_interval > Duration{},
          "the sample interval is positive");
}
