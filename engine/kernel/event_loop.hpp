// sd-event, with an owner for each of its sources.
#pragma once

#include "memwarden/host.hpp"

struct sd_event;

namespace memwarden {

Time get_monotonic_time();

class SdEventLoop {
 public:
  SdEventLoop();

  // Until stop() is called.
  void run() const;
  void stop() const;
  void enable_watchdog() const;

  [[nodiscard]] std::unique_ptr<Timer> add_timer(Handler handler) const;
  [[nodiscard]] SubscriptionHandle add_deferred(Handler handler) const;
  // `fd` must outlive the subscription. `events` is an epoll mask.
  [[nodiscard]] Result<SubscriptionHandle> watch_descriptor(int fd, std::uint32_t events, Handler handler) const;
  // `signal` must be blocked in every thread.
  [[nodiscard]] SubscriptionHandle watch_signal(int signal, Handler handler) const;
  // `mask` is an inotify mask. `handler` gets the name of the entry, which is empty after IN_Q_OVERFLOW.
  [[nodiscard]] Result<SubscriptionHandle> watch_directory(const std::string& path, std::uint32_t mask,
                                                           std::function<void(std::string_view)> handler) const;

 private:
  std::unique_ptr<sd_event, sd_event* (*)(sd_event*)> event_;
};

}  // namespace memwarden
