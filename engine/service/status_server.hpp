// A client connects, the daemon writes the status to a file and closes the connection, and the client reads the file.
// So no client can make the daemon wait.
#pragma once

#include "kernel/event_loop.hpp"
#include "service/instance_lock.hpp"

namespace memwarden {

class StatusServer {
 public:
  StatusServer(const SdEventLoop& loop, RunMode mode, std::function<std::string()> format_status);

 private:
  void serve_clients();

  RunMode mode_;
  std::function<std::string()> format_status_;
  Fd listener_;
  SubscriptionHandle listener_watch_;
  std::unique_ptr<Timer> backoff_timer_;
};

}  // namespace memwarden
