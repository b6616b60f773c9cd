// A request is four lines: the job, and the grace in milliseconds, the soft limit and the hard limit, each "-" if it is
// unchanged. The reply starts with "+" or "-".
#include "service/control_server.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <format>

#include "kernel/connection.hpp"
#include "memwarden/commands.hpp"

namespace memwarden {
namespace {

std::string get_control_path() { return get_run_path(RunMode::enforcing, "control"); }

std::expected<std::string, std::string> execute_request(JobManager& manager, std::string_view request) {
  const auto lines = split(request, "\n");
  if (lines.size() != 4) return std::unexpected{"the request is malformed"};
  const auto parse_limit = [](std::string_view text) {
    const auto amount = parse_limit_amount(text);
    return amount ? std::optional{*amount} : std::nullopt;
  };
  return manager.override_job(
      lines[0], {.grace = parse_integer_prefix<std::int64_t>(lines[1]).transform([](auto ms) { return Duration{ms}; }),
                 .soft = parse_limit(lines[2]),
                 .hard = parse_limit(lines[3])});
}

}  // namespace

ControlServer::ControlServer(const SdEventLoop& loop, JobManager& manager)
    : loop_(loop),
      manager_(manager),
      listener_(listen_on_unix_socket(get_control_path(), 0600)),
      listener_watch_(loop.watch_descriptor(listener_.get(), EPOLLIN, [this] { accept_client(); }).value()),
      backoff_timer_(loop.add_timer([this] { listener_watch_->set_enabled(true); })) {}

// One client at a time, for at most a second.
void ControlServer::accept_client() {
  listener_watch_->set_enabled(false);
  backoff_timer_->schedule(get_monotonic_time() + std::chrono::seconds{1});
  client_watch_.reset();
  client_ = Fd{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)};
  if (client_)
    client_watch_ = loop_.watch_descriptor(client_.get(), EPOLLIN, [this] { serve_client(); }).value_or(nullptr);
}

void ControlServer::serve_client() {
  client_watch_.reset();
  const Fd client = std::move(client_);
  const auto result = execute_request(manager_, read_all(client, 4096));
  write_all(client, result ? '+' + *result : '-' + result.error());
  listener_watch_->set_enabled(true);
}

std::string override_job(const std::string& job, const PolicyOverride& changes) {
  if (geteuid() != 0) throw std::runtime_error{"only root may override a job's policy"};
  if (job.empty() || job.contains('\n')) throw std::runtime_error{"JOB must be cluster.proc, or the job's id"};
  const auto format_limit = [](const std::optional<Amount>& amount) { return amount ? format_exact(*amount) : "-"; };
  const std::string request =
      std::format("{}\n{}\n{}\n{}\n", job, changes.grace ? std::to_string(changes.grace->count()) : "-",
                  format_limit(changes.soft), format_limit(changes.hard));
  const auto reply = send_unix_request(get_control_path(), request, std::chrono::seconds{30});
  if (!reply || reply->empty())
    throw std::runtime_error{"no enforcing daemon answers: start it with `systemctl start memwarden`"};
  if (reply->starts_with('-')) throw std::runtime_error{escape_text(reply->substr(1))};
  return escape_text(reply->substr(1));
}

}  // namespace memwarden
