// Host, on Linux.
#pragma once

#include "kernel/event_loop.hpp"

namespace memwarden {

// `loop` must outlive the host.
std::unique_ptr<Host> make_linux_host(const SdEventLoop& loop);

}  // namespace memwarden
