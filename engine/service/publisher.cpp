// `memwarden publish`: the STARTD_CRON job.
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "batch/htcondor/machine_ad.hpp"
#include "kernel/event_loop.hpp"
#include "memwarden/commands.hpp"
#include "service/instance_lock.hpp"

namespace memwarden {

void run_publisher() {
  const SdEventLoop loop;
  SubscriptionHandle file_watch;
  const auto copy_ad = [&] {
    if (!write_all(Fd{dup(STDOUT_FILENO)}, read_file(machine_ad_path))) loop.stop();
  };
  const auto watch_file = [&] {
    file_watch = loop.watch_directory(std::string{run_directory}, IN_MOVED_TO,
                                      [&](std::string_view name) {
                                        if (name.empty() || name == get_base_name(machine_ad_path)) copy_ad();
                                      })
                     .value_or(nullptr);
    copy_ad();
  };
  // The directory is created when the daemon first starts.
  const auto directory_watch =
      loop.watch_directory(std::string{get_parent_path(run_directory)}, IN_CREATE, [&](std::string_view name) {
        if (name.empty() || name == get_base_name(run_directory)) watch_file();
      });
  if (!directory_watch) throw std::system_error{std::make_error_code(directory_watch.error()), "cannot watch /run"};
  // A pipe reports EPOLLERR when the startd has closed it.
  const auto output_watch = loop.watch_descriptor(STDOUT_FILENO, 0, [&] { loop.stop(); });
  watch_file();
  loop.run();
}

}  // namespace memwarden
