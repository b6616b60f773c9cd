// The Recorder that writes to SQLite on a background thread.
#include "memwarden/recorder.hpp"

#include <pthread.h>
#include <sys/utsname.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <random>
#include <thread>

#include "memwarden/log.hpp"
#include "record/writer.hpp"

namespace memwarden {
namespace {

using namespace std::chrono_literals;
using record::FlushPriority;
using record::WriteBuffer;
using Clock = std::chrono::steady_clock;

constexpr Duration flush_interval = 4s;
constexpr Duration min_write_interval = 250ms;  // at any priority
constexpr int max_write_burst = 16;             // beyond one write for each flush_interval
constexpr Duration initial_retry_delay = 1s;
constexpr Duration max_retry_delay = 30s;
constexpr Duration error_log_interval = 1h;
constexpr Duration shutdown_timeout = 3s;
// At most two batches are in memory: one whose write failed, and the next.
constexpr std::size_t batch_capacity = std::size_t{2} << 20U;

// Shared by the event loop and the writer thread. Neither does I/O while it holds the mutex.
struct SharedState {
  std::mutex mutex;
  std::condition_variable condition;
  WriteBuffer buffer{batch_capacity};
  bool is_stopping = false;
  bool has_stopped = false;
  std::atomic<bool> is_healthy = true;
};

record::Session make_session() {
  utsname system{};
  uname(&system);
  std::random_device entropy;
  return {.key = std::uniform_int_distribution<std::int64_t>{}(entropy), .node = system.nodename};
}

// Reopens the Writer after an error, and logs errors at a limited rate.
class ReopeningWriter {
 public:
  explicit ReopeningWriter(RecordSettings settings) : settings_(std::move(settings)) {}

  // Resets `batch` once it is committed. Returns false after an error.
  bool write_batch(std::optional<record::Batch>& batch) {
    try {
      if (!writer_ || writer_->was_modified_externally()) writer_.emplace(settings_, session_);
      if (batch) {
        writer_->write_batch(*batch);
        if (batch->dropped_run_count > 0)
          log::warning("{} jobs were not recorded because the record's write buffer was full",
                       batch->dropped_run_count);
        const WallTime now = batch->now;
        batch.reset();
        writer_->apply_retention(now);
      }
    } catch (const std::exception& error) {
      writer_.reset();
      log_error(error.what());
      return false;
    }
    if (std::exchange(must_log_recovery_, false)) log::info("writing the record {} again", settings_.path.native());
    return true;
  }

 private:
  // Neither a persistent nor an intermittent error may flood the log.
  void log_error(const std::string& cause) {
    const bool has_logged_recently = Clock::now() - last_error_time_ < error_log_interval;
    if (cause == last_cause_ ? must_log_recovery_ || has_logged_recently : must_log_recovery_ && has_logged_recently)
      return;
    log::error("cannot write the record {}: {}. The file is left unchanged, and enforcement continues",
               settings_.path.native(), cause);
    last_cause_ = cause;
    last_error_time_ = Clock::now();
    must_log_recovery_ = true;
  }

