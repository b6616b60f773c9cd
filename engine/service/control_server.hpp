// The socket on which root overrides the policy of a running job.
#pragma once

#include "daemon/job_manager.hpp"
#include "kernel/event_loop.hpp"
#include "service/instance_lock.hpp"

namespace memwarden {

class ControlServer {
 public:
  ControlServer(const SdEventLoop& loop, JobManager& manager);

 private:
  void accept_client();
  void serve_client();

  const SdEventLoop& loop_;
  JobManager& manager_;
  Fd listener_, client_;
  SubscriptionHandle listener_watch_, client_watch_;
  std::unique_ptr<Timer> backoff_timer_;
};

}  // namespace memwarden
