#include "decide/payload_selection.hpp"

#include <algorithm>
#include <tuple>

namespace memwarden {

const Payload* select_payload(std::span<const Payload> payloads) {
  const auto found = std::ranges::max_element(payloads, {}, [](const Payload& payload) {
    // Growth of a few pages is noise, which must not outrank size.
    const Bytes growth = get_excess(payload.usage, payload.baseline + 1_MiB);
    return std::tuple{get_excess(payload.usage, payload.declared_size), growth, payload.usage};
  });
  return found == payloads.end() || found->usage == Bytes{} ? nullptr : &*found;
}

}  // namespace memwarden
