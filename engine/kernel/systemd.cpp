#include "kernel/systemd.hpp"

#include <systemd/sd-bus.h>
#include <unistd.h>

#include <format>
#include <memory>
#include <system_error>

namespace memwarden {
namespace {

constexpr std::uint64_t timeout_us = 10'000'000;

// The manager's own socket, as systemctl uses: execute nodes often have no user message bus.
std::string get_manager_address() {
  return geteuid() == 0 ? "unix:path=/run/systemd/private"
                        : std::format("unix:path=/run/user/{}/systemd/private", geteuid());
}

template <typename... Args>
std::expected<void, std::string> call_manager(const char* method, const char* types, Args... args) {
  std::unique_ptr<sd_bus, decltype(&sd_bus_flush_close_unref)> bus{nullptr, &sd_bus_flush_close_unref};
  int status = sd_bus_new(std::out_ptr(bus));
  if (status >= 0) status = sd_bus_set_address(bus.get(), get_manager_address().c_str());
  if (status >= 0) status = sd_bus_start(bus.get());
  if (status < 0) return std::unexpected{"cannot reach systemd: " + std::generic_category().message(-status)};
  sd_bus_set_method_call_timeout(bus.get(), timeout_us);

  sd_bus_error error{};
  const int result = sd_bus_call_method(bus.get(), "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
                                        "org.freedesktop.systemd1.Manager", method, &error, nullptr, types, args...);
  const std::string message = error.message != nullptr ? error.message : "no answer";
  sd_bus_error_free(&error);
  if (result < 0) return std::unexpected{"systemd: " + message};
  return {};
}

}  // namespace

std::expected<void, std::string> set_unit_memory_max(const std::string& unit, Bytes limit) {
  const std::uint64_t value = limit.is_limited() ? limit.count : UINT64_MAX;
  return call_manager("SetUnitProperties", "sba(sv)", unit.c_str(), 1, 1U, "MemoryMax", "t", value);
}

std::expected<void, std::string> start_delegated_scope(const std::string& unit) {
  return call_manager("StartTransientUnit", "ssa(sv)a(sa(sv))", unit.c_str(), "fail", 3U,  //
                      "PIDs", "au", 1U, static_cast<std::uint32_t>(getpid()),              //
                      "Delegate", "b", 1,                                                  //
                      "CollectMode", "s", "inactive-or-failed", 0U);
}

}  // namespace memwarden
