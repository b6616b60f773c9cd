#pragma once

#include "kernel/event_loop.hpp"

namespace memwarden {

Result<CgroupHandle> open_linux_cgroup(const SdEventLoop& loop, const std::string& path);

}  // namespace memwarden
