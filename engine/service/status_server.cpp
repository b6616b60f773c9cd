#include "service/status_server.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "kernel/connection.hpp"
#include "memwarden/commands.hpp"

namespace memwarden {

StatusServer::StatusServer(const SdEventLoop& loop, RunMode mode, std::function<std::string()> format_status)
    : mode_(mode),
      format_status_(std::move(format_status)),
      listener_(listen_on_unix_socket(get_run_path(mode, "socket"), 0666)),
      listener_watch_(loop.watch_descriptor(listener_.get(), EPOLLIN, [this] { serve_clients(); }).value()),
      backoff_timer_(loop.add_timer([this] { listener_watch_->set_enabled(true); })) {}

void StatusServer::serve_clients() {
  const Time start_time = get_monotonic_time();
  listener_watch_->set_enabled(false);
  backoff_timer_->schedule(start_time + std::chrono::seconds{1});
  std::vector<Fd> clients;
  while (clients.size() < 64 && clients.emplace_back(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC))) {
  }
  if (!replace_file(get_run_path(mode_, "json"), format_status_(), 0644)) throw_errno("cannot write the status");
  // Any user may ask, so all of them together get at most a fifth of the daemon's time.
  const Time end_time = get_monotonic_time();
  backoff_timer_->schedule(end_time + (end_time - start_time + Duration{2}) * 4);
}

std::string fetch_status() {
  for (const RunMode mode : {RunMode::enforcing, RunMode::dry_run}) {
    const auto reply = send_unix_request(get_run_path(mode, "socket"), "", std::chrono::seconds{30});
    if (reply) return read_file(get_run_path(mode, "json"));
    if (reply.error() == std::errc::timed_out) throw std::runtime_error{"the daemon does not answer"};
  }
  throw std::runtime_error{"the daemon is not running: start it with `systemctl start memwarden`"};
}

}  // namespace memwarden
