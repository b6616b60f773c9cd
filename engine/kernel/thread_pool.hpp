#pragma once

#include "kernel/event_loop.hpp"

namespace memwarden {

std::unique_ptr<TaskQueue> make_thread_pool(const SdEventLoop& loop, std::size_t thread_count);

}  // namespace memwarden
