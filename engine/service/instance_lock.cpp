#include "service/instance_lock.hpp"

#include <sys/stat.h>

#include <format>

#include "daemon/state_store.hpp"

namespace memwarden {

std::string get_run_path(RunMode mode, std::string_view extension) {
  return std::format("{}/{}.{}", run_directory, mode == RunMode::enforcing ? "enforcing" : "dry-run", extension);
}

Fd acquire_instance_lock(RunMode mode) {
  mkdir(std::string{run_directory}.c_str(), 0755);
  mkdir(std::string{state_directory}.c_str(), 0700);
  // Nobody else may open it, since even a reader could take a lock.
  Fd file = open_file(get_run_path(mode, "lock"), O_RDWR | O_CREAT, 0600);
  if (!file && mode == RunMode::enforcing)
    throw_errno(std::format("enforcing needs root: cannot write to {}", run_directory));
  flock lock{.l_type = F_WRLCK};
  return fcntl(file.get(), F_OFD_SETLK, &lock) == 0 ? std::move(file) : Fd{};
}

bool is_instance_running(RunMode mode) {
  flock lock{.l_type = F_WRLCK};
  return fcntl(open_file(get_run_path(mode, "lock"), O_RDONLY).get(), F_OFD_GETLK, &lock) == 0 &&
         lock.l_type != F_UNLCK;
}

}  // namespace memwarden
