// Which of a pilot's payloads to kill.
#pragma once

#include <span>
#include <string>

#include "memwarden/units.hpp"

namespace memwarden {

struct Payload {
  std::string path;  // relative to the job's cgroup
  std::uint64_t inode = 0;
  Bytes usage;
  Bytes peak;
  Bytes baseline;                            // its usage when the job was last within its limits
  Bytes declared_size = Bytes::unlimited();  // its memory.high, memory.low or memory.min
};

// The payload furthest over its declared size, or else the one that has grown most. Null if none uses any memory.
const Payload* select_payload(std::span<const Payload> payloads);

}  // namespace memwarden
