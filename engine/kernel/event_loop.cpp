#include "kernel/event_loop.hpp"

#include <systemd/sd-event.h>

#include <exception>

#include "memwarden/log.hpp"

namespace memwarden {
namespace {

using SourceHandle =
    std::unique_ptr<sd_event_source, decltype([](sd_event_source* source) { sd_event_source_disable_unref(source); })>;

void check_event_result(int result, const char* operation) {
  if (result < 0) throw std::system_error{-result, std::generic_category(), operation};
}

// An exception must not unwind through sd-event, or stop the monitoring of other jobs.
template <typename Function, typename... Args>
int dispatch(void* handler, Args... args) {
  try {
    (*static_cast<Function*>(handler))(args...);
  } catch (const std::exception& error) {
    log::error("{}", error.what());
  }
  return 0;
}

// sd-event frees a source only after its handler has returned, so the handler is freed with it.
template <typename Function>
SourceHandle attach_handler(sd_event_source* source, Function handler) {
  SourceHandle handle{source};
  sd_event_source_set_userdata(source, new Function{std::move(handler)});
  sd_event_source_set_destroy_callback(source, [](void* owned) { delete static_cast<Function*>(owned); });
  return handle;
}

class SourceSubscription final : public Subscription {
 public:
  explicit SourceSubscription(SourceHandle source, int enabled_mode = SD_EVENT_ON)
      : source_(std::move(source)), enabled_mode_(enabled_mode) {}

  void set_enabled(bool is_enabled) override {
    sd_event_source_set_enabled(source_.get(), is_enabled ? enabled_mode_ : SD_EVENT_OFF);
  }

 private:
  SourceHandle source_;
  int enabled_mode_;
};

class SourceTimer final : public Timer {
 public:
  explicit SourceTimer(SourceHandle source) : source_(std::move(source)) {}

  void schedule(Time time) override {
    const bool is_cancelled = time == Time::max();
    if (!is_cancelled)
      sd_event_source_set_time(source_.get(), std::chrono::microseconds{time.time_since_epoch()}.count());
    sd_event_source_set_enabled(source_.get(), is_cancelled ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
  }

 private:
  SourceHandle source_;
};

}  // namespace

Time get_monotonic_time() { return std::chrono::floor<Duration>(std::chrono::steady_clock::now()); }

SdEventLoop::SdEventLoop() : event_(nullptr, &sd_event_unref) {
  check_event_result(sd_event_new(std::out_ptr(event_)), "cannot create the event loop");
}

void SdEventLoop::run() const { check_event_result(sd_event_loop(event_.get()), "the event loop failed"); }
void SdEventLoop::stop() const { sd_event_exit(event_.get(), 0); }

void SdEventLoop::enable_watchdog() const {
  check_event_result(sd_event_set_watchdog(event_.get(), 1), "cannot enable the watchdog");
}

std::unique_ptr<Timer> SdEventLoop::add_timer(Handler handler) const {
  sd_event_source* source = nullptr;
  const auto call = [](sd_event_source*, std::uint64_t, void* data) { return dispatch<Handler>(data); };
  check_event_result(sd_event_add_time(event_.get(), &source, CLOCK_MONOTONIC, UINT64_MAX, 1, call, nullptr),
                     "cannot add a timer");
  sd_event_source_set_enabled(source, SD_EVENT_OFF);
  return std::make_unique<SourceTimer>(attach_handler(source, std::move(handler)));
}

SubscriptionHandle SdEventLoop::add_deferred(Handler handler) const {
  sd_event_source* source = nullptr;
  const auto call = [](sd_event_source*, void* data) { return dispatch<Handler>(data); };
  check_event_result(sd_event_add_defer(event_.get(), &source, call, nullptr), "cannot add a deferred handler");
  sd_event_source_set_enabled(source, SD_EVENT_OFF);
  sd_event_source_set_priority(source, SD_EVENT_PRIORITY_IMPORTANT);
  return std::make_unique<SourceSubscription>(attach_handler(source, std::move(handler)), SD_EVENT_ONESHOT);
}

Result<SubscriptionHandle> SdEventLoop::watch_descriptor(int fd, std::uint32_t events, Handler handler) const {
  sd_event_source* source = nullptr;
  const auto call = [](sd_event_source*, int, std::uint32_t, void* data) { return dispatch<Handler>(data); };
  const int result = sd_event_add_io(event_.get(), &source, fd, events, call, nullptr);
  if (result < 0) return std::unexpected{static_cast<std::errc>(-result)};
  return std::make_unique<SourceSubscription>(attach_handler(source, std::move(handler)));
}

SubscriptionHandle SdEventLoop::watch_signal(int signal, Handler handler) const {
  sd_event_source* source = nullptr;
  const auto call = [](sd_event_source*, const signalfd_siginfo*, void* data) { return dispatch<Handler>(data); };
  check_event_result(sd_event_add_signal(event_.get(), &source, signal, call, nullptr), "cannot watch a signal");
  return std::make_unique<SourceSubscription>(attach_handler(source, std::move(handler)));
}

Result<SubscriptionHandle> SdEventLoop::watch_directory(const std::string& path, std::uint32_t mask,
                                                        std::function<void(std::string_view)> handler) const {
  sd_event_source* source = nullptr;
  const auto call = [](sd_event_source*, const inotify_event* event, void* data) {
    if (event->len == 0 && (event->mask & IN_Q_OVERFLOW) == 0) return 0;
    return dispatch<decltype(handler)>(data, std::string_view{event->len > 0 ? event->name : ""});
  };
  const int result = sd_event_add_inotify(event_.get(), &source, path.c_str(), mask, call, nullptr);
  if (result < 0) return std::unexpected{static_cast<std::errc>(-result)};
  return std::make_unique<SourceSubscription>(attach_handler(source, std::move(handler)));
}

}  // namespace memwarden
