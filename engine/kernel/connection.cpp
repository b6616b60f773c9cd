#include "kernel/connection.hpp"

#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <bit>

namespace memwarden {
namespace {

// /proc/net/tcp prints an address as 32-bit words in host byte order. The wildcard address connects to this host.
int start_connecting(const Fd& socket, const SocketAddress& address) {
  std::array<std::uint32_t, 4> words{};
  for (std::size_t index = 0; index < words.size() && index * 8 < address.host.size(); ++index) {
    words.at(index) = parse_integer_prefix<std::uint32_t>(address.host.substr(index * 8, 8), 16).value_or(0);
  }
  const auto connect_to = [&](const auto& target) {
    return connect(socket.get(), reinterpret_cast<const sockaddr*>(&target), sizeof target);
  };
  if (address.host.size() == 8) {
    return connect_to(sockaddr_in{.sin_family = AF_INET, .sin_port = htons(address.port), .sin_addr = {words[0]}});
  }
  return connect_to(sockaddr_in6{
      .sin6_family = AF_INET6, .sin6_port = htons(address.port), .sin6_addr = std::bit_cast<in6_addr>(words)});
}

template <auto call>
bool call_with_unix_address(const Fd& socket, const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return socket && call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

class TcpConnection final : public Connection {
 public:
  TcpConnection(Fd socket, ConnectionHandlers handlers) : socket_(std::move(socket)), handlers_(std::move(handlers)) {}

  bool await_connection(const SdEventLoop& loop) {
    return watch_socket(loop, EPOLLOUT, [this, &loop] {
      // A handler may destroy this object, so each is called on a copy.
      const auto handlers = handlers_;
      watch_socket(loop, EPOLLIN, [this] { receive_data(); }) ? handlers.on_connected() : handlers.on_data({});
    });
  }

  bool send(std::string_view data) override {
    return ::send(socket_.get(), data.data(), data.size(), MSG_NOSIGNAL) == std::ssize(data);
  }

 private:
  bool watch_socket(const SdEventLoop& loop, std::uint32_t events, Handler handler) {
    watch_.reset();
    watch_ = loop.watch_descriptor(socket_.get(), events, std::move(handler)).value_or(nullptr);
    return watch_ != nullptr;
  }

  void receive_data() {
    std::array<char, 256> buffer{};
    const ssize_t size = recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (size <= 0) watch_.reset();
    const auto on_data = handlers_.on_data;
    on_data({buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))});
  }

  Fd socket_;
  ConnectionHandlers handlers_;
  SubscriptionHandle watch_;
};

}  // namespace

std::unique_ptr<Connection> connect_tcp_socket(const SdEventLoop& loop, const SocketAddress& address,
                                               ConnectionHandlers handlers) {
  Fd client{socket(address.host.size() == 8 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  if (!client || (start_connecting(client, address) != 0 && errno != EINPROGRESS)) return nullptr;
  auto connection = std::make_unique<TcpConnection>(std::move(client), std::move(handlers));
  return connection->await_connection(loop) ? std::move(connection) : nullptr;
}

Result<std::string> send_unix_request(const std::string& path, std::string_view request, Duration timeout) {
  const Fd client{socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  const timeval socket_timeout{.tv_sec = timeout / std::chrono::seconds{1}};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    if (client) setsockopt(client.get(), SOL_SOCKET, option, &socket_timeout, sizeof socket_timeout);
  }
  if (!call_with_unix_address<connect>(client, path) || !write_all(client, request)) return get_errno_result();
  errno = 0;
  std::string reply = read_all(client, std::size_t{1} << 20U);
  if (errno == EAGAIN) return std::unexpected{std::errc::timed_out};
  return reply;
}

Fd listen_on_unix_socket(const std::string& path, mode_t mode) {
  Fd listener{socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  unlink(path.c_str());
  if (!call_with_unix_address<bind>(listener, path) || chmod(path.c_str(), mode) != 0 ||
      listen(listener.get(), 64) != 0) {
    throw_errno("cannot listen on " + path);
  }
  return listener;
}

}  // namespace memwarden