  RecordSettings settings_;
  record::Session session_ = make_session();
  std::optional<record::Writer> writer_;
  std::string last_cause_;
  Clock::time_point last_error_time_;
  bool must_log_recovery_ = false;
};

void write_until_stopped(SharedState& shared, const RecordSettings& settings) {
  ReopeningWriter writer(settings);
  std::optional<record::Batch> batch;
  Duration retry_delay = initial_retry_delay;
  Clock::time_point rate_limit_time;  // advances by flush_interval with each write
  const auto make_predicate = [&](FlushPriority priority) {
    return [&shared, priority] { return shared.is_stopping || shared.buffer.get_flush_priority() >= priority; };
  };
  for (bool is_last_attempt = false;;) {
    const bool has_succeeded = writer.write_batch(batch);
    shared.is_healthy = has_succeeded;
    std::unique_lock lock(shared.mutex);
    if (is_last_attempt && (!has_succeeded || shared.buffer.get_flush_priority() == FlushPriority::none)) return;

    shared.condition.wait_for(lock, has_succeeded ? min_write_interval : retry_delay,
                              [&] { return shared.is_stopping; });
    retry_delay = has_succeeded ? initial_retry_delay : std::min(retry_delay * 2, max_retry_delay);
    if (has_succeeded) {
      shared.condition.wait(lock, make_predicate(FlushPriority::normal));
      const bool is_rate_limited = rate_limit_time > Clock::now() + flush_interval * max_write_burst;
      shared.condition.wait_for(lock, flush_interval,
                                make_predicate(is_rate_limited ? FlushPriority::immediate : FlushPriority::high));
      const Clock::time_point now = Clock::now();
      rate_limit_time = std::clamp(rate_limit_time, now, now + flush_interval * (max_write_burst + 1)) + flush_interval;
    }
    is_last_attempt = shared.is_stopping;
    if (!batch && shared.buffer.get_flush_priority() != FlushPriority::none) batch = shared.buffer.take_batch();
  }
}

// Signals belong to the event loop, and SIGXFSZ must make a write fail instead of terminating the daemon.
std::thread start_thread_with_signals_blocked(auto function) {
  sigset_t all_signals;
  sigset_t previous_mask;
  sigfillset(&all_signals);
  pthread_sigmask(SIG_BLOCK, &all_signals, &previous_mask);
  std::thread thread(std::move(function));
  pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
  return thread;
}

class ThreadedRecorder final : public Recorder {
 public:
  explicit ThreadedRecorder(const RecordSettings& settings)
      : thread_(start_thread_with_signals_blocked([shared = shared_, settings] {
          write_until_stopped(*shared, settings);
          const std::scoped_lock lock(shared->mutex);
          shared->has_stopped = true;
          shared->condition.notify_all();
        })) {}

  ~ThreadedRecorder() override {
    update_buffer([](WriteBuffer& buffer) { buffer.flush(); });
    std::unique_lock lock(shared_->mutex);
    shared_->is_stopping = true;
    shared_->condition.notify_all();
    const bool has_stopped = shared_->condition.wait_for(lock, shutdown_timeout, [&] { return shared_->has_stopped; });
    lock.unlock();
    has_stopped ? thread_.join() : thread_.detach();  // blocked I/O must not delay the daemon's exit
  }

  void describe_run(RunKey key, const RunDescription& description) override {
    update_buffer([&](WriteBuffer& buffer) { buffer.describe_run(key, description); });
  }

  void add_sample(RunKey key, const JobSample& sample, const EnforcementState& state, bool must_record,
                  bool can_terminate) override {
    update_buffer([&](WriteBuffer& buffer) { buffer.add_sample(key, sample, state, must_record, can_terminate); });
  }

  void add_event(RunKey key, Time time, std::string text) override {
    update_buffer([&](WriteBuffer& buffer) { buffer.add_event(key, time, std::move(text)); });
  }

  void finish_run(RunKey key, Time time, ExitCause exit_cause) override {
    update_buffer([&](WriteBuffer& buffer) { buffer.finish_run(key, time, exit_cause); });
  }

  void add_node_totals(WallTime time, const NodeTotals& totals) override {
    update_buffer([&](WriteBuffer& buffer) { buffer.add_node_totals(time, totals); });
  }

  [[nodiscard]] bool is_healthy() const override { return shared_->is_healthy; }

 private:
  // Wakes the writer thread only if the flush priority rises.
  void update_buffer(const auto& update) noexcept {
    const std::scoped_lock lock(shared_->mutex);
    const FlushPriority previous_priority = shared_->buffer.get_flush_priority();
    try {
      update(shared_->buffer);
    } catch (const std::bad_alloc&) {
      shared_->is_healthy = false;
    }
    if (shared_->buffer.get_flush_priority() != previous_priority) shared_->condition.notify_all();
  }

  std::shared_ptr<SharedState> shared_ = std::make_shared<SharedState>();
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Recorder> make_recorder(const RecordSettings& settings) {
  return std::make_unique<ThreadedRecorder>(settings);
}

}  // namespace memwarden
