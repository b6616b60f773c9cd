// Client sockets.
#pragma once

#include "base/file.hpp"
#include "kernel/event_loop.hpp"

namespace memwarden {

std::unique_ptr<Connection> connect_tcp_socket(const SdEventLoop& loop, const SocketAddress& address,
                                               ConnectionHandlers handlers);
// Sends `request` to a Unix socket, and blocks until the peer has replied and closed it.
Result<std::string> send_unix_request(const std::string& path, std::string_view request, Duration timeout);
// A non-blocking Unix socket that replaces any at `path`. Throws if it cannot be created.
Fd listen_on_unix_socket(const std::string& path, mode_t mode);

}  // namespace memwarden
